"""Constraints and held atoms, against the simulators' own counts and float64 references."""

import json

import gsd.hoomd
import h5py
import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile

from support import reference
from support.program import DATA_DIRECTORY
from support.reference_files import compute_reduced_temperature
from support.systems import generate_fluid, write_h5md

# A hexa-alanine in water, run by GROMACS 2026: the degrees of freedom from grompp, and the output of `gmx energy`.
PEPTIDE_DIRECTORY = DATA_DIRECTORY / "peptide"
GROMACS_RUNS = json.loads((PEPTIDE_DIRECTORY / "expected.json").read_text())
# m v² / k_B in kelvin, for a dalton at 1 nm/ps.
GROMACS_KELVIN = 100 * reference.METAL_KELVIN_FACTOR


def compute_neuron_temperatures(result, frame, position, velocity, is_mobile):
    """Returns the temperature of each neuron's mobile atoms of mass 1, and which neurons have no ambiguous atom."""
    winners = reference.find_winners(result, frame, position)
    mass = np.ones(len(position))
    flows = reference.fit_linear_flows(winners, velocity.astype(float), mass, 3 * mass, 3, is_mobile)
    return flows.compute_temperatures(), winners


def write_walled_fluid(path, wall_velocity):
    """Writes a fluid of type 1 beside a wall of type 2, and returns its frames and which atoms are the wall."""
    frames = list(generate_fluid("uniform", 20_000, 2))
    is_wall = frames[0].position[:, 2] < 40
    for frame in frames:
        frame.velocity[is_wall] = wall_velocity
    with h5py.File(write_h5md(path, frames), "r+") as file:
        file["particles/all/species"] = 1 + is_wall
    return frames, is_wall


@pytest.mark.mpi
@pytest.mark.parametrize("name", GROMACS_RUNS)
def test_tpr_gives_the_degrees_of_freedom_of_gromacs(kohort, name):
    arguments = [PEPTIDE_DIRECTORY / f"{name}.trr", "--topology", PEPTIDE_DIRECTORY / f"{name}.tpr"]
    result = kohort.run(*arguments)
    np.testing.assert_allclose(result["system_temperature"], GROMACS_RUNS[name]["temperature"], rtol=0.015)
    assert result.get_bytes() == kohort.run(*arguments, ranks=3).get_bytes()

    # GROMACS averages the kinetic energies of two half steps. With the stored velocities its count is exact.
    masses = get_peptide_masses(name)
    for index, frame in enumerate(read_peptide_frames(name)):
        is_mobile = np.abs(frame.v).max(1) > 1e-20
        velocities = frame.v[is_mobile].astype(float)
        mobile_masses = masses[is_mobile]
        thermal = velocities - mobile_masses @ velocities / mobile_masses.sum()
        expected = GROMACS_KELVIN * mobile_masses @ (thermal**2).sum(1) / GROMACS_RUNS[name]["dof"]
        assert result["system_temperature"][index] == pytest.approx(expected, rel=2e-5)


def read_peptide_frames(name):
    # TRRReader would write an offset cache into the fixture directory.
    with TRRFile(str(PEPTIDE_DIRECTORY / f"{name}.trr")) as file:
        return list(file)


def get_peptide_masses(name):
    alanine = [14.01, 1.008, 12.01, 1.008, 12.01, 1.008, 1.008, 1.008, 12.01, 16.0]
    peptide = [14.01, 1.008, 1.008, *alanine[1:], *alanine * 5, 16.0]
    water = [16.0, 1.008, 1.008, 0.0] if name == "virtual_sites" else [16.0, 1.008, 1.008]
    atom_count = len(read_peptide_frames(name)[0].x)
    return np.array(peptide + water * ((atom_count - len(peptide)) // len(water)))


def test_rigid_water_has_published_dof_per_atom(kohort):
    arguments = [DATA_DIRECTORY / "water.trr", "--topology", DATA_DIRECTORY / "water.tpr", "--set=input.frames=:1"]
    for label, dof_per_atom in (("O", 2.8106), ("H", 1.5947)):
        selected = [*arguments, f"--set=input.types={label}"]
        expected = kohort.run(*selected, f"--dof={dof_per_atom}")["system_temperature"]
        np.testing.assert_allclose(kohort.run(*selected)["system_temperature"], expected, rtol=1e-4)


@pytest.mark.mpi
def test_mdtraj_constraints_give_rigid_water_its_temperature(kohort):
    path = kohort.directory / "water.h5"
    path.write_bytes((DATA_DIRECTORY / "water_mdtraj.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        if "velocities" not in file:
            file["velocities"] = np.random.default_rng(1).normal(size=file["coordinates"].shape).astype("f4")
        atom_count = file["coordinates"].shape[1]
    assert "temperature" not in kohort.run(path)
    expected = kohort.run(path, "--dof=2")["system_temperature"]

    sides = ((0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.1633))
    rows = [(first + a, first + b, length) for first in range(0, atom_count, 3) for a, b, length in sides]
    row_type = [("atom1", "i4"), ("atom2", "i4"), ("distance", "f4")]
    with h5py.File(path, "r+") as file:
        file["constraints"] = np.array(rows, row_type)
    np.testing.assert_allclose(kohort.run(path, ranks=2)["system_temperature"], expected, rtol=1e-6)

    with h5py.File(path, "r+") as file:
        file["constraints"][0] = (0, atom_count, 0.1)
    assert f"joins the atoms 0 and {atom_count}" in kohort.run_expecting_failure("run", path)


def write_gsd_frame(path, velocity, **particles):
    frame = gsd.hoomd.Frame()
    frame.configuration.box = [10, 10, 10, 0, 0, 0]
    frame.particles.N = len(velocity)
    frame.particles.position = np.random.default_rng(2).uniform(-5, 5, velocity.shape)
    frame.particles.velocity = velocity
    pairs = particles.pop("pairs", [])
    frame.constraints.N = len(pairs)
    frame.constraints.group = pairs
    frame.constraints.value = [1.0] * len(pairs)
    for name, values in particles.items():
        setattr(frame.particles, name, values)
    with gsd.hoomd.open(path, "w") as file:
        file.append(frame)
    return path


@pytest.mark.mpi
@pytest.mark.parametrize("constituent_speed", [0, 5])
def test_gsd_rigid_bodies_count_only_their_central_particles(kohort, constituent_speed):
    body = np.concatenate([np.tile(np.arange(100), 4), np.full(50, -1), np.full(50, -2)])
    is_integrated = (body < 0) | (body == np.arange(500))
    velocity = np.random.default_rng(1).normal(2, 1, (500, 3)).astype("f4")
    velocity[~is_integrated] *= constituent_speed
    mass = np.where(np.arange(500) < 100, 4.0, 1.0)
    path = write_gsd_frame(kohort.directory / "a.gsd", velocity, body=body, mass=mass)
    result = kohort.run(path, "--units=lj")
    expected = compute_reduced_temperature(velocity[is_integrated], mass[is_integrated])
    assert result["system_temperature"][0] == pytest.approx(expected, rel=1e-6)
    assert result["count"].sum() == result["mass"].sum() == 500
    assert result.get_bytes() == kohort.run(path, "--units=lj", ranks=3).get_bytes()


def test_gsd_bodies_without_central_particles_have_no_temperature(kohort):
    velocity = np.random.default_rng(1).normal(size=(400, 3))
    result = kohort.run(
        write_gsd_frame(kohort.directory / "a.gsd", velocity, body=1 + np.arange(400) // 4), "--units=lj"
    )
    assert np.isnan(result["temperature"]).all()
    assert "system_temperature" not in result or np.isnan(result["system_temperature"]).all()
    assert result["mass"].sum() == 400
    assert "unknown degrees of freedom" in result.output


@pytest.mark.mpi
def test_gsd_constraints_are_subtracted(kohort):
    velocity = np.random.default_rng(1).normal(size=(400, 3)).astype("f4")
    path = write_gsd_frame(kohort.directory / "a.gsd", velocity, pairs=[[atom, 399 - atom] for atom in range(150)])
    expected = compute_reduced_temperature(velocity) * 1197 / (1197 - 150)
    assert kohort.run(path, "--units=lj", ranks=2)["system_temperature"][0] == pytest.approx(expected, rel=1e-6)
    write_gsd_frame(path, velocity, pairs=[[0, 400]])
    assert "joins the atoms 0 and 400" in kohort.run_expecting_failure("run", path)


@pytest.mark.mpi
def test_atoms_at_rest_are_excluded_from_neuron_temperature_only(kohort):
    frames, is_wall = write_walled_fluid(kohort.directory / "in.h5md", 0)
    arguments = ["in.h5md", "--units=lj", "--masses=all=1"]
    result = kohort.run(*arguments)
    expected, winners = compute_neuron_temperatures(result, 1, frames[1].position, frames[1].velocity, ~is_wall)
    has_only_wall = winners.sum(~is_wall) == 0
    assert has_only_wall.sum() > 10
    expected[has_only_wall] = 0
    np.testing.assert_allclose(
        result["temperature"][1][winners.is_unambiguous], expected[winners.is_unambiguous], rtol=1e-5
    )
    assert result["system_temperature"][1] == pytest.approx(compute_reduced_temperature(frames[1].velocity), rel=1e-6)
    assert result["mass"][1].sum() == 20_000
    assert result.get_bytes() == kohort.run(*arguments, ranks=3).get_bytes()


def test_massless_sites_at_rest_keep_their_configured_dof(kohort):
    frames, is_wall = write_walled_fluid(kohort.directory / "in.h5md", 0)
    result = kohort.run("in.h5md", "--units=lj", "--masses=1=1,2=0", "--dof=1.5", "--neurons=1")
    expected = compute_reduced_temperature(frames[0].velocity[~is_wall]) * 3 * (~is_wall).sum() / (1.5 * len(is_wall))
    assert result["temperature"][0, 0] == pytest.approx(expected, rel=0.01)


def test_type_without_degrees_of_freedom_is_held(kohort):
    frames, is_wall = write_walled_fluid(kohort.directory / "in.h5md", [7, 0, 0])
    result = kohort.run("in.h5md", "--units=lj", "--masses=all=1", "--dof={2=0}")
    velocity = frames[1].velocity
    expected, winners = compute_neuron_temperatures(result, 1, frames[1].position, velocity, ~is_wall)
    np.testing.assert_allclose(
        result["temperature"][1][winners.is_unambiguous], expected[winners.is_unambiguous], rtol=1e-5
    )
    assert result["system_temperature"][1] == pytest.approx(compute_reduced_temperature(velocity[~is_wall]), rel=1e-6)
    momentum = result["mass"][1].astype(float) @ result["velocity"][1]
    np.testing.assert_allclose(momentum, velocity.sum(0, float), atol=0.05)


def test_mass_is_written_without_a_temperature(kohort):
    result = kohort.run(DATA_DIRECTORY / "arxe_npt.h5md", "--masses=1=2,2=2")
    assert "temperature" not in result
    assert (result["mass"] == 2 * result["count"]).all()


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        (["run", DATA_DIRECTORY / "water.trr", "--set=input.group=SOL"], "input.group"),
        (["run", DATA_DIRECTORY / "water.gro", "--set=input.idle_timeout=5"], "input.idle_timeout"),
        (["run", DATA_DIRECTORY / "water.trr", "--masses=OW=16"], "input.masses"),
        (["run", DATA_DIRECTORY / "arxe_npt.h5md", "--dof={Ar=2}"], "input.dof_per_atom"),
        (["demo", "--set=input.group=all"], "input.group"),
        (["demo", "--set=input.topology=a.tpr"], "input.topology"),
        (["lammps", "in.melt", "--every=1", "--set=input.follow=true"], "input.follow"),
    ],
)
def test_key_that_cannot_apply_is_rejected(kohort, arguments, key):
    assert f"`{key}`" in kohort.run_expecting_failure(*arguments, "-o=out.h5md", status=2)
    assert not list(kohort.directory.iterdir())
