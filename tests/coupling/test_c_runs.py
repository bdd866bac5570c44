"""Runs of the C library on one rank: their files, their threads, their dimension, and invalid calls."""

import ctypes
import functools
import multiprocessing
import os
import threading
from pathlib import Path

import numpy as np
import pytest

from support import reference
from support.program import PROGRAM, TIMEOUT_SECONDS, Result

DOUBLE = 0
FLOAT = 1
INT32 = 2
INT64 = 3
FORCE = 1
RESUME = 2
FAILED = 1
USAGE_ERROR = 2
NO_MPI = -1
HELD_DOF = -1
ATOM_COUNT = 2000
SIDE = 10.0


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("stride", ctypes.c_int64), ("kind", ctypes.c_int)]


class Frame(ctypes.Structure):
    """The layout in the header of version 0.1.0, which compiled programs rely on."""

    _fields_ = [
        ("step", ctypes.c_int64),
        ("time", ctypes.c_double),
        ("atoms", ctypes.c_int64),
        ("position", Array * 3),
        ("velocity", Array * 3),
        ("mass", Array),
        ("types", Array),
        ("columns", ctypes.c_void_p),
        ("column_count", ctypes.c_int64),
        ("edges", ctypes.c_double * 9),
        ("origin", ctypes.c_double * 3),
        ("periodic", ctypes.c_int * 3),
    ]


class Extension(ctypes.Structure):
    _fields_ = [("dof", Array), ("id", Array), ("virial", Array * 6)]


class CallError(Exception):
    """The status and the message of a failed call."""


class Run:
    def __init__(self, flags=0, settings="", path="r.h5md"):
        self.library = ctypes.CDLL(str(PROGRAM.parent / "libkohort.so"))
        self.library.kohort_error.restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p()
        text = f"input.units=lj\nmap.neurons=8\noutput.path={path}\n{settings}".encode()
        self.call("kohort_open", None, text, NO_MPI, flags, ctypes.byref(self.handle))

    def call(self, function, *arguments):
        if status := getattr(self.library, function)(*arguments):
            raise CallError(f"status {status}: {self.library.kohort_error().decode()}")

    def map(self, frame):
        self.call("kohort_map", self.handle, ctypes.byref(frame))

    def close(self):
        self.call("kohort_close", self.handle)


def map_frames(frames, *arguments, **options):
    run = Run(*arguments, **options)
    try:
        for frame in frames:
            run.map(frame)
    finally:
        run.close()


def describe_array(values):
    kind = {"float64": DOUBLE, "float32": FLOAT, "int32": INT32, "int64": INT64}[values.dtype.name]
    return Array(values.ctypes.data, values.strides[0], kind)


def make_frame(step, atom_count=ATOM_COUNT, speed=1.0, seed=0, component_count=3, is_flat=False, side=SIDE):
    """A gas in a periodic cell. The frame keeps its arrays as `positions` and `velocities`."""
    rng = np.random.default_rng([seed, step])
    frame = Frame(step=step, time=0.1 * step, atoms=atom_count, edges=(*side * np.eye(3).ravel(),), periodic=(1, 1, 1))
    scale = [1, 1, 0 if is_flat else 1][:component_count]
    frame.positions = side * rng.random((atom_count, component_count)) * scale
    frame.velocities = np.float32(speed * rng.normal(size=(atom_count, component_count)) * scale)
    for axis in range(component_count if atom_count else 0):
        frame.position[axis] = describe_array(frame.positions[:, axis])
        frame.velocity[axis] = describe_array(frame.velocities[:, axis])
    return frame


def check_frame(index, frame, dimension=3, path="r.h5md"):
    reference.check_frame(Result(path), index, frame.positions[:, :dimension], frame.velocities[:, :dimension])


def in_child_process(test):
    """Runs a test in a forked process and in `tmp_path`, so that a hang or a crash fails only that test."""

    @functools.wraps(test)
    def run_test(**arguments):
        def run_in_directory():
            os.chdir(arguments["tmp_path"])
            try:
                test(**arguments)
            except pytest.fail.Exception as failure:
                raise AssertionError(failure) from failure

        process = multiprocessing.get_context("fork").Process(target=run_in_directory)
        process.start()
        process.join(TIMEOUT_SECONDS)
        process.kill()
        assert process.exitcode == 0

    return run_test


@pytest.mark.parametrize("frame_count_before", [0, 1])
@in_child_process
def test_changing_directory_does_not_move_result(tmp_path, frame_count_before):
    (tmp_path / "stage").mkdir()
    (tmp_path / "stage/r.h5md").write_text("precious")
    run = Run()
    for step in range(2):
        if step == frame_count_before:
            os.chdir("stage")
        run.map(make_frame(step))
    run.close()
    check_frame(1, make_frame(1), path=tmp_path / "r.h5md")
    assert {path.name: path.read_text() for path in Path.cwd().iterdir()} == {"r.h5md": "precious"}
    assert not (tmp_path / "r.h5md.partial").exists()


@pytest.mark.parametrize("thread_count", [1, 2])
@in_child_process
def test_runs_on_several_threads_finish(tmp_path, thread_count):
    frames = [make_frame(step, atom_count=20_000) for step in range(2)]

    def map_into(path):
        map_frames(frames, settings=f"run.threads={thread_count}", path=path)

    map_into("main.h5md")
    threads = [threading.Thread(target=map_into, args=[f"{index}.h5md"]) for index in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    check_frame(1, frames[1], path="main.h5md")
    assert [Result(f"{index}.h5md").get_bytes() for index in range(3)] == [Result("main.h5md").get_bytes()] * 3


@pytest.mark.parametrize("component_count", [2, 3], ids=["null z", "zero z"])
@pytest.mark.parametrize("empty_index", [0, 1, None])
@pytest.mark.parametrize("third_edge", [0, SIDE])
@in_child_process
def test_planar_run_has_two_dimensions(tmp_path, component_count, empty_index, third_edge):
    frames = [
        make_frame(step, 0 if step == empty_index else ATOM_COUNT, component_count=component_count, is_flat=True)
        for step in range(3)
    ]
    for frame in frames:
        frame.edges[8] = third_edge
    map_frames(frames)
    assert list(Result("r.h5md")["atoms"]) == [frame.atoms for frame in frames]
    for index in {0, 1, 2} - {empty_index}:
        check_frame(index, frames[index], dimension=2)


@pytest.mark.parametrize("dimension", [2, 3])
@in_child_process
def test_flat_first_frame_at_rest_leaves_dimension_open(tmp_path, dimension):
    later_frame = make_frame(1, is_flat=dimension == 2)
    map_frames([make_frame(0, speed=0, is_flat=True), later_frame])
    check_frame(1, later_frame, dimension)


@in_child_process
def test_leaving_plane_needs_stated_dimension(tmp_path):
    frames = [make_frame(0, is_flat=True), make_frame(1)]
    with pytest.raises(CallError, match="set `input.dimension = 3`"):
        map_frames(frames)
    map_frames(frames, FORCE, "input.dimension=3")
    expected = [frame.velocities.var(axis=0, ddof=1, dtype=float).mean() for frame in frames]
    assert Result("r.h5md")["system_temperature"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("first_steps", "second_steps", "expected_steps"),
    [
        ([0, 10, 20], [30, 40], [0, 10, 20, 30, 40]),
        ([0, 10, 20], [10, 20, 30], [0, 10, 20, 30]),
        ([0, 10, 20], [15, 25], [0, 10, 20, 25]),
        ([0, 10, 20, 0], [0, 10, 20, 0, 10], [0, 10, 20, 0, 10]),
        ([0, 10, 20, 30, 0, 10], [20, 30], [0, 10, 20, 30, 0, 10, 20, 30]),
        ([0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]),
    ],
)
@in_child_process
def test_resume_appends_exactly_the_new_frames(tmp_path, first_steps, second_steps, expected_steps):
    """Each frame of the expected sequence has a state of its own, and the second job repeats those that it shares."""

    def make_frames(steps, first_seed):
        return [make_frame(step, seed=first_seed + index) for index, step in enumerate(steps)]

    second_frames = make_frames(second_steps, len(expected_steps) - len(second_steps))
    map_frames(make_frames(first_steps, 0), RESUME)
    map_frames(second_frames, RESUME)
    assert list(Result("r.h5md")["input_step"]) == expected_steps
    check_frame(len(expected_steps) - 1, second_frames[-1])


@pytest.mark.parametrize("first_step", [0, 5, 10, 30, 1000])
@pytest.mark.parametrize(
    ("difference", "message"),
    [({"atom_count": 1900}, "it has 1900 atoms"), ({"speed": 1.3}, "its temperature"), ({"side": 11}, "its period")],
    ids=["atoms", "temperature", "cell"],
)
@in_child_process
def test_resume_rejects_another_simulation(tmp_path, first_step, difference, message):
    map_frames([make_frame(step) for step in (0, 10, 20)])
    stored_bytes = (tmp_path / "r.h5md").read_bytes()
    with pytest.raises(CallError, match=f"status {FAILED}: .*cannot resume r.h5md: .*{message}"):
        map_frames([make_frame(first_step + 10 * index, **difference) for index in range(4)], RESUME)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [stored_bytes]


@pytest.mark.parametrize(("steps", "message"), [([0, 10, 20, 30], "at step 0"), ([3, 6], "no frame was stored")])
@in_child_process
def test_resume_does_not_drop_frames_of_similar_simulation(tmp_path, steps, message):
    map_frames([make_frame(step) for step in (0, 10, 20)])
    with pytest.raises(CallError, match=message):
        map_frames([make_frame(step, seed=1) for step in steps], RESUME)


@in_child_process
def test_failed_forced_run_keeps_old_result(tmp_path):
    (tmp_path / "r.h5md").write_text("old")
    frames = [make_frame(step) for step in range(3)]
    frames[2].positions[5, 1] = np.nan
    with pytest.raises(CallError, match="The 2 frames before it are in r.h5md.partial"):
        map_frames(frames, FORCE)
    assert (tmp_path / "r.h5md").read_text() == "old"
    map_frames([make_frame(2)], RESUME)
    check_frame(0, frames[0])
    check_frame(2, make_frame(2))


@in_child_process
def test_unset_time_is_replaced_by_step(tmp_path):
    frames = [make_frame(step) for step in (0, 100, 200)]
    for frame in frames:
        frame.time = 0
    map_frames(frames)
    assert list(Result("r.h5md")["particles/trajectory/position/time"]) == [0, 100, 200]


@pytest.mark.parametrize(
    ("member", "changes", "message"),
    [
        ("position", {"stride": 3}, "the position has the stride 3, but a stride counts bytes"),
        ("position", {"stride": 0}, "the components of the position overlap"),
        ("velocity", {"kind": DOUBLE}, "the components of the velocity overlap"),
        ("mass", {"stride": 1}, "the mass has the stride 1"),
        ("types", {"kind": FLOAT}, "a type is not an integer"),
    ],
)
@in_child_process
def test_misdescribed_array_is_rejected(tmp_path, member, changes, message):
    frame = make_frame(0)
    masses = np.ones(ATOM_COUNT)
    types = np.ones(ATOM_COUNT, np.int32)
    frame.mass = describe_array(masses)
    frame.types = describe_array(types)
    arrays = getattr(frame, member)
    for array in [arrays] if isinstance(arrays, Array) else arrays:
        for name, value in changes.items():
            setattr(array, name, value)
    with pytest.raises(CallError, match=message):
        map_frames([frame])
    assert not list(tmp_path.iterdir())


@in_child_process
def test_stated_dof_and_held_atoms_set_temperature(tmp_path):
    frame = make_frame(0)
    dof = np.resize([2.8, 1.6, 1.6, HELD_DOF], ATOM_COUNT)
    is_mobile = dof != HELD_DOF
    frame.velocities[~is_mobile] = [5, 0, 0]
    run = Run()
    run.call("kohort_map_with_dof", run.handle, ctypes.byref(frame), ctypes.byref(describe_array(dof)))
    dof[7] = -2
    with pytest.raises(CallError, match=f"status {USAGE_ERROR}: .*`dof` must be from 0 to 63 .* got -2"):
        run.call("kohort_map_with_dof", run.handle, ctypes.byref(frame), ctypes.byref(describe_array(dof)))
    with pytest.raises(CallError, match="The 1 frames before it are in r.h5md"):
        run.close()

    result = Result("r.h5md")
    velocities = frame.velocities[is_mobile].astype(float)
    energy, dof_terms = reference.compute_thermal_terms(
        np.zeros(len(velocities)), velocities, np.ones(len(velocities)), dof[is_mobile], 3
    )
    assert result["system_temperature"][0] == pytest.approx(energy.sum() / dof_terms.sum(), rel=1e-4)
    winners = reference.find_winners(result, 0, frame.positions)
    flows = reference.fit_linear_flows(winners, frame.velocities.astype(float), np.ones(ATOM_COUNT), dof, 3, is_mobile)
    is_checked = winners.is_unambiguous
    assert result["temperature"][0][is_checked] == pytest.approx(flows.compute_temperatures()[is_checked], rel=1e-4)
    assert result["count"][0].sum() == ATOM_COUNT


@in_child_process
def test_extension_supplies_ids_and_virial(tmp_path):
    frame = make_frame(0, speed=1e-3)
    frame.velocities[17] = [0.1, 0, 0]
    ids = np.arange(ATOM_COUNT, dtype=np.int64) + 2**40
    virial = np.tile([-1.0, -2.0, -6.0, 4.0, 5.0, 7.0], (ATOM_COUNT, 1))
    extension = Extension(id=describe_array(ids), virial=(Array * 6)(*map(describe_array, virial.T)))
    run = Run()
    run.call("kohort_map_extended", run.handle, ctypes.byref(frame), ctypes.byref(extension))
    extension.virial[4] = Array()
    with pytest.raises(CallError, match=f"status {USAGE_ERROR}: .*the virial's xz is null"):
        run.call("kohort_map_extended", run.handle, ctypes.byref(frame), ctypes.byref(extension))
    with pytest.raises(CallError, match="The 1 frames before it are in r.h5md"):
        run.close()

    result = Result("r.h5md")
    assert result["outliers/id/value"][0, 0] == ids[17]
    assert result["volume"][0] @ result["stress"][0] == pytest.approx(virial.sum(axis=0), rel=1e-3)
    assert result["volume"][0] @ result["pressure"][0] == pytest.approx(3 * ATOM_COUNT, rel=1e-3)


@in_child_process
def test_wall_time_is_rejected(tmp_path):
    with pytest.raises(CallError, match=f"status {USAGE_ERROR}: `run.wall_time`"):
        Run(settings="run.wall_time=5m")
