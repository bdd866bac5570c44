"""Text files that LAMMPS, GROMACS and ASE wrote."""

import json

import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.text_fixtures import SAMPLE_DIRECTORY, extract_sample

EXPECTED_SAMPLES = json.loads((SAMPLE_DIRECTORY / "expected.json").read_text())
ARGON_XENON_OPTIONS = ["--units", "metal", "--masses", "1=39.948,2=131.29"]


def build_options(expected):
    """Returns the options for the settings that the sample does not store."""
    arguments = [] if expected["units"] == "file" else ["--units", expected["units"]]
    if "masses" in expected:
        arguments += ["--masses", ",".join(f"{atom_type}={mass}" for atom_type, mass in expected["masses"].items())]
    if "dof_per_atom" in expected:
        arguments += ["--set", f"input.dof_per_atom={expected['dof_per_atom']}"]
    return arguments


@pytest.mark.parametrize("expected", EXPECTED_SAMPLES, ids=lambda expected: expected["file"])
def test_sample_gives_its_frames_and_temperature(kohort, expected):
    result = kohort.run(extract_sample(expected["file"], kohort.directory), *build_options(expected))
    assert result.steps.tolist() == expected["steps"]
    assert result["atoms"].tolist() == result["count"].sum(axis=1).tolist() == expected["atoms"]
    if "temperature" in expected:
        np.testing.assert_allclose(result["system_temperature"], expected["temperature"], rtol=1e-5)
    else:
        assert "temperature" not in result
    assert (" truncated" in result.output) == expected["file"].startswith("killed")


@pytest.mark.parametrize(("name", "arguments"), [("arxe_npt", ARGON_XENON_OPTIONS), ("flow2d", ["--units", "lj"])])
def test_text_and_h5md_of_one_run_give_the_same_system(kohort, name, arguments):
    text = kohort.run(extract_sample(f"{name}.dump", kohort.directory), *arguments)
    h5md = kohort.run(DATA_DIRECTORY / f"{name}.h5md", *arguments)
    assert np.array_equal(text.steps, h5md.steps)
    assert np.array_equal(text["atoms"], h5md["atoms"])
    np.testing.assert_allclose(text["system_temperature"], h5md["system_temperature"], rtol=1e-6)
    np.testing.assert_allclose(text["box/edges"][:, :2], h5md["box/edges"][:, :2], rtol=1e-12)
    momenta = [
        np.nansum(result["mass"][..., None] * result["velocity"], axis=1, dtype=float) for result in (text, h5md)
    ]
    np.testing.assert_allclose(*momenta, rtol=1e-5, atol=1e-2)


def test_tilted_cell_is_taken_from_its_bounding_box(kohort):
    unscaled, scaled = (
        kohort.run(extract_sample(name, kohort.directory), "--grid", "1x1x1", "--set", "input.periodic=false")
        for name in ("shear_flip.dump", "shear_flip_scaled.dump")
    )
    edges = unscaled["box/edges"]
    np.testing.assert_allclose(edges[:, 0, 0], 11.757173339677552)
    assert edges[2, 1, 0] > 4 > -4 > edges[3, 1, 0]
    # LAMMPS scaled one file with the cell that it really had.
    np.testing.assert_allclose(scaled["position"], unscaled["position"], atol=1e-5)
    np.testing.assert_allclose(scaled["spread"], unscaled["spread"], rtol=1e-5)


def test_general_triclinic_cell_has_a_vector_in_each_row(kohort):
    cell = kohort.read_info(extract_sample("general_triclinic.dump", kohort.directory))["cell"]
    np.testing.assert_allclose(cell["edges"][0], [0, 7.1433047, 7.1433047])
    np.testing.assert_allclose(cell["origin"], [0, -1.587401, -1.587401], atol=1e-6)


def test_dump_states_its_time_and_columns(kohort):
    path = extract_sample("arxe_extras.dump", kohort.directory)
    result = kohort.run(path, "--set", 'property=[{source="c_pe",reduce="sum"}]')
    lines = path.read_text().splitlines()
    times = [float(lines[index + 1]) for index, line in enumerate(lines) if line == "ITEM: TIME"]
    np.testing.assert_allclose(result["particles/trajectory/position/time"], times)
    np.testing.assert_allclose(result["c_pe"][-1].sum(), np.loadtxt(lines[-864:], usecols=10).sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("arxe_npt.dump", "input.units"), ("arxe_npt.dump", "input.masses"), ("water.gro", "input.masses")],
)
def test_missing_setting_is_named_in_output(kohort, name, hint):
    result = kohort.run(extract_sample(name, kohort.directory))
    assert "temperature" not in result
    assert hint in result.output


def test_momenta_from_ase_keep_their_temperature_in_other_units(kohort):
    path = extract_sample("copper_ase.extxyz", kohort.directory)
    native = kohort.run(path)
    metal = kohort.run(path, "--units", "metal")
    assert native.periodic.tolist() == [True, True, False]
    np.testing.assert_allclose(metal["system_temperature"], native["system_temperature"], rtol=1e-6)
    np.testing.assert_allclose(metal["thermal_speed"], 1000 * native["thermal_speed"], rtol=1e-4)
