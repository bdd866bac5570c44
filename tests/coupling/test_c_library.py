"""The installed C library, through its examples and through its raw interface."""

import ctypes
import sys

import numpy as np
import pytest

from support import reference
from support.program import PROGRAM, ROOT, Result, run_command

WARNING_FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def run_pkg_config(prefix, *options):
    return run_command(
        prefix, "pkg-config", *options, "kohort", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    ).split()


def build_example(directory, prefix, *command):
    flags = run_pkg_config(prefix, "--cflags", "--libs")
    run_command(directory, *command, *WARNING_FLAGS, *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "example")


@pytest.mark.mpi
def test_c_example_matches_reference_on_any_rank_count(tmp_path, prefix):
    build_example(tmp_path, prefix, "mpicc", "-std=c11", ROOT / "examples/gas.c")
    path = tmp_path / "gas.kohort.h5md"
    results = []
    for ranks in ("1", "3"):
        assert run_command(tmp_path, "mpirun", "-n", ranks, "./example") == "simulated 100 steps\n"
        results.append(Result(path))
        path.unlink()
    assert results[0].get_bytes() == results[1].get_bytes()
    quasirandom_points = (
        np.outer(np.arange(30_000), [0.8986537, 0.8075785, 0.7257334, 0.6521830, 0.5860867, 0.5266890]) % 1
    )
    velocity = np.float32(2 * quasirandom_points[:, 3:] - 1).astype(float)
    mass = 1 + 2 * (np.arange(30_000) % 2)
    reference.check_frame(results[0], 10, 20 * quasirandom_points[:, :3] + 5 * velocity, velocity, mass)

    (tmp_path / "wrong.toml").write_text("[map]\nneuron = 3\n")
    output = run_command(tmp_path, "mpirun", "-n", "2", "./example", "wrong.toml")
    assert output.count("did you mean `map.neurons`") == output.count("simulated 100 steps") == 1


@pytest.mark.mpi
def test_fortran_example_matches_reference_with_floating_point_traps(tmp_path, prefix):
    sources = [*run_pkg_config(prefix, "--variable=fortran_module"), ROOT / "examples/disc.f90"]
    build_example(tmp_path, prefix, "mpifort", "-std=f2018", "-ffpe-trap=invalid,zero,overflow", *sources)
    assert run_command(tmp_path, "mpirun", "-n", "2", "./example") == ""
    result = Result(tmp_path / "disc.kohort.h5md")
    atom = np.arange(1, 12_001)
    radius = np.sqrt(atom / 12_000)
    angle = 2.39996323 * atom + 0.9
    position = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    reference.check_frame(result, 9, position, position[:, ::-1] * [-1, 1])
    assert result["radial"][9] @ result["count"][9] == pytest.approx(radius.sum())


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("stride", ctypes.c_int64), ("kind", ctypes.c_int)]


class Frame(ctypes.Structure):
    _fields_ = [
        ("step", ctypes.c_int64),
        ("time", ctypes.c_double),
        ("atoms", ctypes.c_int64),
        ("position", Array * 3),
        ("unused", ctypes.c_char * 512),
    ]


def check_invalid_calls():
    """Runs in a separate process, because the library adds the calling thread to its thread pool."""
    library = ctypes.CDLL(str(PROGRAM.parent / "libkohort.so"))
    library.kohort_error.restype = ctypes.c_char_p
    run = ctypes.c_void_p()
    position = np.random.default_rng(1).random((500, 3), np.float32)
    frame = Frame(
        atoms=500, position=(Array * 3)(*(Array(position.ctypes.data + 4 * axis, 12, 1) for axis in range(3)))
    )

    def assert_status(status, expected, message=b""):
        assert status == expected, library.kohort_error()
        assert message in library.kohort_error()

    def open_run(flags, communicator=-1):
        return library.kohort_open(None, b"output.path=r.h5md", communicator, flags, ctypes.byref(run))

    assert_status(open_run(0, communicator=0), 2, b"MPI is not running")
    assert_status(open_run(3), 2, b"flags")
    assert_status(library.kohort_map(run, ctypes.byref(frame)), 2, b"the run is null")
    assert_status(library.kohort_close(run), 0)
    assert_status(open_run(0), 0)
    for frame.step in range(3):
        assert_status(library.kohort_map(run, ctypes.byref(frame)), 0)
    position[7, 1] = np.nan
    for _ in range(2):
        assert_status(library.kohort_map(run, ctypes.byref(frame)), 1, b"the position of atom 7")
    assert_status(library.kohort_close(run), 1, b"The 3 frames before it are in r.h5md")
    assert_status(open_run(0), 1, b"r.h5md exists")
    frame.position[1].data = None
    assert_status(open_run(1), 0)
    assert_status(library.kohort_map(run, ctypes.byref(frame)), 2, b"the position is null")
    assert_status(library.kohort_close(run), 1)


def test_invalid_calls_return_status_and_message(tmp_path):
    run_command(tmp_path, sys.executable, __file__, env={"PYTHONPATH": str(ROOT / "tests")})
    assert list(Result(tmp_path / "r.h5md").steps) == [0, 1, 2]


if __name__ == "__main__":
    check_invalid_calls()
