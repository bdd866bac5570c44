"""No command replaces a file without `--force`, and none leaves a draft behind."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import time
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import reference
from support.program import DATA_DIRECTORY, ENVIRONMENT, TIMEOUT_SECONDS, Result, run_command

VERSION_1 = DATA_DIRECTORY / "released/v1"
RUN_OPTIONS = ["--units=metal", "--masses=all=40", "--grid=3x2x2", "-o=r.h5md"]
DUMP_FRAMES = ["ITEM: TIMESTEP" + text for text in (VERSION_1 / "gas.dump").read_text().split("ITEM: TIMESTEP")[1:]]
DEMO_ARGUMENTS = ["demo", "burst", "--frames=2"]
SURFACE_ARGUMENTS = ["surface", VERSION_1 / "torus.csv", "--method=gng", "--vertices=100"]

# Each command, and the file that it writes first.
COMMANDS = {
    "run": (["run", VERSION_1 / "gas.dump", "-o"], "out.h5md"),
    "demo": ([*DEMO_ARGUMENTS, "-o"], "out.h5md"),
    "demo atoms": ([*DEMO_ARGUMENTS, "-o=other.h5md", "--save-atoms"], "out.h5md"),
    "export text": (["export", VERSION_1 / "finished.h5md"], "out.csv"),
    "export HDF5": (["export", VERSION_1 / "finished.h5md"], "out.h5md"),
    "surface": ([*SURFACE_ARGUMENTS, "-o"], "out.ply"),
    "surface state": ([*SURFACE_ARGUMENTS, "-o=other.ply", "--save"], "out.state"),
}
on_every_command = pytest.mark.parametrize(("arguments", "name"), COMMANDS.values(), ids=COMMANDS)

MOCK_SOURCE = """
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int flock(int descriptor, int operation) {
    errno = atoi(getenv("FLOCK_ERRNO"));
    return errno ? -1 : 0;
}

/* Logs which files exist when a directory is synced. A draft is synced just before it is committed. */
int fsync(int descriptor) {
    struct stat status;
    fstat(descriptor, &status);
    if (S_ISDIR(status.st_mode)) {
        int has_result = !access("r.h5md", F_OK), has_journal = !access("r.h5md.partial", F_OK);
        fprintf(stderr, "directory synced: result %d, journal %d\\n", has_result, has_journal);
    } else if (getenv("PAUSE_BEFORE_COMMIT")) {
        char byte;
        fputs("paused\\n", stderr);
        while (read(0, &byte, 1) < 0) {}
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def mock_environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mock")
    (directory / "mock.c").write_text(MOCK_SOURCE)
    run_command(directory, "cc", "-shared", "-fPIC", "mock.c", "-o", "mock.so")
    return {"LD_PRELOAD": str(directory / "mock.so"), "FLOCK_ERRNO": "0"}


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@contextmanager
def start_process(kohort, *arguments, env=None, **options):
    with subprocess.Popen(
        kohort.build_command(*arguments),
        cwd=kohort.directory,
        env=ENVIRONMENT | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pause_before_commit(kohort, mock_environment, *arguments, **options):
    """Yields a process whose first draft is complete. It continues when its standard input is closed."""
    with start_process(kohort, *arguments, env=mock_environment | {"PAUSE_BEFORE_COMMIT": "1"}, **options) as process:
        assert "paused\n" in process.stdout
        yield process


def feed_frames(kohort, process, frames, stored_count):
    """Writes `frames` to a run, and waits until its journal has `stored_count` frames."""
    print(*frames, sep="", end="", file=process.stdin, flush=True)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    command = kohort.build_command("info", "r.h5md.partial", "--json")
    while (
        f'"frames": {stored_count},'.encode()
        not in subprocess.run(command, cwd=kohort.directory, capture_output=True).stdout
    ):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def pause_after_five_frames(kohort, *options):
    """Yields a run that waits for the frames after the fifth on its standard input."""
    with start_process(kohort, "run", "/dev/stdin", *RUN_OPTIONS, *options) as process:
        feed_frames(kohort, process, DUMP_FRAMES[:5], 5)
        yield process


def finish_run(process, status):
    output = process.communicate("".join(DUMP_FRAMES[5:]), timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == status, output
    return output


def run_on_file(kohort, *options, **expectations):
    return kohort("run", VERSION_1 / "gas.dump", *RUN_OPTIONS, *options, **expectations)


def check_all_frames(path):
    result = Result(path)
    assert list(result.steps) == list(range(0, 800, 100))
    for index, text in enumerate(DUMP_FRAMES):
        rows = np.loadtxt(text.splitlines()[9:])
        reference.check_frame(
            result, index, rows[:, 2:5], rows[:, 5:8], 40, kelvin_factor=reference.METAL_KELVIN_FACTOR
        )


@on_every_command
def test_file_created_meanwhile_is_not_replaced(kohort, tmp_path, mock_environment, arguments, name):
    with pause_before_commit(kohort, mock_environment, *arguments, name) as process:
        (tmp_path / name).write_text("precious")
        output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert (process.returncode, (tmp_path / name).read_text()) == (1, "precious")
    assert "left as it is" in output
    assert not list(tmp_path.glob("*.draft"))


@on_every_command
def test_replacing_keeps_symlink_and_mode(kohort, tmp_path, arguments, name):
    target = tmp_path / "scratch" / "target"
    target.parent.mkdir()
    (tmp_path / "middle").symlink_to("scratch/target")
    (tmp_path / name).symlink_to("middle")
    kohort(*arguments, name, umask=0o027)
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    size = target.stat().st_size

    target.write_text("old")
    target.chmod(0o604)
    kohort(*arguments, name, "--force", umask=0o027)
    assert (stat.S_IMODE(target.stat().st_mode), target.stat().st_size) == (0o604, size)
    assert str((tmp_path / name).readlink()) == "middle"
    assert list_names(target.parent) == ["target"]


@on_every_command
def test_longest_file_name_is_written(kohort, tmp_path, arguments, name):
    name = name.rjust(255, "n")
    kohort(*arguments, name)
    assert [other for other in list_names(tmp_path) if not other.startswith("other.")] == [name]


@on_every_command
def test_write_error_keeps_old_file_and_leaves_no_draft(kohort, tmp_path, arguments, name):
    (tmp_path / name).write_text("old")
    message = kohort.run_expecting_failure(
        *arguments, name, "--force", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    )
    assert "File too large" in message
    assert (tmp_path / name).read_text() == "old"
    assert not list(tmp_path.glob("*.draft"))


@pytest.mark.parametrize(
    ("command", "signal_name"),
    [("export text", "SIGINT"), ("export HDF5", "SIGTERM"), ("surface", "SIGHUP"), ("demo atoms", "SIGHUP")],
)
def test_fatal_signal_removes_draft(kohort, tmp_path, mock_environment, command, signal_name):
    arguments, name = COMMANDS[command]
    signal_number = signal.Signals[signal_name]
    with pause_before_commit(
        kohort, mock_environment, *arguments, name, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)
    ) as process:
        assert len(list(tmp_path.glob("*.draft"))) == 1
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == -signal_number
    assert not list(tmp_path.glob("out*"))


def test_second_interrupt_kills_run_and_removes_draft(kohort, tmp_path, mock_environment):
    with pause_before_commit(kohort, mock_environment, "run", VERSION_1 / "gas.dump", *RUN_OPTIONS) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            process.send_signal(signal.SIGINT)
            time.sleep(0.01)
        assert process.returncode == -signal.SIGINT
    assert list_names(tmp_path) == ["r.h5md.partial"]


def test_ignored_hangup_stays_ignored(kohort, tmp_path, mock_environment):
    arguments, name = COMMANDS["export text"]
    with pause_before_commit(
        kohort, mock_environment, *arguments, name, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, list_names(tmp_path)) == (0, [name])


@pytest.mark.parametrize(("command", "options"), [("export text", []), ("run", ["--resume"])])
def test_next_attempt_removes_draft_of_killed_process(kohort, tmp_path, mock_environment, command, options):
    arguments, name = COMMANDS[command]
    with pause_before_commit(kohort, mock_environment, *arguments, name):
        assert len(list(tmp_path.glob("*.draft"))) == 1
    (tmp_path / f"{name}.backup.draft").write_text("precious")
    kohort(*arguments, name, *options)
    assert list_names(tmp_path) == [name, f"{name}.backup.draft"]


def test_directory_is_synced_before_journal_is_removed(kohort, tmp_path, mock_environment):
    assert "directory synced: result 1, journal 1" in run_on_file(kohort, env=mock_environment).stderr
    assert list_names(tmp_path) == ["r.h5md"]


@pytest.mark.parametrize("errno", [37, 38, 95, 524], ids=["ENOLCK", "ENOSYS", "EOPNOTSUPP", "ENOTSUPP"])
def test_run_works_without_file_locks(kohort, tmp_path, mock_environment, errno):
    environment = mock_environment | {"FLOCK_ERRNO": str(errno)}
    run_on_file(kohort, "--frames=:3", env=environment)
    run_on_file(kohort, "--resume", env=environment)
    check_all_frames(tmp_path / "r.h5md")


def test_resume_does_not_replace_file_created_during_run(kohort, tmp_path):
    with pause_after_five_frames(kohort) as process:
        shutil.copy(VERSION_1 / "finished.h5md", tmp_path / "r.h5md")
        assert "all frames are in r.h5md.partial" in finish_run(process, status=1)
    assert "is not part of the run in r.h5md.partial" in run_on_file(kohort, "--resume", status=1).stderr
    assert (tmp_path / "r.h5md").read_bytes() == (VERSION_1 / "finished.h5md").read_bytes()
    (tmp_path / "r.h5md").unlink()
    run_on_file(kohort, "--resume")
    check_all_frames(tmp_path / "r.h5md")


@pytest.mark.mpi
@pytest.mark.parametrize(("signal_name", "status"), [("SIGINT", 75), ("SIGKILL", -signal.SIGKILL)])
def test_stopped_forced_run_keeps_old_result_and_resumes(kohort, tmp_path, signal_name, status):
    path = tmp_path / "r.h5md"
    run_on_file(kohort, "--seed=9")
    path.chmod(0o600)
    old_bytes = path.read_bytes()
    with pause_after_five_frames(kohort, "--force") as process:
        process.send_signal(signal.Signals[signal_name])
        assert process.wait(TIMEOUT_SECONDS) == status
    assert stat.S_IMODE((tmp_path / "r.h5md.partial").stat().st_mode) == 0o600
    assert "r.h5md.partial holds an unfinished run" in kohort("info", path.name).stderr
    assert "r.h5md stays until" in run_on_file(kohort, "--resume", "--wall-time=0", status=75, ranks=2).stdout
    assert (path.read_bytes(), kohort.read_info("r.h5md.partial")["frames"]) == (old_bytes, 6)

    run_on_file(kohort, "--resume")
    assert list_names(tmp_path) == ["r.h5md"]
    check_all_frames(path)
    assert Result(path).get_bytes() == kohort.run(VERSION_1 / "gas.dump", *RUN_OPTIONS[:-1]).get_bytes()


def test_journal_can_be_exported_over_old_result(kohort, tmp_path):
    run_on_file(kohort, "--seed=9")
    run_on_file(kohort, "--force", "--wall-time=0", status=75)
    kohort("export", "r.h5md.partial", "r.h5md", "--force")
    assert list(Result(tmp_path / "r.h5md").steps) == [0]


def test_stopped_surface_keeps_old_mesh_and_old_state(kohort, tmp_path):
    kohort(*SURFACE_ARGUMENTS, "-o=mesh.ply", "--save=mesh.ply.state")
    old_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    endless_arguments = [
        "surface",
        VERSION_1 / "torus.csv",
        "--from=mesh.ply.state",
        "--vertices=1000000",
        "--lambda=100000",
    ]

    def stop_surface(*options):
        # The signal is ignored until the program listens, and repeated until it is handled.
        with start_process(
            kohort, *endless_arguments, *options, preexec_fn=lambda: signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        ) as process:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                process.send_signal(signal.SIGUSR1)
                time.sleep(0.02)
            assert process.returncode == 75
            return process.stdout.read()

    assert "--from stopped.state" in stop_surface("-o=mesh.ply", "--force", "--save=stopped.state")
    assert {path: path.read_bytes() for path in old_files} == old_files
    (tmp_path / "mesh.ply").unlink()
    assert "--from mesh.ply.state1" in stop_surface("-o=mesh.ply")
    assert (tmp_path / "mesh.ply.state").read_bytes() == old_files[tmp_path / "mesh.ply.state"]


@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
def test_deleted_journal_is_restored(kohort, tmp_path, is_killed):
    with pause_after_five_frames(kohort) as process:
        (tmp_path / "r.h5md.partial").unlink()
        if is_killed:
            feed_frames(kohort, process, DUMP_FRAMES[5:6], 6)
        else:
            finish_run(process, status=0)
    run_on_file(kohort, "--resume")
    check_all_frames(tmp_path / "r.h5md")
    assert list_names(tmp_path) == ["r.h5md"]


def test_replaced_journal_is_not_removed(kohort, tmp_path):
    with pause_after_five_frames(kohort) as process:
        (tmp_path / "r.h5md.partial").unlink()
        (tmp_path / "r.h5md.partial").write_text("precious")
        finish_run(process, status=0)
    check_all_frames(tmp_path / "r.h5md")
    assert (tmp_path / "r.h5md.partial").read_text() == "precious"


def test_overwritten_journal_ends_run(kohort, tmp_path):
    with pause_after_five_frames(kohort) as process:
        os.truncate(tmp_path / "r.h5md.partial", 3000)
        assert "r.h5md.partial: another process has modified it" in finish_run(process, status=1)
    assert list_names(tmp_path) == ["r.h5md.partial"]


def test_result_deleted_while_extended_is_written_completely(kohort, tmp_path):
    run_on_file(kohort, "--frames=:3")
    with pause_after_five_frames(kohort, "--resume") as process:
        (tmp_path / "r.h5md").unlink()
        finish_run(process, status=0)
    check_all_frames(tmp_path / "r.h5md")


def test_result_replaced_while_extended_is_recovered_under_another_name(kohort, tmp_path):
    run_on_file(kohort, "--frames=:3")
    with pause_after_five_frames(kohort, "--resume") as process:
        (tmp_path / "r.h5md").unlink()
        (tmp_path / "r.h5md").write_text("precious")
        assert "r.h5md.recovered1.h5md" in finish_run(process, status=1)
    assert (tmp_path / "r.h5md").read_text() == "precious"
    check_all_frames(tmp_path / "r.h5md.recovered1.h5md")


@pytest.mark.parametrize("is_killed", [False, True], ids=["during the run", "after a kill"])
@pytest.mark.parametrize("difference", ["--seed=5", "--masses=all=41"])
def test_extending_journal_is_not_joined_to_another_result(kohort, tmp_path, is_killed, difference):
    path = tmp_path / "r.h5md"
    options = [option for option in RUN_OPTIONS[:-1] if option[:6] != difference[:6]]
    other_bytes = kohort.run(VERSION_1 / "gas.dump", *options, difference, "--frames=:3").path.read_bytes()
    run_on_file(kohort, "--frames=:3")
    own_bytes = path.read_bytes()
    with pause_after_five_frames(kohort, "--resume") as process:
        path.write_bytes(other_bytes)
        if not is_killed:
            assert "lacks its first 3 frames" in finish_run(process, status=1)
    assert "lacks its first 3 frames" in run_on_file(kohort, "--resume", status=1).stderr
    assert path.read_bytes() == other_bytes
    assert "lacks its first 3 frames" in kohort("export", "r.h5md.partial", "rest.h5md").stderr
    assert list(Result(tmp_path / "rest.h5md").steps) == list(range(300, 500 if is_killed else 800, 100))

    path.write_bytes(own_bytes)
    run_on_file(kohort, "--resume")
    check_all_frames(path)


def test_stale_journal_does_not_shorten_result(kohort, tmp_path):
    journal_path = tmp_path / "r.h5md.partial"
    with pause_after_five_frames(kohort) as process:
        stale_bytes = journal_path.read_bytes()
        finish_run(process, status=0)
    journal_path.write_bytes(stale_bytes)
    assert "move one of them away" in run_on_file(kohort, "--resume", "--frames=:5", status=1).stderr
    check_all_frames(tmp_path / "r.h5md")


def test_journal_that_outlives_its_commit_resumes(kohort, tmp_path):
    with pause_after_five_frames(kohort) as process:
        journal_bytes = (tmp_path / "r.h5md.partial").read_bytes()
        process.communicate(timeout=TIMEOUT_SECONDS)
    (tmp_path / "r.h5md.partial").write_bytes(journal_bytes)
    run_on_file(kohort, "--resume")
    check_all_frames(tmp_path / "r.h5md")


def test_longest_input_name_gets_result_that_extends(kohort, tmp_path):
    input_path = tmp_path / "gas.dump".rjust(255, "n")
    input_path.write_text("".join(DUMP_FRAMES[:3]))
    kohort("run", input_path, *RUN_OPTIONS[:-1])
    input_path.write_text("".join(DUMP_FRAMES[:5]) + DUMP_FRAMES[5].replace("\n2 ", "\nx x ", 1) + DUMP_FRAMES[6])
    kohort.run_expecting_failure("run", input_path, *RUN_OPTIONS[:-1], "--resume")
    assert kohort.read_info(*tmp_path.glob("*.partial"))["frames"] == 5
    input_path.write_text("".join(DUMP_FRAMES))
    kohort("run", input_path, *RUN_OPTIONS[:-1], "--resume")
    check_all_frames(*tmp_path.glob("*.kohort.h5md"))


def test_linked_result_finds_its_trajectory_under_both_names(kohort, tmp_path):
    shutil.copy(VERSION_1 / "gas.dump", tmp_path)
    (tmp_path / "scratch").mkdir()
    (tmp_path / "r.h5md").symlink_to("scratch/big.h5md")
    kohort("run", "gas.dump", *RUN_OPTIONS)
    for name in ("r.h5md", "scratch/big.h5md"):
        kohort("export", name, "atoms.h5md", "--atoms", "--force")
        velocities = np.loadtxt(DUMP_FRAMES[-1].splitlines()[9:], np.float32)[:, 5:8]
        assert_array_equal(Result(tmp_path / "atoms.h5md")["velocity"][0], velocities)


def test_each_frame_keeps_its_periodicity(kohort, tmp_path):
    boundaries = ["pp pp pp", "pp pp ff", "ff pp pp", "pp ff ff"]
    expected = [[axis == "pp" for axis in boundary.split()] for boundary in boundaries]
    frames = [text.replace("pp pp pp", boundary) for text, boundary in zip(DUMP_FRAMES, boundaries, strict=False)]
    (tmp_path / "in.dump").write_text("".join(frames))
    kohort("run", "in.dump", *RUN_OPTIONS, "--frames=:2")
    kohort("run", "in.dump", *RUN_OPTIONS, "--resume")
    assert kohort.read_info("r.h5md")["cell"]["periodic"] == expected[0]
    for name, options in (("all.h5md", []), ("atoms.h5md", ["--atoms", "--frames=:"])):
        kohort("export", "r.h5md", name, *options)
        with h5py.File(tmp_path / name) as file:
            assert_array_equal(file["particles/trajectory/box/periodic/value"], expected)
    kohort("export", "r.h5md", "out.extxyz")
    lines = [line for line in (tmp_path / "out.extxyz").read_text().splitlines() if "pbc=" in line]
    assert [[flag == "T" for flag in line.split('pbc="')[1][:5].split()] for line in lines] == expected
