"""The input and output files of `kohort surface`, and its errors for invalid ones."""

import json

import laspy
import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from support import shapes
from support.meshes import Mesh
from support.program import DATA_DIRECTORY

# Rounded to three decimals, which every format represents exactly.
POINTS = shapes.sample_surface(shapes.evaluate_sphere, 3000).round(3)
SURVEY_OFFSET = np.array([512_000, 5_403_000, 300])
WEIGHTS = np.where(POINTS[:, 2] > 0, 40, 10)


def format_rows(points, row_format="{} {} {}"):
    return "".join(row_format.format(*point) + "\n" for point in points.tolist())


def write_ply(path, points=POINTS, names="x,y,z,detail", **options):
    vertex = PlyElement.describe(np.rec.fromarrays([*points.T, WEIGHTS], names=names, formats="f8,f8,f8,u1"), "vertex")
    camera = PlyElement.describe(np.zeros(2, [("x", "f4")]), "camera")
    face = PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)]), "face")
    PlyData([camera, vertex, face], **options).write(path)


def write_las(path, points=POINTS):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales = [0.001] * 3
    header.offsets = points.mean(axis=0).round()
    data = laspy.LasData(header)
    data.x, data.y, data.z = points.T
    data.intensity = WEIGHTS
    data.write(path)


def write_windows_ply(path):
    write_ply(path, text=True)
    text = path.read_bytes().replace(b"double", b"float").replace(b"end_header\n", b"end_header\n\n")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))


def write_latin1_comment(path):
    write_ply(path, comments=["cafe"])
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1"), 1))


WRITERS = {
    "little.ply": lambda path: write_ply(path, byte_order="<"),
    "BIG.PLY": lambda path: write_ply(path, names="X,Y,Z,Detail", byte_order=">"),
    "text.ply": lambda path: write_ply(path, text=True),
    "windows.ply": write_windows_ply,
    "points.las": write_las,
    "points.laz": write_las,
    "points.obj": lambda path: path.write_text(
        "# scan\n\n" + format_rows(POINTS, "v {} {} {} 1 1 1\r\nvn 0 0 1") + "f 1 2 3"
    ),
    "points.off": lambda path: path.write_text(f"OFF\n# scan\n{len(POINTS)} 1 0\n\n{format_rows(POINTS)}3 0 1 2\n"),
    "mac.obj": lambda path: path.write_text(("# scan\n" + format_rows(POINTS, "v {} {} {}")).replace("\n", "\r")),
    "mac.off": lambda path: path.write_text(f"OFF\n{len(POINTS)} 0 0\n{format_rows(POINTS)}".replace("\n", "\r")),
    "joined.off": lambda path: path.write_text(f"COFF{len(POINTS)} 0 0\n" + format_rows(POINTS, "{}\t{} {} 9 9 9 9")),
    "points.csv": lambda path: path.write_text("x,y,z,detail\n" + format_rows(np.c_[POINTS, WEIGHTS], "{},{},{},{}")),
    "latin1.ply": write_latin1_comment,
    "scans.pts": lambda path: path.write_text(f"1000\n{format_rows(POINTS[:1000])}2000\n{format_rows(POINTS[1000:])}"),
    "points.xyz": lambda path: path.write_text(format_rows(POINTS)),
}


def write_sample(kohort, name):
    WRITERS[name](kohort.directory / name)
    return kohort.directory / name


def assert_sphere(mesh, centre=0):
    assert mesh.topology == {"pieces": 1, "genus": 0, "rims": 0}
    assert shapes.estimate_distance(shapes.evaluate_sphere, mesh.vertices - centre).max() < 0.01


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_all_of_its_points(kohort, name):
    summary = json.loads(kohort("surface", write_sample(kohort, name), "-o", "mesh.ply", "--json").stdout)
    mesh = Mesh(kohort.directory / "mesh.ply")
    assert_sphere(mesh)
    assert (summary["points"], summary["rms_distance"]) == (
        len(POINTS),
        pytest.approx(mesh.compute_rms_distance(POINTS), rel=1e-3),
    )


@pytest.mark.parametrize(
    ("name", "column"), [("BIG.PLY", "detail"), ("points.laz", "intensity"), ("points.csv", "detail")]
)
def test_weight_column_sets_vertex_density(kohort, name, column):
    kohort("surface", write_sample(kohort, name), "-o", "mesh.ply", "--weight", column)
    z = Mesh(kohort.directory / "mesh.ply").vertices[:, 2]
    assert 3 < (z > 0.2).sum() / (z < -0.2).sum() < 5
    assert column in kohort.run_expecting_failure("surface", name, "--weight", "absent").lower()


@pytest.mark.parametrize("extension", ["ply", "obj", "off", "STL"])
@pytest.mark.parametrize("centre", [0, SURVEY_OFFSET], ids=["near", "far"])
def test_every_format_holds_the_mesh_near_the_origin_and_far_from_it(kohort, extension, centre):
    write_las(kohort.directory / "points.laz", POINTS + centre)
    summary = json.loads(kohort("surface", "points.laz", "-o", f"mesh.{extension}", "--json").stdout)
    mesh = Mesh(kohort.directory / f"mesh.{extension}")
    assert_sphere(mesh, centre)
    assert mesh.compute_rms_distance(POINTS + centre) == pytest.approx(summary["rms_distance"], rel=1e-3)
    assert summary["rms_distance"] < 1e-3


@pytest.mark.parametrize("name", ["points.csv", "points.obj"])
def test_text_keeps_the_digits_of_survey_coordinates(kohort, name):
    (kohort.directory / name).write_text(
        format_rows(POINTS + SURVEY_OFFSET, "{},{},{}" if name.endswith("csv") else "v {} {} {}")
    )
    kohort("surface", name)
    assert_sphere(Mesh(kohort.directory / "points.mesh.ply"), SURVEY_OFFSET)


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**200])
def test_unit_of_length_does_not_matter(kohort, scale):
    for name, points in {"plain": POINTS, "scaled": scale * POINTS}.items():
        write_ply(kohort.directory / f"{name}.ply", points)
        kohort("surface", f"{name}.ply")
    unscaled, scaled = (
        PlyData.read(kohort.directory / f"{name}.mesh.ply")["vertex"]["x"] for name in ["plain", "scaled"]
    )
    assert scaled / scale == pytest.approx(unscaled, abs=1e-6)


def test_several_files_form_one_cloud_without_invalid_points(kohort):
    shapes.write_ply(kohort.directory / "a.ply", [POINTS[:1000], np.array([[np.nan, 0, 0], [0, 1e30, 0]])], 1002)
    (kohort.directory / "b.obj").write_text(format_rows(POINTS[1000:2000], "v {} {} {}") + "v inf 0 0\n")
    write_ply(kohort.directory / "c.ply", np.r_[POINTS[1:], [[np.nan] * 3]], text=True)
    assert "4 points were left out" in kohort("surface", "a.ply", "b.obj", "c.ply").stderr
    assert_sphere(Mesh(kohort.directory / "a.mesh.ply"))


def test_frame_option_selects_trajectory_frame(kohort):
    def compute_graph(frame):
        options = ["--method", "gng", "--graph", "--vertices", 20, "--frame", frame, "--force"]
        kohort("surface", DATA_DIRECTORY / "arxe_npt.h5md", "-o", "graph.obj", *options)
        return (kohort.directory / "graph.obj").read_text()

    frame_count = kohort.read_info(DATA_DIRECTORY / "arxe_npt.h5md")["frames"]
    assert compute_graph(0) != compute_graph(-1) == compute_graph(frame_count - 1)
    assert f"no frame {frame_count}" in kohort.run_expecting_failure(
        "surface", DATA_DIRECTORY / "arxe_npt.h5md", "-o", "a.ply", "--frame", frame_count
    )


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (POINTS[:0], "at least four points"),
        (POINTS[:3], "at least four points"),
        (POINTS * np.nan, "finite coordinates, not 0"),
        (np.tile(POINTS[:3], (100, 1)), "four different points"),
        (POINTS[:, :1] * [1, 2, 4], "no surface was found"),
    ],
)
def test_points_on_no_surface_are_rejected(kohort, points, message):
    shapes.write_ply(kohort.directory / "points.ply", [points], len(points), "double")
    output = kohort.run_expecting_failure("surface", "points.ply")
    assert "points.ply" in output
    assert message in output
    assert [path.name for path in kohort.directory.iterdir()] == ["points.ply"]


@pytest.mark.parametrize("name", ["little.ply", "text.ply", "points.las", "points.laz", "points.off"])
def test_truncated_file_is_rejected(kohort, name):
    complete_bytes = write_sample(kohort, name).read_bytes()
    for length in [0, 30, len(complete_bytes) // 2]:
        (kohort.directory / name).write_bytes(complete_bytes[:length])
        assert name in kohort.run_expecting_failure("surface", name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", "v 1 2 3\nv 1 2,5 3\n", "line 2: `2,5` is not a coordinate"),
        ("a.off", "OFF\n99999999999 0 0\n1 2\n", "line 3: a coordinate is missing"),
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nend_header\n1\n", "no `y`"),
        ("a.stl", "solid a\n", "STL is written but not read"),
    ],
)
def test_parse_error_names_location_and_cause(kohort, name, text, message):
    (kohort.directory / name).write_text(text)
    assert message in kohort.run_expecting_failure("surface", name)


def test_invalid_saved_state_is_rejected(kohort):
    kohort(
        "surface",
        write_sample(kohort, "little.ply"),
        "-o",
        "a.ply",
        "--method",
        "gng",
        "--vertices",
        50,
        "--save",
        "state",
    )
    assert "grown by gng" in kohort.run_expecting_failure(
        "surface", "little.ply", "--from", "state", "--method", "gcs", status=2
    )
    state = (kohort.directory / "state").read_bytes()
    message_by_content = {
        state[:-9]: "damaged",
        state[:-9] + bytes([state[-9] ^ 1]) + state[-8:]: "damaged",
        state.replace(b"state 1", b"state 2", 1): "format 2",
        b"": "not a state",
    }
    for content, message in message_by_content.items():
        (kohort.directory / "state").write_bytes(content)
        assert message in kohort.run_expecting_failure("surface", "little.ply", "--from", "state")


def test_existing_files_are_not_overwritten_without_force(kohort):
    points = write_sample(kohort, "little.ply").read_bytes()
    (kohort.directory / "kept.ply").write_text("kept")
    assert "--force" in kohort.run_expecting_failure("surface", "little.ply", "-o", "kept.ply")
    assert "--force" in kohort.run_expecting_failure("surface", "little.ply", "--save", "kept.ply")
    assert "is the input" in kohort.run_expecting_failure("surface", "little.ply", "-o", "little.ply", "--force")
    assert [(kohort.directory / name).read_bytes() for name in ["kept.ply", "little.ply"]] == [b"kept", points]


@pytest.mark.parametrize(
    "options",
    ["-o a.vtk", "--vertices 3", "--lambda 5", "--graph", "--detail 1,2,3", "--error nan", "-o a.ply --save a.ply"],
)
def test_usage_error_is_reported_before_any_file_is_read(kohort, options):
    assert "absent" not in kohort.run_expecting_failure("surface", "absent.ply", *options.split(), status=2)


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_las_points_are_skipped(kohort, point_format):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales = [0.001] * 3
    data = laspy.LasData(header)
    data.x, data.y, data.z = np.r_[POINTS, POINTS + 5].T
    data.withheld = np.arange(2 * len(POINTS)) >= len(POINTS)
    data.write(kohort.directory / "a.las")
    kohort("surface", "a.las")
    assert_sphere(Mesh(kohort.directory / "a.mesh.ply"))


def test_non_finite_table_rows_are_skipped(kohort):
    (kohort.directory / "a.xyz").write_text("nan nan nan\n" + format_rows(POINTS) + "NaN 0 0\n")
    assert "2 points were left out" in kohort("surface", "a.xyz").stderr
    assert_sphere(Mesh(kohort.directory / "a.mesh.ply"))


def test_table_with_an_unknown_third_column_is_not_flattened(kohort):
    (kohort.directory / "a.csv").write_text("x,y,Höhe\n" + format_rows(POINTS, "{},{},{}"))
    assert "none of the columns x, y, Höhe is named z" in kohort.run_expecting_failure("surface", "a.csv")
