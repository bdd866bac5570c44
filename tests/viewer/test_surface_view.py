"""`kohort view` on a mesh and its points."""

import numpy as np
import pytest

from support import shapes
from support.browser import Viewer, launch_chromium, serve_result
from support.pixels import compute_changed_fraction, find_coloured_pixels
from support.program import PROGRAM


@pytest.mark.browser
def test_mesh_is_shown_with_its_points(kohort):
    points = shapes.sample_surface(shapes.evaluate_torus, 3000) + np.array([512_000, 5_403_000, 300])
    shapes.write_ply(kohort.directory / "points.ply", [points], len(points), "double")
    kohort("surface", "points.ply", "-o", "mesh.obj")
    files = [kohort.directory / name for name in ["mesh.obj", "points.ply"]]
    with serve_result(PROGRAM, *files) as (url, _), launch_chromium() as browser, Viewer(browser, url) as viewer:
        assert viewer["summary"].text_content() == "3,000 points"
        mesh_and_point_pixels = viewer.capture_pixels()
        point_pixels = viewer.set_controls(surface=False).capture_pixels()
        assert find_coloured_pixels(point_pixels).mean() > 0.002
        assert compute_changed_fraction(mesh_and_point_pixels, point_pixels) > 0.05


def test_point_file_as_mesh_is_rejected(kohort):
    shapes.write_ply(kohort.directory / "points.ply", [np.eye(3)], 3)
    assert "name the mesh first" in kohort.run_expecting_failure("view", "points.ply")
