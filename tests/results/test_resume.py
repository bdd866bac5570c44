"""A run loses no stored frame, however it ends."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.program import DATA_DIRECTORY, ENVIRONMENT, TIMEOUT_SECONDS, Result
from support.systems import Frame, generate_fluid, write_h5md

# `make soak` raises these.
KILL_COUNT = int(os.environ.get("KOHORT_KILLS", "25"))
TRUNCATION_STRIDE_BYTES = int(os.environ.get("KOHORT_CUT_STRIDE", "13"))
RUN_OPTIONS = ["--units=lj", "--neurons=300", '--set=property=[{source="speed"}]']


@pytest.fixture(scope="module")
def long_trajectory(tmp_path_factory):
    """A trajectory whose run is long enough to be interrupted."""
    return write_h5md(
        tmp_path_factory.mktemp("long") / "long.h5md", generate_fluid("clustered", 3000, 200 + 6 * KILL_COUNT)
    )


@pytest.fixture
def journals(kohort):
    """The bytes of one run's journal after three frames, and after two."""

    def create_journal(frame_count):
        with h5py.File(write_h5md(kohort.directory / "in.h5md", generate_fluid("uniform", 300, 5)), "r+") as file:
            file["particles/all/position/value"][frame_count, 0, 0] = np.nan
        kohort.run_expecting_failure("run", "in.h5md", "-o=r.h5md", "--force", "--units=lj")
        return (kohort.directory / "r.h5md.partial").read_bytes()

    journal_bytes = create_journal(3), create_journal(2)
    write_h5md(kohort.directory / "in.h5md", generate_fluid("uniform", 300, 5))
    return journal_bytes


def start_run(kohort, *arguments, ranks=None):
    command = kohort.build_command("run", *arguments, "-o=r.h5md", ranks=ranks)
    return subprocess.Popen(
        command, cwd=kohort.directory, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def get_journal_size(kohort):
    try:
        return (kohort.directory / "r.h5md.partial").stat().st_size
    except FileNotFoundError:
        return 0


def wait_for_frame(kohort, process):
    size = get_journal_size(kohort)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while get_journal_size(kohort) <= size and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def resume_run(kohort, *arguments, **options):
    kohort("run", *arguments, "-o=r.h5md", "--resume", **options)
    assert [path.name for path in kohort.directory.glob("r.h5md*")] == ["r.h5md"]
    return Result(kohort.directory / "r.h5md")


@pytest.mark.slow
@pytest.mark.mpi
def test_run_killed_at_random_times_resumes_to_identical_result(kohort, long_trajectory):
    expected = kohort.run(long_trajectory, *RUN_OPTIONS).get_bytes()
    rng = np.random.default_rng(1)
    kill_count = 0
    while kill_count < KILL_COUNT:
        process = start_run(kohort, long_trajectory, *RUN_OPTIONS, "--resume", "--threads", 1 + kill_count % 2)
        # Half of the kills occur during start-up and seeking, and half while frames are mapped or afterwards.
        if rng.random() < 0.5:
            wait_for_frame(kohort, process)
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        output = process.communicate()[0]
        assert process.returncode in (0, -signal.SIGKILL), output
        kill_count += process.returncode != 0
        if (kohort.directory / "r.h5md").exists():
            assert resume_run(kohort, long_trajectory, *RUN_OPTIONS).get_bytes() == expected
            (kohort.directory / "r.h5md").unlink()
    assert resume_run(kohort, long_trajectory, *RUN_OPTIONS, ranks=3).get_bytes() == expected


@pytest.mark.slow
def test_journal_truncated_in_last_record_yields_earlier_frames(kohort, journals):
    (three_frame_bytes, two_frame_bytes) = journals
    journal = kohort.directory / "r.h5md.partial"
    for end in [
        *range(len(two_frame_bytes), len(three_frame_bytes), TRUNCATION_STRIDE_BYTES),
        len(three_frame_bytes) - 1,
    ]:
        journal.write_bytes(three_frame_bytes[:end])
        assert kohort.read_info(journal)["frames"] == 2
    expected = kohort.run("in.h5md", "--units=lj").get_bytes()
    for end in (
        0,
        5,
        40,
        len(two_frame_bytes) // 3,
        len(two_frame_bytes) + 7,
        len(three_frame_bytes) - 1,
        len(three_frame_bytes),
    ):
        journal.write_bytes(three_frame_bytes[:end])
        assert resume_run(kohort, "in.h5md", "--units=lj").get_bytes() == expected
        (kohort.directory / "r.h5md").unlink()


@pytest.mark.slow
def test_flipped_bit_in_journal_is_detected(kohort, journals):
    (three_frame_bytes, two_frame_bytes) = journals
    journal = kohort.directory / "r.h5md.partial"

    def flip_bit(offset):
        journal.write_bytes(
            three_frame_bytes[:offset]
            + bytes([three_frame_bytes[offset] ^ 1 << offset % 8])
            + three_frame_bytes[offset + 1 :]
        )

    for offset in [
        *range(12, len(three_frame_bytes), 5 * TRUNCATION_STRIDE_BYTES),
        *range(len(two_frame_bytes), len(two_frame_bytes) + 16),
    ]:
        flip_bit(offset)
        assert any(word in kohort.run_expecting_failure("info", journal) for word in ("is damaged", "format version"))
    flip_bit(len(two_frame_bytes) - 9)
    assert "frame 1 is damaged" in kohort("run", "in.h5md", "--units=lj", "-o=r.h5md", "--resume").stderr
    assert Result(kohort.directory / "r.h5md").get_bytes() == kohort.run("in.h5md", "--units=lj").get_bytes()
    assert (kohort.directory / "r.h5md.partial.damaged1").stat().st_size == len(three_frame_bytes)


def test_journal_is_not_overwritten_without_force(kohort, journals):
    assert "pass --resume" in kohort.run_expecting_failure("run", "in.h5md", "--units=lj", "-o=r.h5md")
    assert (kohort.directory / "r.h5md.partial").read_bytes() == journals[1]


def generate_offset_scaled_frames(frame_count):
    """Yields frames that need all the state of a resumed run: a shift, an inferred origin, and the previous cell."""
    for index, frame in enumerate(generate_fluid("clustered", 4000, frame_count)):
        size = 1 + 0.05 * np.sin(index)
        yield Frame(
            1e6 + (frame.position.astype(float) - 50) * size, frame.velocity if index % 3 else None, frame.edges * size
        )


@pytest.mark.mpi
@pytest.mark.parametrize(
    "generate_scene", [lambda frame_count: generate_fluid("uniform", 4000, frame_count), generate_offset_scaled_frames]
)
def test_finished_result_is_extended(kohort, tmp_path, generate_scene):
    for frame_count, ranks in ((1, None), (4, 2), (4, None), (9, 3)):
        result = resume_run(
            kohort,
            write_h5md(tmp_path / "in.h5md", generate_scene(frame_count), dtype=float),
            "--units=lj",
            ranks=ranks,
        )
        assert result.get_bytes() == kohort.run("in.h5md", "--units=lj").get_bytes()


def test_resume_accepts_stated_defaults(kohort):
    arguments = (DATA_DIRECTORY / "flow2d.h5md", "--units=lj")
    resume_run(kohort, *arguments, "--frames=:2")
    defaults = ["--set=track.refine=true", "--set=output.outliers=256", "--set=input.virial=false"]
    assert resume_run(kohort, *arguments, *defaults).get_bytes() == kohort.run(*arguments).get_bytes()


def test_restart_from_a_checkpoint_extends_the_result(kohort):
    arguments = (DATA_DIRECTORY / "flow2d.h5md", "--units=lj")
    resume_run(kohort, *arguments, "--frames=:3")
    assert resume_run(kohort, *arguments, "--frames=1:").get_bytes() == kohort.run(*arguments).get_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in.h5md", "--units=lj", "--seed=2"], "`map.seed` was 1 and is now 2"),
        (["in.h5md", "--units=lj", "--grid=3x3x3"], "`map.grid` was [2,2,2] and is now [3,3,3]"),
        (["in.h5md", "--units=lj", "--neurons=9"], "`map.neurons` was not set and is now 9"),
        (["in.h5md", "--units=lj", "--masses=all=2"], "`input.masses` was not set"),
        (["in.h5md", "--units=lj", "--set=track.refine=false"], "`track.refine` was true and is now false"),
        (["in.h5md", "--units=lj", "--set=output.outliers=9"], "`output.outliers` was 256 and is now 9"),
        (["in.h5md", "--units=metal"], "were lj (reduced) and are now metal"),
        (["in.h5md", "--units=lj", "--frames=::2"], "the result has step 10 here, not 20"),
        (["in.h5md", "--units=lj", "--frames=:2"], "the input has only 2 frames, but the result has 3"),
        (["in.h5md", "--units=lj", "--frames=4:"], "the input starts at step 40"),
        (["moved.h5md", "--units=lj"], "at step 20: its atoms have other positions"),
        (["other.h5md", "--units=lj"], "at step 0: its temperature is"),
        (["larger.h5md", "--units=lj"], "it has 301 atoms, but the result has 300"),
    ],
)
def test_resume_rejects_different_input_or_settings(kohort, tmp_path, arguments, message):
    frames = list(generate_fluid("uniform", 300, 5))
    resume_run(kohort, write_h5md(tmp_path / "in.h5md", frames), "--units=lj", "--frames=:3")
    stored_bytes = (tmp_path / "r.h5md").read_bytes()
    frames[2].position += 0.5
    write_h5md(tmp_path / "moved.h5md", frames)
    write_h5md(tmp_path / "other.h5md", generate_fluid("uniform", 300, 5, seed=9))
    write_h5md(tmp_path / "larger.h5md", generate_fluid("uniform", 301, 5))
    assert message in kohort.run_expecting_failure("run", *arguments, "-o=r.h5md", "--resume")
    assert [path.read_bytes() for path in tmp_path.glob("r.h5md*")] == [stored_bytes]


def find_last_rank_pid(pid):
    """The ranks are the children of Open MPI's launcher, and the grandchildren of MPICH's."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return find_last_rank_pid(children[-1]) if children else pid


def suspend_last_rank(kohort, process):
    """Suspends the last rank of a run after it has stored a frame, and returns that rank's process id."""
    wait_for_frame(kohort, process)
    rank_pid = find_last_rank_pid(process.pid)
    os.kill(rank_pid, signal.SIGSTOP)
    return rank_pid


@pytest.mark.mpi
@pytest.mark.parametrize(("name", "ranks"), [("SIGUSR1", None), ("SIGTERM", None), ("SIGINT", None), ("SIGUSR1", 3)])
def test_signal_to_one_rank_stops_all_with_valid_result(kohort, long_trajectory, name, ranks):
    process = start_run(kohort, long_trajectory, *RUN_OPTIONS, ranks=ranks)
    rank_pid = suspend_last_rank(kohort, process)
    os.kill(rank_pid, signal.Signals[name])
    os.kill(rank_pid, signal.SIGCONT)
    assert f"by {name}; pass --resume" in process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == 75
    complete_result = kohort.run(long_trajectory, *RUN_OPTIONS)
    partial_result = Result(kohort.directory / "r.h5md")
    assert 0 < len(partial_result.steps) < len(complete_result.steps)
    assert resume_run(kohort, long_trajectory, *RUN_OPTIONS).get_bytes() == complete_result.get_bytes()


def test_each_job_stores_a_frame_before_its_wall_time(kohort):
    arguments = [DATA_DIRECTORY / "flow2d.h5md", "--units=lj"]
    for frame_count in range(1, 5):
        assert len(resume_run(kohort, *arguments, "--wall-time=0", status=75).steps) == frame_count
    assert resume_run(kohort, *arguments, "--wall-time=0").get_bytes() == kohort.run(*arguments).get_bytes()


def test_two_runs_cannot_write_one_result(kohort, long_trajectory):
    process = start_run(kohort, long_trajectory, *RUN_OPTIONS)
    suspend_last_rank(kohort, process)
    try:
        for flag in ("--force", "--resume"):
            assert "another run is writing r.h5md" in kohort.run_expecting_failure(
                "run", long_trajectory, *RUN_OPTIONS, "-o=r.h5md", flag
            )
    finally:
        process.send_signal(signal.SIGCONT)
    process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0


@pytest.mark.mpi
def test_killed_rank_ends_the_job(kohort, long_trajectory):
    process = start_run(kohort, long_trajectory, *RUN_OPTIONS, ranks=3)
    os.kill(suspend_last_rank(kohort, process), signal.SIGKILL)
    process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode != 0
    assert (
        resume_run(kohort, long_trajectory, *RUN_OPTIONS).get_bytes()
        == kohort.run(long_trajectory, *RUN_OPTIONS).get_bytes()
    )


@pytest.mark.mpi
def test_journal_write_error_ends_job(kohort, long_trajectory):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6_000_000, 6_000_000))

    assert "cannot write r.h5md.partial" in kohort.run_expecting_failure(
        "run", long_trajectory, *RUN_OPTIONS, "-o=r.h5md", ranks=2, preexec_fn=limit_file_size
    )
    assert kohort.read_info("r.h5md")["frames"] > 100
    assert (
        resume_run(kohort, long_trajectory, *RUN_OPTIONS).get_bytes()
        == kohort.run(long_trajectory, *RUN_OPTIONS).get_bytes()
    )


@pytest.mark.parametrize("max_file_bytes", [500, 9000, 22_000])
def test_result_that_cannot_be_written_leaves_the_journal(kohort, journals, max_file_bytes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    arguments = ["in.h5md", "--units=lj", "--frames=:2"]
    assert "all frames are safe in r.h5md.partial" in kohort.run_expecting_failure(
        "run", *arguments, "-o=r.h5md", "--resume", preexec_fn=limit_file_size
    )
    assert resume_run(kohort, *arguments).get_bytes() == kohort.run(*arguments).get_bytes()


@pytest.mark.mpi
def test_read_error_on_one_rank_ends_the_job(kohort, tmp_path):
    path = write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 3000, 3), chunks=(1, 1000, 3), compression="gzip")
    with h5py.File(path) as file:
        offset = file["particles/all/velocity/value"].id.get_chunk_info_by_coord((2, 2000, 0)).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 100)
        file.write(bytes(100))
    assert "in.h5md, frame 2: cannot read /particles/all/velocity" in kohort.run_expecting_failure(
        "run", "in.h5md", "-o=r.h5md", ranks=3
    )
    assert kohort.read_info("r.h5md")["frames"] == 2
