"""Energetic and kept atoms are stored individually, and heat no neuron."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import reference
from support.systems import Frame, append_sample, generate_fluid, write_h5md

ATOM_COUNT = 6000
FAST_ATOMS = np.array([4100, 17, 5999, 2500, 900])
FAST_SPEEDS = np.array([900.0, 700, 500, 300, 100])


def generate_frames():
    """Returns three frames, of which the second has the fast atoms, outside the cell."""
    frames = list(generate_fluid("uniform", ATOM_COUNT, 3))
    frames[1].velocity[FAST_ATOMS, 0] = FAST_SPEEDS
    frames[1].position[FAST_ATOMS, 1] += 100
    return frames


@pytest.fixture
def frames(tmp_path):
    generated_frames = generate_frames()
    write_h5md(tmp_path / "in.h5md", generated_frames)
    return generated_frames


def test_fast_atoms_are_stored_and_heat_no_neuron(kohort, frames):
    result = kohort.run("in.h5md", "--units=lj", "--masses=all=2")
    reference.check_result(result, frames, mass=2)
    assert result["temperature"].max() < 3
    assert list(result["outlier_count"]) == [0, 5, 0]
    assert_array_equal(result["outliers/id/value"], [[-1] * 5, FAST_ATOMS, [-1] * 5])
    assert_allclose(result["outliers/position/value"][1], frames[1].position[FAST_ATOMS] % 100, atol=1e-5)
    assert_array_equal(result["outliers/velocity/value"][1], frames[1].velocity[FAST_ATOMS])
    assert_array_equal(result["outliers/mass/value"][1], 2)
    assert_array_equal(result["outliers/neuron/value"][[0, 2]], -1)
    for name in ("position", "velocity", "mass"):
        assert np.isnan(result[f"outliers/{name}/value"][[0, 2]]).all()
        assert_array_equal(result[f"outliers/{name}/step"], result.steps)


@pytest.mark.mpi
@pytest.mark.usefixtures("frames")
@pytest.mark.parametrize("limit", [0, 2])
def test_limit_stores_the_most_energetic_and_changes_no_field(kohort, limit):
    result = kohort.run("in.h5md", "--units=lj", f"--set=output.outliers={limit}", ranks=3)
    assert_array_equal(result.get_outliers("id", 1), FAST_ATOMS[:limit])
    assert list(result["outlier_count"]) == [0, 5, 0]
    assert_array_equal(result["temperature"], kohort.run("in.h5md", "--units=lj")["temperature"])


@pytest.mark.mpi
def test_index_is_that_before_the_selection(kohort, tmp_path, frames):
    with h5py.File(tmp_path / "in.h5md", "r+") as file:
        file["particles/all/species"] = 1 + (np.arange(ATOM_COUNT) % 3 == 0)
    result = kohort.run("in.h5md", "--units=lj", "--set=input.types=1", ranks=2)
    expected = FAST_ATOMS[FAST_ATOMS % 3 > 0]
    assert_array_equal(result.get_outliers("id", 1), expected)
    assert_array_equal(result.get_outliers("velocity", 1), frames[1].velocity[expected])


def write_with_ids(path, frames, ids):
    """Writes `frames` in the format that the name of `path` states."""
    if path.suffix == ".h5md":
        with h5py.File(write_h5md(path, frames), "r+") as file:
            if path.stem == "constant":
                file["particles/all/id"] = ids
            else:
                for index in range(len(frames)):
                    append_sample(file["particles/all"], "id", index, ids + index - 1, {})
        return
    with path.open("w") as file:
        if path.suffix == ".csv":
            file.write("id,x,y,z,vx,vy,vz,step\n")
        for step, frame in enumerate(frames):
            rows = np.column_stack([ids, frame.position % 100, frame.velocity, np.full(ATOM_COUNT, step)])
            if path.suffix == ".csv":
                np.savetxt(file, rows, fmt="%d" + ",%.6f" * 6 + ",%d")
            else:
                file.write(f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{ATOM_COUNT}\nITEM: BOX BOUNDS pp pp pp\n")
                file.write("0 100\n" * 3 + "ITEM: ATOMS id x y z vx vy vz\n")
                np.savetxt(file, rows[:, :7], fmt="%d" + " %.6f" * 6)


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["constant.h5md", "varying.h5md", "in.dump", "in.csv"])
def test_ids_are_those_of_the_input(kohort, tmp_path, name):
    ids = 2**40 + np.random.default_rng(1).permutation(ATOM_COUNT)
    write_with_ids(tmp_path / name, generate_frames(), ids)
    for ranks, selection in ((None, []), (2, ["--set=input.region={min=[0.5,0],max=[100,100]}"])):
        result = kohort.run(name, "--units=lj", *selection, ranks=ranks)
        assert_array_equal(result.get_outliers("id", 1), ids[FAST_ATOMS])


@pytest.mark.usefixtures("frames")
def test_unknown_mass_ratios_give_no_energetic_outliers(kohort, tmp_path):
    single_kind = kohort.run("in.h5md")
    assert_array_equal(single_kind.get_outliers("id", 1), FAST_ATOMS)
    assert np.isnan(single_kind.get_outliers("mass", 1)).all()
    with h5py.File(tmp_path / "in.h5md", "r+") as file:
        file["particles/all/species"] = 1 + np.isin(np.arange(ATOM_COUNT), FAST_ATOMS)
    assert not kohort.run("in.h5md")["outlier_count"].any()
    assert not kohort.run("in.h5md", "--units=lj", "--masses=1=1,2=1e-6")["outlier_count"].any()


@pytest.mark.mpi
def test_keep_stores_the_largest_values_in_range(kohort, tmp_path, frames):
    energy = np.random.default_rng(1).uniform(-9, -1, ATOM_COUNT)
    energy[[5000, 40, 3000, 7, 8, 9]] = [-0.5, -0.7, -0.7, np.nan, 3, -0.6]
    with h5py.File(tmp_path / "in.h5md", "r+") as file:
        file["particles/all/energy"] = energy
    tables = '--set=property=[{source="energy",keep=3,below=0},{source="speed",keep=1}]'
    result = kohort.run("in.h5md", "--units=lj", tables, "--set=output.outliers=2", ranks=3)
    for index, frame in enumerate(frames):
        fastest = np.linalg.norm(frame.velocity, axis=1).argmax()
        expected = {5000, 9, 40, fastest, *(FAST_ATOMS[:3] if index == 1 else [])}
        ids = result.get_outliers("id", index)
        assert sorted(ids) == sorted(expected)
        assert_array_equal(result.get_outliers("velocity", index), frame.velocity[ids])
    assert list(result["outlier_count"]) == [4, 8, 4]
    reference.check_frame(result, 2, frames[2].position, frames[2].velocity)


def test_keep_needs_no_velocities_and_no_more_atoms(kohort, tmp_path):
    position = np.random.default_rng(1).random((20, 3))
    with h5py.File(write_h5md(tmp_path / "in.h5md", [Frame(position)]), "r+") as file:
        file["particles/all/charge"] = np.ones(20)
    result = kohort.run("in.h5md", '--set=property=[{source="charge",keep=50}]')
    assert_array_equal(result.get_outliers("id", 0), np.arange(20))
    assert np.isnan(result.get_outliers("velocity", 0)).all()


def test_padding_takes_no_space(kohort, tmp_path):
    frames = list(generate_fluid("uniform", 2000, 160))
    values = np.full((len(frames), 2000), np.nan, "f4")
    values[70] = 1
    with h5py.File(write_h5md(tmp_path / "in.h5md", frames), "r+") as file:
        for index, frame_values in enumerate(values):
            append_sample(file["particles/all"], "damage", index, frame_values, {})
    for keep_count, max_fraction in ((0, 0), (1000, 0.11)):
        table = f'--set=property=[{{source="damage",keep={keep_count}}}]'
        with h5py.File(kohort.run("in.h5md", "--neurons=8", table).path) as file:
            for name in ("position", "velocity", "mass", "id", "neuron"):
                dataset = file[f"outliers/{name}/value"]
                assert dataset.shape[:2] == (160, max(keep_count, 1))
                assert dataset.id.get_storage_size() <= max_fraction * dataset.nbytes
