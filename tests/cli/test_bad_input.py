"""Invalid input gives one error message and an exit status, on any rank count, and modifies no file."""

import shutil

import h5py
import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.systems import Frame, generate_fluid, write_h5md

on_any_ranks = pytest.mark.parametrize("ranks", [None, 3])


@pytest.fixture
def valid_trajectory(tmp_path):
    return shutil.copy(DATA_DIRECTORY / "flow2d.h5md", tmp_path / "in.h5md")


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.mpi
@on_any_ranks
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.h5md"], 1, "missing.h5md"),
        (["cut.h5md"], 1, "cut.h5md: the file is truncated"),
        (["empty.h5md"], 1, "empty.h5md: there are no atoms"),
        (["in.h5md", "--grid=4x0x4"], 2, "`map.grid` must give from 1 to 4194304 neurons"),
        (["in.h5md", "--grid=100000x100000x100000"], 2, "`map.grid` must give from 1"),
        (["in.h5md", "--set=map.gird=[2,2,2]"], 2, "unknown key `map.gird`; did you mean `map.grid`?"),
        (["in.h5md", "-o", "old.h5md"], 1, "old.h5md exists; pass --force"),
        (["in.h5md", "-o", "link.h5md", "--force"], 1, "the output link.h5md is the input in.h5md"),
        (["in.h5md", "-o", "nowhere/result.h5md"], 1, "cannot write nowhere/result.h5md"),
    ],
)
def test_invalid_run_is_rejected_and_modifies_no_file(
    kohort, tmp_path, valid_trajectory, ranks, arguments, status, message
):
    (tmp_path / "cut.h5md").write_bytes(valid_trajectory.read_bytes()[:100_000])
    (tmp_path / "old.h5md").write_text("precious")
    (tmp_path / "link.h5md").symlink_to(valid_trajectory)
    write_h5md(tmp_path / "empty.h5md", [Frame(np.zeros((0, 3)))] * 2)
    expected_contents = read_directory(tmp_path)
    assert message in kohort.run_expecting_failure("run", *arguments, status=status, ranks=ranks)
    assert read_directory(tmp_path) == expected_contents


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("units=lj", "did you mean `input.units`?"),
        ("input.units=meteal", "is not a unit style"),
        ("map.neurons=0", "`map.neurons` must"),
        ("map.neurons=-3", "map.neurons=-3"),
        ("map.grid=[1,2,3,4]", "one to three numbers"),
        ("track.alpha=nan", "`track.alpha` must be from 0 to 1"),
        ("train.radius_interval=0", "at least 1"),
        ("input.masses.1=-2", "`input.masses.1` must"),
        ("input.frames=::-1", "frames are read forward"),
        ("input.region={min=[1,1],max=[0,2]}", "`min` below `max`"),
        ('property=[{name="count",source="speed"}]', "which results use"),
        ('property=[{name="a/b",source="speed"}]', "without `/`"),
        ('property=[{source="sped"}]', "did you mean `speed`?"),
        ("run.wall_time=10:00", "a wall time is"),
        ("map.grid", "KEY=VALUE"),
    ],
)
def test_invalid_setting_is_a_usage_error(kohort, valid_trajectory, setting, message):
    assert message in kohort.run_expecting_failure("run", valid_trajectory, "--set", setting, status=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[map]\n\nNeurons = 5\n",
            "job.toml: line 3, `Neurons = 5`: unknown key `map.Neurons`; did you mean `map.neurons`?",
        ),
        ("[inptu]\nunits = 'lj'\n", "did you mean `input.units`?"),
        ("[track]\nalpha = 0,01\n", "job.toml: line 2, `alpha = 0,01`"),
        ("[[property]]\nsource = 'speed'\nreduce = 'avg'\n", "line 3, `reduce = 'avg'`: unknown variant"),
    ],
)
def test_invalid_configuration_file_is_a_usage_error(kohort, valid_trajectory, text, message):
    (kohort.directory / "job.toml").write_text(text)
    assert message in kohort.run_expecting_failure("run", "job.toml", valid_trajectory, status=2)


def test_configuration_from_windows_is_read(kohort, valid_trajectory):
    (kohort.directory / "job.TOML").write_bytes(
        b"\xef\xbb\xbf\r\n[input]\r\n\tpath = 'in.h5md'\r\nunits = 'LJ'\r\n\r\n"
    )
    assert kohort.run("job.TOML").get_bytes() == kohort.run(valid_trajectory, "--units=lj").get_bytes()


@pytest.mark.mpi
@on_any_ranks
@pytest.mark.parametrize(("element", "value"), [("position", np.nan), ("position", 1e30), ("velocity", -np.inf)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_invalid_value_names_its_atom_and_keeps_earlier_frames(kohort, tmp_path, ranks, element, value, dtype):
    with h5py.File(write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 900, 4), dtype=dtype), "r+") as file:
        file[f"particles/all/{element}/value"][2, 850, 1] = value
    (tmp_path / "old.h5md").write_text("precious")
    message = kohort.run_expecting_failure("run", "in.h5md", "-o=old.h5md", "--force", ranks=ranks)
    assert f"in.h5md, frame 2: the {element} of atom 850" in message
    assert (tmp_path / "old.h5md").read_text() == "precious"
    assert kohort.read_info("old.h5md.partial")["frames"] == 2


@pytest.mark.parametrize(
    ("edges", "message"), [([1, 0, 1], "no length"), ([1, np.nan, 1], "not finite"), (np.ones((3, 3)), "no volume")]
)
def test_invalid_cell_is_rejected(kohort, tmp_path, edges, message):
    write_h5md(tmp_path / "in.h5md", [Frame(np.full((9, 3), 0.5), None, edges)])
    assert message in kohort.run_expecting_failure("run", "in.h5md")


def test_demo_does_not_save_part_of_its_atoms(kohort):
    assert "use --frames" in kohort.run_expecting_failure(
        "demo", "--save-atoms=a.h5md", "--set=input.frames=:2", status=2
    )


@pytest.mark.mpi
def test_usage_error_is_printed_once_on_several_ranks(kohort):
    assert "--nonsense" in kohort.run_expecting_failure("run", "x", "--nonsense", status=2, ranks=3)
