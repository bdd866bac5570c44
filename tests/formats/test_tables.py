"""Tables of points are read by positive evidence, and files in other formats are named rather than taken for one."""

import gzip
import lzma
from dataclasses import replace

import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.text_fixtures import assert_centroids_match, format_table, generate_frames, write_file

FRAMES = generate_frames(atom_count=64)
FIRST_FRAMES = FRAMES[:1]
POINTS = FIRST_FRAMES[0].format_rows("x y z", ",")


def assert_counts_and_centroids(result, frames):
    assert result["atoms"].tolist() == [len(frame.ids) for frame in frames]
    assert_centroids_match(result, frames)


def rename_columns(frames, columns, names, separator=","):
    return f"{names}\n" + format_table(frames, columns, separator).split("\n", 1)[1]


def sort_by_particle(text):
    header, *rows = text.splitlines(keepends=True)
    return header + "".join(sorted(rows, key=lambda row: int(row.split(",")[0])))


def join_blocks(frames, header):
    return "".join(
        header.format(step=frame.step, count=len(frame.ids)) + frame.format_rows("x y z") for frame in frames
    )


SINGLE_FRAME_TABLES = {
    "elevation": f"x,y,elevation\n{POINTS}",
    "surveyor": f"Easting,Northing,Height\n{POINTS}",
    "unit suffixes": f"x_um,y_um,z_um\n{POINTS}",
    "pandas": f"0,1,2\n{POINTS}",
    "pandas with index": rename_columns(FIRST_FRAMES, "id x y z", ",0,1,2"),
    "R": rename_columns(FIRST_FRAMES, "id x y z", '"","V1","V2","V3"'),
    "R with row names": rename_columns(FIRST_FRAMES, "id x y z", '"x" "y" "z"', " "),
    "count after names": f"//X;Y;Z\n64\n{POINTS.replace(',', ';')}",
    "count and comment": f"64\n# scan\n{FIRST_FRAMES[0].format_rows('x y z c_pe')}",
    "time of each point": rename_columns(FIRST_FRAMES, "id x y z", "time,x,y,z"),
    "time of each point and id of its laser": rename_columns(FIRST_FRAMES, "type id x y z", "id,time,x,y,z"),
    "sorted by group": "molecule,x,y,z\n" + "".join(f"{i // 16},{row}\n" for i, row in enumerate(POINTS.split())),
}


@pytest.mark.parametrize("text", SINGLE_FRAME_TABLES.values(), ids=SINGLE_FRAME_TABLES)
def test_every_coordinate_is_read_from_its_column(kohort, text):
    assert_counts_and_centroids(kohort.run(write_file(kohort.directory, text)), FIRST_FRAMES)


def test_height_of_a_bounding_box_is_not_a_coordinate(kohort):
    path = write_file(kohort.directory, rename_columns(FIRST_FRAMES, "x y z c_pe", "x,y,height,width"))
    assert kohort.read_info(path)["dimension"] == 2


MULTI_FRAME_TABLES = {
    "frame_number": rename_columns(FRAMES, "step x y z", "frame_number,x,y,z"),
    "time_s": rename_columns(FRAMES, "step x y z", "time_s,x,y,z"),
    "Snapshot No.": rename_columns(FRAMES, "x y z step", "x,y,z,Snapshot No."),
    "tracks by time": sort_by_particle(rename_columns(FRAMES, "id step z y x", "track_id,t,z,y,x")),
    "tracks by frame": sort_by_particle(rename_columns(FRAMES, "id step x y z", "particle,frame,x,y,z")),
    "step comments": join_blocks(FRAMES, "# step {step}\n"),
    "time comments": join_blocks(FRAMES, "\n# t = {step}.5\n# x y z\n"),
    "counts": join_blocks(FRAMES, "{count}\n"),
}


@pytest.mark.parametrize("text", MULTI_FRAME_TABLES.values(), ids=MULTI_FRAME_TABLES)
def test_frames_are_not_merged(kohort, text):
    assert_counts_and_centroids(kohort.run(write_file(kohort.directory, text)), FRAMES)


def test_time_column_divides_frames_that_start_with_one_particle(kohort):
    frames = [FRAMES[0][:1], *FRAMES[1:]]
    assert_counts_and_centroids(
        kohort.run(write_file(kohort.directory, rename_columns(frames, "step x y z", "time,x,y,z"))), frames
    )


@pytest.mark.mpi
@pytest.mark.parametrize("form", ["comments", "tracks"])
def test_large_table_result_is_independent_of_ranks_and_compression(kohort, form):
    frames = [frame[:count] for frame, count in zip(generate_frames(atom_count=9000), (9000, 7000, 8000), strict=True)]
    text = join_blocks(frames, "# step {step}\n") if form == "comments" else None
    path = write_file(kohort.directory, text or sort_by_particle(format_table(frames, "id step x y z")))
    expected = kohort.run(path, "--threads=1")
    assert expected.steps.tolist() == [0, 10, 20]
    assert_counts_and_centroids(expected, frames)
    assert kohort.run(path, "--threads=2", ranks=3).get_bytes() == expected.get_bytes()
    assert (
        kohort.run(write_file(kohort.directory, gzip.compress(path.read_bytes(), 1))).get_bytes()
        == expected.get_bytes()
    )


def test_error_in_a_table_sorted_by_particle_names_its_original_line(kohort):
    lines = MULTI_FRAME_TABLES["tracks by frame"].splitlines(keepends=True)
    lines[99] = lines[99].rsplit(",", 1)[0] + ",bad\n"
    assert "line 100: expected a finite number for `z`" in kohort.run_expecting_failure(
        "run", write_file(kohort.directory, "".join(lines))
    )


HALF_STEPS = [replace(frame, step=frame.step + 0.5) for frame in FRAMES]
AMBIGUOUS_TABLES = {
    "time first": ("".join(frame.format_rows("step x y z") for frame in HALF_STEPS), "first column could be x"),
    "id and two coordinates": (FIRST_FRAMES[0].format_rows("id x y"), "first column could be x"),
    "frame, id and type": (
        "".join(frame.format_rows("step id type x y z") for frame in FRAMES),
        "first column could be x",
    ),
    "other names": ("lat lon alt\n" + FIRST_FRAMES[0].format_rows("x y z"), "no columns x and y"),
    "other names in a comment": (
        "# time energy pressure\n" + FIRST_FRAMES[0].format_rows("x y z"),
        "no columns x and y",
    ),
    "a frame in each row": ((" ".join(["1.5"] * 30) + "\n") * 5, "30 unnamed columns"),
    "two points in a row": (rename_columns(FIRST_FRAMES, "x y z vx vy vz", "x,y,z,x,y,z"), "2 columns are named `x`"),
    "mixed units": (f"x [mm],y [mm],z [m]\n{POINTS}", "different units"),
    "z with another name": (f"x,y,z_top\n{POINTS}", "`z_top` could be the third coordinate"),
    "unknown frame column": (rename_columns(FRAMES, "step x y z", "Bild,x,y,z"), "`Bild` divides the rows into 3"),
    "ids repeat": (format_table(FRAMES, "id x y z"), "line 66: the id `1` occurs a second time"),
    "blank lines": (join_blocks(FRAMES, "\n\n"), "3 blocks that could be frames"),
    "repeated header": (join_blocks(FRAMES, "# x y z\n"), "3 blocks that could be frames"),
    "summary row": (
        format_table(FIRST_FRAMES, "id x y z") + "Total,1.5,2.5,3.5\n",
        "line 66: `Total,1.5,2.5,3.5` is a summary row",
    ),
    "count too small": ("60\n" + FIRST_FRAMES[0].format_rows("x y z"), "line 62: there are more rows than the 60"),
    "unknown header": (f"a: 1\nb: 2\nc: 3\nd: 4\n{POINTS}", "header of an unknown format"),
    "integers under 0,1,2": ("0,1,2\n3,4,5\n6,7,9\n", "could be a point or a header"),
    "XYZ with id and type": ("64\nframe\n" + FIRST_FRAMES[0].format_rows("id type x y z"), "column 2 could be x"),
    "XYZ with element and id": ("64\nframe\n" + FIRST_FRAMES[0].format_rows("element id x y z"), "column 2 could be x"),
    "i-PI forces": (
        "64\n# Step: 0 forces{atomic_unit}\n" + FIRST_FRAMES[0].format_rows("element x y z"),
        "holds forces",
    ),
}


@pytest.mark.parametrize(("text", "message"), AMBIGUOUS_TABLES.values(), ids=AMBIGUOUS_TABLES)
def test_ambiguous_table_is_rejected_with_its_cause(kohort, text, message):
    assert message in kohort.run_expecting_failure("run", write_file(kohort.directory, text))


def test_grid_scan_with_constant_x_is_not_taken_for_a_time_series(kohort):
    x, y = (axis.ravel() for axis in np.meshgrid(0.5 + np.arange(8) / 4, np.arange(8) / 4, indexing="ij"))
    frames = [replace(FIRST_FRAMES[0], positions=np.c_[x, y, FIRST_FRAMES[0].positions[:, 2]])]
    assert_counts_and_centroids(kohort.run(write_file(kohort.directory, frames[0].format_rows("x y z vx"))), frames)


FOREIGN_FORMAT_NAMES = {
    "XDATCAR": "XDATCAR",
    "amber.rst7": "AMBER restart",
    "amber_velocities.nc": "NetCDF",
    "ascii.pcd": "PCD",
    "ase.traj": "ASE trajectory",
    "binary.bin": "LAMMPS binary dump",
    "data_ase_full.lmp": "LAMMPS data",
    "data_atomic.lmp": "LAMMPS data",
    "models.pdb": "PDB",
    "points_3perline.vtk": "VTK",
    "scan_rgb.ptx": "PTX",
    "tinker_box.arc": "Tinker",
}


@pytest.mark.parametrize(("file_name", "format_name"), FOREIGN_FORMAT_NAMES.items())
def test_foreign_format_is_named_by_its_content(kohort, file_name, format_name):
    path = write_file(kohort.directory, (DATA_DIRECTORY / "foreign" / file_name).read_bytes())
    assert format_name in kohort.run_expecting_failure("run", path)
    assert format_name in kohort.run_expecting_failure("surface", path)


@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        (lzma.compress(POINTS.encode()), "xz -d"),
        ("title\n" + ("  12.345" * 10 + "\n") * 3, "AMBER text trajectory"),
        (f"OFF\n64 0 0\n{FIRST_FRAMES[0].format_rows('x y z')}", "OFF"),
        (f"ply\nformat ascii 1.0\nend_header\n{FIRST_FRAMES[0].format_rows('x y z')}", "PLY"),
        ((DATA_DIRECTORY / "water.tpr").read_bytes(), "TPR"),
    ],
    ids=["xz", "mdcrd", "off", "ply", "tpr"],
)
def test_other_foreign_formats_are_named(kohort, content, format_name):
    assert format_name in kohort.run_expecting_failure("run", write_file(kohort.directory, content))
