"""The row of `kohort surface`."""

import open3d
import pymeshlab

from harness import run_kohort
from speed.measurement import ALL_THREADS, Measurement, Parallelism, PeerTimes, Timings, require_values
from speed.report import format_count
from speed.timing import time_call, time_fastest_call, time_raw_read
from speed.workspace import Workspace
from support import shapes

POINT_COUNT = 400_000
VERTEX_COUNT = 25_000
CAGE_GENUS = 5
# At this octree depth Poisson reconstruction yields about VERTEX_COUNT vertices, so it needs no decimation.
POISSON_DEPTH = 6
NORMAL_NEIGHBOUR_COUNT = 10


def time_peer_stages(points: shapes.Points) -> list[PeerTimes]:
    """Times normal estimation and Poisson reconstruction. The peers get the points in memory, and write no file."""
    mesh_set = pymeshlab.MeshSet()
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))

    def estimate_normals() -> None:
        mesh_set.add_mesh(pymeshlab.Mesh(points))
        mesh_set.compute_normal_for_point_clouds(k=NORMAL_NEIGHBOUR_COUNT)
        cloud.normals = open3d.utility.Vector3dVector(mesh_set.current_mesh().vertex_normal_matrix())

    def reconstruct_surface() -> None:
        open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, POISSON_DEPTH, n_threads=1)

    return [
        {"MeshLab normals": time_fastest_call(estimate_normals)},
        {"Open3D Poisson": time_fastest_call(reconstruct_surface)},
    ]


def measure_surface(workspace: Workspace) -> Measurement:
    """Measures the entire process, on points of the cage."""
    points = shapes.sample_surface(shapes.evaluate_cage, POINT_COUNT, workspace.seed)
    points_path = shapes.write_ply(workspace.directory / "points.ply", [points], POINT_COUNT)

    def reconstruct_surface(parallelism: Parallelism) -> None:
        options = [
            f"--vertices={VERTEX_COUNT}",
            f"--threads={parallelism.thread_count}",
            f"--output={workspace.directory}/mesh.ply",
        ]
        summary = run_kohort("surface", points_path, *options)
        require_values(summary, points=POINT_COUNT, vertices=VERTEX_COUNT, genus=CAGE_GENUS)

    def run_trial(parallelism: Parallelism) -> float:
        return time_call(lambda: reconstruct_surface(parallelism))

    timings = Timings.measure(run_trial, [ALL_THREADS])
    peer_stages = time_peer_stages(points)
    description = f"PLY, {format_count(POINT_COUNT)} points of genus {CAGE_GENUS}"
    return Measurement(description, VERTEX_COUNT, timings, time_raw_read(points_path), peer_stages)
