"""The values of a result match a float64 reference."""

import json

import h5py
import MDAnalysis
import numpy as np
import pytest

from support import reference
from support.program import DATA_DIRECTORY
from support.systems import Frame, generate_fluid, sample_ball, write_h5md

CUBE_EDGES = np.full(3, 20.0)


def generate_gas(rng, atom_count=6000):
    return rng.uniform(0, 20, (atom_count, 3)), rng.normal(size=(atom_count, 3))


def generate_strong_flow(rng, frame):
    position, velocity = generate_gas(rng)
    return Frame(position, velocity + np.array([173.0, 0, 20]), CUBE_EDGES)


def generate_fast_atom(rng, frame, speed=2e3):
    position, velocity = generate_gas(rng)
    velocity[frame] = [speed, 0, 0]
    return Frame(position, velocity, CUBE_EDGES)


def generate_extremely_fast_atom(rng, frame):
    return generate_fast_atom(rng, frame, speed=1e8)


def generate_crossing_droplet(rng, frame):
    position = sample_ball(rng, 6000, 3) + np.array([17 + 1.5 * frame, 2 - frame, 10])
    return Frame(position % 20, rng.normal(size=(6000, 3)), CUBE_EDGES)


def generate_unwrapped_gas(rng, frame):
    position, velocity = generate_gas(rng)
    return Frame(position + 20 * rng.integers(-5000, 5000, (6000, 3)), velocity, CUBE_EDGES)


def generate_distant_atoms(rng, frame):
    position, velocity = generate_gas(rng)
    position[:3] += np.diag([1e5, -3e4, 500]) * frame
    return Frame(position, velocity)


def generate_offset_gas(rng, frame):
    position, velocity = generate_gas(rng)
    return Frame(position + np.array([5e6, -4e5, 0]), velocity)


def generate_tilted_cell(rng, frame):
    edges = np.array([[20, 0, 0], [9 - 2 * frame, 18, 0], [-4, 7, 16]])
    return Frame(rng.random((6000, 3)) @ edges, rng.normal(size=(6000, 3)), edges)


def generate_gas_in_tiny_units(rng, frame):
    position, velocity = generate_gas(rng)
    return Frame(1e-10 * position, 1e-7 * velocity, 1e-10 * CUBE_EDGES)


def generate_planar_gas(rng, frame):
    return Frame(rng.uniform(0, 20, (6000, 2)), rng.normal(size=(6000, 2)), CUBE_EDGES[:2])


SCENE_GENERATORS = [
    generate_strong_flow,
    generate_fast_atom,
    generate_extremely_fast_atom,
    generate_crossing_droplet,
    generate_unwrapped_gas,
    generate_distant_atoms,
    generate_offset_gas,
    generate_tilted_cell,
]


@pytest.mark.parametrize("generate_scene", [*SCENE_GENERATORS, generate_gas_in_tiny_units, generate_planar_gas])
@pytest.mark.parametrize(
    "method", [[], ["--set=track.settle=false", "--set=track.revive=false"]], ids=["default", "paper"]
)
def test_ill_conditioned_scenes_match_float64_reference(kohort, tmp_path, generate_scene, method):
    rng = np.random.default_rng(1)
    frames = [generate_scene(rng, frame) for frame in range(4)]
    result = kohort.run(write_h5md(tmp_path / "in.h5md", frames, dtype=float), "--units=lj", *method)
    reference.check_result(result, frames, dtype=float)


def test_distant_atom_does_not_reduce_precision_of_other_neurons(kohort, tmp_path):
    frames = [Frame(*generate_gas(np.random.default_rng(frame))) for frame in range(3)]
    for frame in frames:
        frame.position[5] = [1e11, 0, 0]
    reference.check_result(kohort.run(write_h5md(tmp_path / "in.h5md", frames), "--units=lj"), frames)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["uniform", "clustered", "droplet"])
def test_large_frames_agree_with_float64(kohort, tmp_path, shape):
    frames = list(generate_fluid(shape, 200_000, 2))
    reference.check_result(kohort.run(write_h5md(tmp_path / "in.h5md", frames), "--units=lj"), frames)


@pytest.mark.parametrize(
    "sample", json.loads((DATA_DIRECTORY / "h5md_samples.json").read_text()), ids=lambda sample: sample["file"]
)
def test_lammps_files_give_their_temperature(kohort, sample):
    masses = ",".join(f"{atom_type}={mass}" for atom_type, mass in sample["masses"].items())
    result = kohort.run(DATA_DIRECTORY / sample["file"], "--units", sample["units"], "--masses", masses, "--neurons=24")
    assert list(result.steps) == sample["steps"]
    np.testing.assert_allclose(result["system_temperature"], np.array(sample["temperature"], float), rtol=1e-6)
    with h5py.File(DATA_DIRECTORY / sample["file"]) as file:
        group = file["particles/all"]
        velocities = dict(zip(group["velocity/step"], group["velocity/value"], strict=True))
        mass = (
            [sample["masses"][str(atom_type)] for atom_type in group["species/value"][0]] if "species" in group else 1
        )
        kelvin_factor = reference.METAL_KELVIN_FACTOR if sample["units"] == "metal" else 1
        for frame, (step, position) in enumerate(zip(group["position/step"], group["position/value"], strict=True)):
            reference.check_frame(result, frame, position, velocities.get(step), mass, kelvin_factor)


def test_missing_cell_origin_is_inferred_from_atoms(kohort, tmp_path):
    centred = kohort.run(DATA_DIRECTORY / "arxe_npt.h5md")
    np.testing.assert_allclose(centred["box/origin"], -centred["box/edges"].diagonal(0, 1, 2) / 2, atol=1e-9)
    rng = np.random.default_rng(1)
    frames = [Frame(generate_gas(rng)[0] + np.array([0, -10, 33.3]), None, CUBE_EDGES) for _ in range(3)]
    origins = kohort.run(write_h5md(tmp_path / "in.h5md", frames))["box/origin"]
    np.testing.assert_allclose(origins, [[0, -10, 33.3]] * 3, atol=0.05)
    assert (origins == origins[0]).all()


@pytest.mark.parametrize(
    ("position", "alive_count"),
    [
        (np.random.default_rng(1).random((5, 3)), 5),
        (np.ones((1, 3)), 1),
        (np.full((500, 3), 3.7), 1),
        (np.zeros((500, 3)), 1),
        (np.random.default_rng(1).random((5000, 3)) * [1, 1, 0], 64),
        (np.random.default_rng(1).random((5000, 3)) * [0, 1, 0], 64),
    ],
    ids=["few", "one", "point", "origin", "flat", "line"],
)
def test_degenerate_systems_match_float64_reference(kohort, tmp_path, position, alive_count):
    frames = [Frame(position, np.random.default_rng(frame).normal(size=position.shape)) for frame in range(3)]
    result = kohort.run(write_h5md(tmp_path / "in.h5md", frames), "--units=lj", "--grid=4x4x4")
    assert ((result["count"] > 0).sum(1) == alive_count).all()
    assert np.isfinite(result["position"]).all()
    reference.check_result(result, frames if len(position) > 1 else [Frame(position)] * 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("units", "convert_units"), [("metal", True), ("real", True), ("lj", False), ("si", False)])
def test_mdanalysis_opens_a_result(kohort, units, convert_units):
    result = kohort.run(
        DATA_DIRECTORY / "arxe_npt.h5md", "--units", units, "--masses=1=39.948,2=131.29", "--grid=3x2x2"
    )
    # In SI units, these masses are those of grains.
    temperature = "granular_temperature" if units == "si" else "temperature"
    universe = MDAnalysis.Universe.empty(12).load_new(str(result.path), convert_units=convert_units)
    assert len(universe.trajectory) == 6
    for frame, step in enumerate(universe.trajectory):
        np.testing.assert_array_equal(step.positions, result["position"][frame])
        np.testing.assert_array_equal(step.data[temperature], result[temperature][frame])
        np.testing.assert_allclose(step.dimensions[:3], result["box/edges"][frame].diagonal(), rtol=1e-6)


def test_non_monotonic_steps_are_offset(kohort, tmp_path):
    path = write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 100, 5))
    with h5py.File(path, "r+") as file:
        for element in ("position", "velocity", "box/edges"):
            file[f"particles/all/{element}/step"][:] = [0, 100, 100, 0, 50]
    result = kohort.run(path, "--units=lj")
    assert list(result["input_step"]) == [0, 100, 100, 0, 50]
    assert list(result.steps) == [0, 100, 200, 300, 350]
    assert np.isfinite(result["system_temperature"]).all()
