"""Binary files that simulators wrote: their contents, and the handling of truncated or corrupted copies."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.reference_files import QUICK_OPTIONS

SAMPLES = {sample["file"]: sample for sample in json.loads((DATA_DIRECTORY / "binary_samples.json").read_text())}
NATIVE_FORMAT_SAMPLES = ["water.trr", "water.xtc", "arxe_npt.dcd", "slab.gsd"]
MUTANT_COUNT = int(os.environ.get("KOHORT_MUTANTS", 30))


def build_options(sample):
    """Returns the options for the settings that `sample` does not store."""
    configured = {key: sample[key] for key in ("units", "dof_per_atom") if sample.get(key, "file") != "file"}
    if "masses" in sample:
        configured["masses"] = "{" + ",".join(f"{kind}={mass}" for kind, mass in sample["masses"].items()) + "}"
    if "topology" in sample:
        configured["topology"] = DATA_DIRECTORY / sample["topology"]
    return [*QUICK_OPTIONS, *(f"--set=input.{key}={value}" for key, value in configured.items())]


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_expected_values_under_any_file_name(kohort, name):
    sample = SAMPLES[name]
    result = kohort.run(shutil.copy(DATA_DIRECTORY / name, kohort.directory / "trajectory.txt"), *build_options(sample))
    assert result.steps.tolist() == sample["steps"]
    assert result["atoms"].tolist() == result["count"].sum(1).tolist() == sample["atoms"]
    assert (" truncated" in result.output) == ("killed" in name)
    if "temperature" in sample:
        np.testing.assert_allclose(result["system_temperature"], np.array(sample["temperature"], float), rtol=1e-5)
    else:
        assert "temperature" not in result


@pytest.mark.mpi
@pytest.mark.parametrize("name", [*NATIVE_FORMAT_SAMPLES, "water_mdtraj.h5", "copper_znh5md.h5"])
def test_result_is_independent_of_rank_count(kohort, name):
    arguments = [DATA_DIRECTORY / name, *build_options(SAMPLES[name])]
    assert kohort.run(*arguments, ranks=3).get_bytes() == kohort.run(*arguments, "--threads=1").get_bytes()


@pytest.mark.parametrize("name", NATIVE_FORMAT_SAMPLES)
def test_truncated_file_yields_its_complete_frames(kohort, name):
    data = (DATA_DIRECTORY / name).read_bytes()
    complete_result = kohort.run(DATA_DIRECTORY / name, *QUICK_OPTIONS)
    for length in (len(data) - 1, len(data) * 7 // 11, len(data) * 5 // 13):
        (kohort.directory / "cut").write_bytes(data[:length])
        result = kohort.run("cut", *QUICK_OPTIONS)
        frame_count = len(result.steps)
        assert abs(frame_count + 0.5 - len(complete_result.steps) * length / len(data)) < 1
        assert f" truncated, so its incomplete frame {frame_count} is" in result.output
        np.testing.assert_array_equal(result["position"], complete_result["position"][:frame_count])


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NATIVE_FORMAT_SAMPLES, "water.tpr"])
def test_mutated_file_yields_result_or_error_message(kohort, name):
    data = (DATA_DIRECTORY / name).read_bytes()
    rng = np.random.default_rng(1)
    words = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x01", b"\x01\0\0\0"]
    for _ in range(MUTANT_COUNT):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            offset = 4 * rng.integers(rng.choice([25, 100, 1500]))
            mutant[offset : offset + 4] = words[rng.integers(len(words))] if rng.random() < 0.6 else rng.bytes(4)
        (kohort.directory / "mutant").write_bytes(mutant)
        files = [DATA_DIRECTORY / "water.xtc", "--set=input.topology=mutant"] if name == "water.tpr" else ["mutant"]
        command = kohort.build_command("run", *files, *QUICK_OPTIONS, "-o", "result.h5md", "--force")
        process = subprocess.run(command, cwd=kohort.directory, capture_output=True, timeout=60, check=False)
        assert process.returncode == 0 or (process.returncode == 1 and b"mutant" in process.stderr), process.stderr
