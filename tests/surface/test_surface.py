"""`kohort surface` on shapes with known geometry and topology."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from plyfile import PlyData

from support import shapes
from support.meshes import Mesh
from support.program import TIMEOUT_SECONDS

pytestmark = pytest.mark.slow

METHODS = ["sgc", "gcs", "gng"]
SPHERE = shapes.sample_surface(shapes.evaluate_sphere, 40_000)
TORUS = shapes.sample_surface(shapes.evaluate_torus, 40_000)


@pytest.fixture
def reconstruct_surface(kohort):
    """A function that meshes points, and asserts that the summary reports the mesh's actual topology."""

    def reconstruct_surface(points, *options):
        path = shapes.write_ply(kohort.directory / "points.ply", [points], len(points), "double")
        process = kohort("surface", path, "-o", "mesh.ply", "--json", "--force", *options)
        mesh = Mesh(kohort.directory / "mesh.ply")
        mesh.summary = json.loads(process.stdout)
        mesh.stderr = process.stderr
        assert mesh.topology == {name: mesh.summary[name] for name in mesh.topology}
        return mesh

    return reconstruct_surface


def get_topology(mesh):
    return tuple(mesh.topology.values())


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (shapes.evaluate_sphere, (1, 0, 0)),
        (shapes.evaluate_torus, (1, 1, 0)),
        (shapes.evaluate_cage, (1, 5, 0)),
        (shapes.evaluate_chain, (3, 2, 0)),
    ],
)
def test_closed_shapes_get_their_topology_and_even_triangles(reconstruct_surface, field, expected):
    points = shapes.sample_surface(field, 25_000)
    mesh = reconstruct_surface(points, "--vertices", 3001)
    assert (get_topology(mesh), len(mesh.vertices), mesh.summary["crossing_triangles"]) == (expected, 3001, 0)
    assert mesh.compute_regular_fraction() > 0.97
    assert mesh.compute_triangle_quality() > 0.8
    centres = mesh.corners.mean(axis=1)
    assert shapes.estimate_distance(field, centres).max() < 0.002 * shapes.compute_diagonal(points)
    assert (field(centres + 0.05 * mesh.model.face_normals) > 0).all(), "triangles face outwards"


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (SPHERE[SPHERE[:, 2] > 0], (1, 0, 1)),
        (SPHERE[np.abs(SPHERE).max(axis=1) < 0.97], (1, 0, 6)),
        (TORUS[TORUS[:, 0] < 2.5], (1, 1, 1)),
        (TORUS[np.abs(TORUS[:, 0]) > 0.5], (2, 0, 4)),
    ],
)
def test_boundaries_stay_open_and_fit_points(reconstruct_surface, points, expected):
    mesh = reconstruct_surface(points, "--vertices", 2000)
    assert get_topology(mesh) == expected
    assert mesh.compute_rms_distance(points[:5000]) < 3e-4 * shapes.compute_diagonal(points)


def test_hole_is_filled_on_request(reconstruct_surface):
    points = SPHERE[SPHERE[:, 2] < 0.98]
    assert [reconstruct_surface(points, "--fill", width).topology["rims"] for width in (0.3, 0.5)] == [1, 0]


def test_terrain_on_a_grid_faces_up_and_keeps_its_corners(reconstruct_surface):
    x, y = np.mgrid[:120, :90].reshape(2, -1).astype(float)
    mesh = reconstruct_surface(np.c_[x, y, 5 * np.sin(x / 20)])
    assert get_topology(mesh) == (1, 0, 1)
    assert (mesh.model.face_normals[:, 2] > 0.9).all()
    assert mesh.model.area_faces @ mesh.model.face_normals[:, 2] == pytest.approx(119 * 89, rel=0.01)


def test_creases_are_sharp(reconstruct_surface):
    mesh = reconstruct_surface(shapes.sample_cube(40_000), "--vertices", 1500)
    sharp_edges = mesh.model.face_adjacency_edges[np.abs(np.degrees(mesh.model.face_adjacency_angles) - 90) < 10]
    assert np.linalg.norm(np.diff(mesh.vertices[sharp_edges], axis=1), axis=2).sum() == pytest.approx(12 * 2, rel=0.1)
    assert mesh.model.volume == pytest.approx(8, rel=1e-3)


def test_sides_of_a_thin_plate_are_not_taken_for_noise(reconstruct_surface):
    points = shapes.sample_cube(60_000)
    points = points[(np.abs(points[:, 2]) == 1) | (np.arange(len(points)) % 25 == 0)] * [1, 1, 0.04]
    mesh = reconstruct_surface(points)
    assert get_topology(mesh) == (1, 0, 0)
    assert mesh.model.volume == pytest.approx(8 * 0.04, rel=0.02)


def test_wire_is_reconstructed_and_outliers_are_not(reconstruct_surface):
    rng = np.random.default_rng(0)
    wire = np.c_[rng.normal(0, 1e-4, (400, 2)), rng.uniform(1, 1.6, 400)]
    mesh = reconstruct_surface(np.r_[SPHERE, wire, rng.normal(0, 0.005, (30, 3)) - [0, 0, 2]], "--vertices", 3000)
    assert (get_topology(mesh), len(mesh.vertices)) == ((1, 0, 0), 3000)
    assert mesh.vertices[:, 2].max() > 1.5
    assert mesh.vertices[:, 2].min() > -1.01


@pytest.mark.parametrize(
    ("field", "points", "genus"), [(shapes.evaluate_sphere, SPHERE, 0), (shapes.evaluate_torus, TORUS, 1)]
)
@pytest.mark.parametrize(
    ("degrade", "tolerance"),
    [
        (lambda points: shapes.add_noise(points, 0.003), 0.001),
        (lambda points: shapes.add_noise(points, 0.02), 0.007),
        (lambda points: shapes.add_noise(points, 0.04), 0.02),
        (lambda points: shapes.add_outliers(points, 0.1), 0.001),
        (shapes.thin_lower_half, 0.0006),
        (lambda points: points[:800], 0.002),
        (lambda points: np.repeat(points[:5000], 6, axis=0), 0.0006),
    ],
    ids=["0.3% noise", "2% noise", "4% noise", "outliers", "uneven", "sparse", "duplicates"],
)
def test_degraded_points_give_expected_surface(reconstruct_surface, field, points, genus, degrade, tolerance):
    mesh = reconstruct_surface(degrade(points), "--vertices", 2000)
    assert (get_topology(mesh), mesh.summary["crossing_triangles"]) == ((1, genus, 0), 0)
    assert np.sqrt(np.mean(shapes.estimate_distance(field, mesh.vertices) ** 2)) < tolerance * shapes.compute_diagonal(
        points
    )


@pytest.mark.parametrize(("method", "points", "genus"), [("sgc", TORUS, 1), ("gcs", SPHERE, 0), ("gng", TORUS, 1)])
def test_summary_matches_independent_measurements(reconstruct_surface, method, points, genus):
    points = points[:15_000]
    mesh = reconstruct_surface(points, "--method", method, "--vertices", 800)
    assert get_topology(mesh) == (1, genus, 0)
    assert mesh.summary["vertices"] == len(mesh.vertices) == pytest.approx(800, rel=0.01)
    assert mesh.summary["rms_distance"] == pytest.approx(mesh.compute_rms_distance(points), rel=1e-3)
    assert mesh.summary["rms"] == pytest.approx(
        1e4 * mesh.compute_rms_distance(points) / shapes.compute_diagonal(points), rel=1e-3
    )
    assert mesh.summary["valence_5_7"] == pytest.approx(mesh.compute_regular_fraction())
    assert mesh.summary["triangle_quality"] == pytest.approx(mesh.compute_triangle_quality(), rel=1e-4)
    assert mesh.summary["rms"] < 25


@pytest.mark.parametrize("method", METHODS)
def test_seed_gives_one_mesh_on_any_number_of_threads(reconstruct_surface, method):
    runs = [("--threads", 1), ("--threads", 3), ("--seed", 1)]
    single_thread_bytes, three_thread_bytes, other_seed_bytes = (
        reconstruct_surface(SPHERE, "--method", method, "--vertices", 1500, *run).corners.tobytes() for run in runs
    )
    assert single_thread_bytes == three_thread_bytes
    assert (single_thread_bytes == other_seed_bytes) == (method == "sgc")


@pytest.mark.parametrize("method", METHODS)
def test_growth_stops_at_an_error(reconstruct_surface, method):
    assert (
        0.002
        < reconstruct_surface(SPHERE, "--method", method, "--error", 0.004).compute_rms_distance(SPHERE[:3000])
        < 0.0042
    )
    assert "still above" in reconstruct_surface(SPHERE, "--method", method, "--error", 1e-5, "--vertices", 200).stderr


@pytest.mark.parametrize("method", METHODS)
def test_region_gets_more_detail(reconstruct_surface, method):
    mesh = reconstruct_surface(SPHERE, "--method", method, "--vertices", 1500, "--detail", "-2,-2,0,2,2,2")
    assert 2.5 < (mesh.vertices[:, 2] > 0.2).sum() / (mesh.vertices[:, 2] < -0.2).sum() < 5


@pytest.mark.parametrize("method", METHODS)
def test_saved_network_continues_with_more_points(reconstruct_surface, method):
    reconstruct_surface(SPHERE[SPHERE[:, 2] > -0.7], "--method", method, "--vertices", 500, "--save", "state")
    mesh = reconstruct_surface(SPHERE, "--from", "state", "--vertices", 2000)
    assert (mesh.summary["method"], get_topology(mesh)) == (method, (1, 0, 0))
    assert len(mesh.vertices) == pytest.approx(2000, rel=0.01)
    assert mesh.compute_rms_distance(SPHERE[:3000]) < 0.004


def test_continuation_starts_from_saved_mesh(reconstruct_surface):
    saved = reconstruct_surface(SPHERE, "--method", "gcs", "--vertices", 500, "--save", "state")
    continued = reconstruct_surface(SPHERE, "--from", "state", "--vertices", 500, "--seed", 5)
    assert np.abs(continued.vertices - saved.vertices).max() < 1e-3


@pytest.mark.parametrize("method", ["gcs", "gng"])
def test_signal_leaves_a_mesh_and_a_state(kohort, method):
    path = shapes.write_ply(kohort.directory / "points.ply", [SPHERE], len(SPHERE))
    kohort("surface", path, "-o", "first.ply", "--method", method, "--vertices", 300, "--save", "first")
    endless_command = kohort.build_command("surface", path, "--from", "first", "--vertices", 10**6, "--lambda", 10**5)

    def ignore_signal():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)

    # The signal is ignored until the program installs its handler, and repeated until it is handled.
    with subprocess.Popen(
        endless_command, cwd=kohort.directory, stderr=subprocess.PIPE, text=True, preexec_fn=ignore_signal
    ) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while process.poll() is None:
            process.send_signal(signal.SIGUSR1 if time.monotonic() < deadline else signal.SIGKILL)
            time.sleep(0.05)
        assert (process.returncode, "--from" in process.stderr.read()) == (75, True)
    assert get_topology(Mesh(kohort.directory / "points.mesh.ply")) == (1, 0, 0)
    kohort("surface", path, "-o", "last.ply", "--from", "points.mesh.ply.state", "--vertices", 1000)


def test_graph_shows_a_line_and_a_sheet_in_their_own_dimensions(kohort):
    rng = np.random.default_rng(0)
    points = np.r_[rng.random((20_000, 3)) * [1, 1, 0], rng.random((2000, 3)) * [2, 0, 0] + [1, 0.5, 0]]
    path = shapes.write_ply(kohort.directory / "points.ply", [points], len(points))
    kohort("surface", path, "-o", "graph.ply", "--method", "gng", "--graph", "--vertices", 400)
    graph = PlyData.read(kohort.directory / "graph.ply")
    degrees = np.bincount(np.r_[graph["edge"]["vertex1"], graph["edge"]["vertex2"]])
    x = graph["vertex"]["x"]
    assert (len(x), np.median(degrees[x > 1.1])) == (400, 2)
    assert 5 < degrees[x < 0.9].mean() < 6.5


def test_cloud_larger_than_the_sample_is_sampled_evenly_and_measured_in_full(reconstruct_surface):
    points = np.random.default_rng(0).normal(size=(2_600_000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    mesh = reconstruct_surface(
        np.r_[points[np.argsort(points[:, 2])], [[0, 0, 1001]], [[np.nan] * 3]], "--vertices", 500
    )
    assert (get_topology(mesh), mesh.summary["points"], mesh.summary["skipped_points"]) == ((1, 0, 0), 2_600_002, 1)
    assert mesh.summary["rms_distance"] == pytest.approx(1000 / np.sqrt(len(points)), rel=1e-3)
