"""A truncated frame has no index, and atoms are shown only from the frame that a result was made from."""

import gzip
from dataclasses import replace

import numpy as np
import pytest

from support.browser import serve_result
from support.packets import fetch_packet, send_request
from support.program import PROGRAM
from support.text_fixtures import LJ_OPTIONS, assert_matches_frames, format_dump, generate_frames, write_file

FRAMES = generate_frames([0, 10, 30, 40, 50])
HALF_BOX = "min=0,0,0&max=5,10,10"


def write_truncated_series(directory, compress=bytes):
    """Writes `FRAMES` to two files, with a truncated frame at step 20 between them."""
    write_file(directory, compress(format_dump(generate_frames([0, 10, 20]))[:-900].encode()), "run.1")
    write_file(directory, compress(format_dump(FRAMES[2:]).encode()), "run.2")


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "compress"), [(None, bytes), (2, gzip.compress)])
@pytest.mark.parametrize(
    ("text", "selection"), [("-1:", slice(-1, None)), ("2:3", slice(2, 3)), ("1::2", slice(1, None, 2))]
)
def test_frame_selection_counts_only_complete_frames(kohort, ranks, compress, text, selection):
    write_truncated_series(kohort.directory, compress)
    assert_matches_frames(kohort.run("run.*", *LJ_OPTIONS, f"--frames={text}", ranks=ranks), FRAMES[selection])


def test_atom_export_and_zoom_skip_truncated_frame(kohort):
    write_truncated_series(kohort.directory)
    result = kohort.run("run.*", *LJ_OPTIONS)
    kohort("export", result.path, "atoms.csv", "--atoms", "--frames=:")
    atoms = np.genfromtxt(kohort.directory / "atoms.csv", delimiter=",", names=True)
    np.testing.assert_allclose(atoms["x"], np.concatenate([frame.positions[:, 0] for frame in FRAMES]), atol=1e-5)
    with serve_result(PROGRAM, result.path) as (url, _):
        for index in (4, 2, 3):
            assert fetch_packet(url, f"zoom/{index}?{HALF_BOX}")["atoms"] == (FRAMES[index].positions[:, 0] <= 5).sum()


@pytest.mark.parametrize("quantity", ["positions", "velocities"])
def test_other_run_with_the_same_first_frame_is_never_shown(kohort, quantity):
    result = kohort.run(write_file(kohort.directory, format_dump(FRAMES)), *LJ_OPTIONS)
    other = replace(FRAMES[1], **{quantity: getattr(generate_frames([10], seed=1)[0], quantity)})
    with serve_result(PROGRAM, result.path) as (url, _):
        assert fetch_packet(url, f"zoom/2?{HALF_BOX}")["atoms"] > 0
        write_file(kohort.directory, format_dump([FRAMES[0], other, *FRAMES[2:]]))
        response = send_request(url, "zoom/1?min=0,0,0&max=3,3,3")
        assert "has changed" in str(response)
    assert "has changed" in kohort.run_expecting_failure("export", result.path, "atoms.csv", "--atoms", "--frame=1")
