"""Reading a trajectory while it is written, from a file or a pipe."""

import gzip
import os
import signal
import subprocess
import time
import zlib
from contextlib import contextmanager

import pytest

from support.program import DATA_DIRECTORY, ENVIRONMENT, TIMEOUT_SECONDS, Result
from support.text_fixtures import (
    LJ_OPTIONS,
    assert_matches_frames,
    format_dump,
    format_gro,
    format_table,
    format_xyz,
    generate_frames,
    write_file,
)

FOLLOW_OPTIONS = ["--set", "input.follow=true"]
FRAMES = generate_frames(atom_count=1500)
# Long enough for Kohort to read each chunk separately. Nothing fails if it does not.
PAUSE_SECONDS = 0.08


class BackgroundRun:
    """A run on the file `live`, concurrent with the test."""

    def __init__(self, process, directory):
        self.process = process
        self.result = directory / "live.h5md"

    def wait_for_frame(self):
        journal = self.result.with_suffix(".h5md.partial")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (journal.exists() and journal.stat().st_size):
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def wait_for_exit(self, status=0):
        output = self.process.communicate(timeout=TIMEOUT_SECONDS)[0]
        assert self.process.returncode == status, output
        return Result(self.result, output) if self.result.exists() else output


@contextmanager
def start_background_run(kohort, *arguments, ranks=None):
    command = kohort.build_command("run", "live", "-o", "live.h5md", *LJ_OPTIONS, *arguments, ranks=ranks)
    pipe_options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=kohort.directory, env=ENVIRONMENT, **pipe_options) as process:
        try:
            yield BackgroundRun(process, kohort.directory)
        finally:
            process.kill()


def split_into_chunks(format_frames):
    """Splits the text in the first line, in a header, between rows, and inside the last number of a frame."""
    text = format_frames(FRAMES).encode()
    first_frame_length = len(format_frames(FRAMES[:1]))
    offsets = [
        0,
        0,
        2,
        30,
        first_frame_length - 3,
        first_frame_length - 1,
        first_frame_length,
        first_frame_length + 20,
        first_frame_length + 30_000,
        len(text),
    ]
    return [text[start:end] for start, end in zip(offsets, offsets[1:], strict=False)]


def compress_with_flushes(chunks):
    compressor = zlib.compressobj(wbits=31)
    return [compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks] + [compressor.flush()]


def write_incrementally(path, chunks):
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            file.flush()
            time.sleep(PAUSE_SECONDS)


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("format_frames", "compress", "ranks"),
    [
        (format_dump, list, None),
        (format_xyz, list, None),
        (format_dump, list, 3),
        (format_dump, compress_with_flushes, 2),
    ],
)
def test_growing_file_gives_same_result_as_complete_file(kohort, format_frames, compress, ranks):
    with start_background_run(kohort, *FOLLOW_OPTIONS, "--frames", ":3", ranks=ranks) as background_run:
        time.sleep(0.6 if ranks else PAUSE_SECONDS)
        write_incrementally(kohort.directory / "live", compress(split_into_chunks(format_frames)))
        followed_result = background_run.wait_for_exit()
    assert_matches_frames(followed_result, FRAMES)
    for name in ("position", "temperature"):
        assert followed_result[name].tobytes() == kohort.run("live", *LJ_OPTIONS)[name].tobytes()


@pytest.mark.mpi
@pytest.mark.parametrize(("compress", "ranks"), [(bytes, None), (bytes, 2), (gzip.compress, 2)])
def test_idle_timeout_drops_frame_with_incomplete_line(kohort, compress, ranks):
    path = write_file(kohort.directory, compress(format_dump(FRAMES).encode()[:-1]))
    result = kohort.run(path, *LJ_OPTIONS, *FOLLOW_OPTIONS, "--set", "input.idle_timeout=0.2", ranks=ranks)
    assert_matches_frames(result, FRAMES[:2])
    assert "incomplete frame 2" in result.output


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("format_frames", "compress", "arguments", "ranks"),
    [
        (format_dump, list, [], None),
        (format_xyz, list, FOLLOW_OPTIONS, None),
        (format_dump, compress_with_flushes, [], None),
        (format_dump, list, [], 3),
    ],
)
def test_pipe_is_read_until_it_closes(kohort, format_frames, compress, arguments, ranks):
    os.mkfifo(kohort.directory / "live")
    with start_background_run(kohort, *arguments, ranks=ranks) as background_run:
        write_incrementally(kohort.directory / "live", compress(split_into_chunks(format_frames)))
        result = background_run.wait_for_exit()
    assert_matches_frames(result, FRAMES)
    assert " truncated" not in result.output


def test_standard_input_is_read_as_pipe(kohort):
    assert_matches_frames(
        kohort.run("/dev/stdin", *LJ_OPTIONS, "--frames", "1:", input=format_dump(FRAMES)[:-1]), FRAMES[1:]
    )
    assert_matches_frames(kohort.run("/dev/stdin", *LJ_OPTIONS, input=format_dump(FRAMES)[:-100]), FRAMES[:2])
    assert "frames" in kohort("info", "/dev/stdin", input=format_dump(FRAMES)).stdout
    assert "it is empty" in kohort.run_expecting_failure("run", "/dev/stdin", "-o", "out.h5md", input="")


@pytest.mark.mpi
@pytest.mark.parametrize(("is_pipe", "ranks"), [(False, None), (True, None), (False, 2), (True, 2)])
def test_signal_interrupts_waiting_for_input(kohort, is_pipe, ranks):
    if is_pipe:
        os.mkfifo(kohort.directory / "live")
    with (
        start_background_run(kohort, *([] if is_pipe else FOLLOW_OPTIONS), ranks=ranks) as background_run,
        (kohort.directory / "live").open("w") as file,
    ):
        file.write(format_dump(FRAMES[:2])[:-2])
        file.flush()
        background_run.wait_for_frame()
        background_run.process.send_signal(signal.SIGUSR1)
        assert_matches_frames(background_run.wait_for_exit(status=75), FRAMES[:1])


def test_file_truncated_while_followed_is_an_error(kohort):
    write_file(kohort.directory, format_dump(FRAMES[:1]), "live")
    with start_background_run(kohort, *FOLLOW_OPTIONS) as background_run:
        background_run.wait_for_frame()
        write_file(kohort.directory, "", "live")
        assert "the followed file shrank" in background_run.wait_for_exit(status=1)


def test_file_that_is_never_created_is_an_error(kohort):
    assert "nothing was written" in kohort.run_expecting_failure(
        "run", "live", *FOLLOW_OPTIONS, "--set", "input.idle_timeout=0.1"
    )


@pytest.mark.parametrize(
    "content", [format_gro(FRAMES), format_table(FRAMES), (DATA_DIRECTORY / "flow2d.h5md").read_bytes()], ids=range(3)
)
def test_other_formats_cannot_be_followed(kohort, content):
    assert "only a LAMMPS text dump or an XYZ file" in kohort.run_expecting_failure(
        "run", write_file(kohort.directory, content), *FOLLOW_OPTIONS
    )


def test_options_that_need_complete_input_are_rejected(kohort):
    os.mkfifo(kohort.directory / "live")
    assert "count from the end" in kohort.run_expecting_failure("run", "live", "--frames=-2:", status=2)
    assert "takes one file" in kohort.run_expecting_failure("run", "dump.*", *FOLLOW_OPTIONS, status=2)
