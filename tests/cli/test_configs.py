"""Each example configuration that names its input runs."""

import tomllib

import h5py
import numpy as np
import pytest

from support.program import ROOT

CONFIGS = [
    path for path in sorted(ROOT.glob("configs/*.toml")) if "path" in tomllib.loads(path.read_text()).get("input", {})
]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_example_runs_and_its_recorded_configuration_repeats_it(kohort, config):
    result = kohort.run(config)
    assert np.isfinite(result["system_temperature"]).all()
    assert all(table["name"] in result for table in tomllib.loads(config.read_text()).get("property", []))
    with h5py.File(result.path) as file:
        (kohort.directory / "again.toml").write_text(file["parameters/kohort"].attrs["configuration"])
    assert kohort.run("again.toml").get_bytes() == result.get_bytes()
