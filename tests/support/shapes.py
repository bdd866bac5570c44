"""Point clouds on known surfaces, and a PLY writer."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Values = NDArray[np.float64]
# An implicit surface: zero on the surface, and negative inside it.
Field = Callable[[Points], Values]

FINITE_DIFFERENCE_STEP = 1e-6
# Candidates are drawn in batches from a cube around the origin that contains every surface below.
SAMPLING_HALF_SIDE = 3
CANDIDATE_BATCH_SIZE = 100_000
# Candidates in a shell this thin are almost uniform by area, and converge in a few Newton steps.
MAX_CANDIDATE_DISTANCE = 0.1
NEWTON_ITERATIONS = 4


def evaluate_sphere(points: Points) -> Values:
    return np.asarray(np.linalg.norm(points, axis=1) - 1)


def evaluate_torus(points: Points) -> Values:
    x, y, z = points.T
    return np.asarray(np.hypot(np.hypot(x, y) - 2, z) - 0.8)


def evaluate_cage(points: Points) -> Values:
    """The rounded edges of a cube: genus 5."""
    return np.asarray((points**4 - 5 * points**2).sum(axis=1) + 11.8)


def evaluate_chain(points: Points) -> Values:
    """Two linked rings and a ball."""
    rings = [
        evaluate_torus(2 * (points + [0.5, 0, 0])) + 0.3,
        evaluate_torus(2 * (points - [0.5, 0, 0])[:, [0, 2, 1]]) + 0.3,
    ]
    return np.asarray(np.min([*rings, evaluate_sphere(3 * (points - [1.8, 1.8, 0]))], axis=0) / 2)


def _compute_newton_step(field: Field, points: Points) -> Points:
    """Returns the Newton step from each point toward the surface."""
    differences = [field(points + offset) - field(points - offset) for offset in FINITE_DIFFERENCE_STEP * np.eye(3)]
    gradient = np.stack(differences, axis=1) / (2 * FINITE_DIFFERENCE_STEP)
    return np.asarray(-(field(points) / (gradient**2).sum(axis=1))[:, None] * gradient)


def estimate_distance(field: Field, points: Points) -> Values:
    """Estimates the distance of each point from the surface, to first order."""
    return np.asarray(np.linalg.norm(_compute_newton_step(field, points), axis=1))


def sample_surface(field: Field, point_count: int, seed: int = 0) -> Points:
    """Returns `point_count` random points on the surface, approximately uniform by area."""
    rng = np.random.default_rng(seed)
    points = np.empty((0, 3))
    while len(points) < point_count:
        candidates = rng.uniform(-SAMPLING_HALF_SIDE, SAMPLING_HALF_SIDE, (CANDIDATE_BATCH_SIZE, 3))
        points = np.concatenate([points, candidates[estimate_distance(field, candidates) < MAX_CANDIDATE_DISTANCE]])
    points = points[:point_count]
    for _ in range(NEWTON_ITERATIONS):
        points += _compute_newton_step(field, points)
    return points


def sample_cube(point_count: int, seed: int = 0) -> Points:
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (point_count, 3))
    points[np.arange(point_count), rng.integers(3, size=point_count)] = rng.choice([-1, 1], point_count)
    return points


def compute_diagonal(points: Points) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def add_noise(points: Points, fraction: float, seed: int = 0) -> Points:
    """Adds Gaussian noise, with a standard deviation of `fraction` times the bounding box's diagonal."""
    return points + np.random.default_rng(seed).normal(0, fraction * compute_diagonal(points), points.shape)


def add_outliers(points: Points, fraction: float, seed: int = 0) -> Points:
    """Appends `fraction * len(points)` outliers, uniform in the bounding box extended by a fifth on each side."""
    min_corner = points.min(axis=0)
    max_corner = points.max(axis=0)
    margin = (max_corner - min_corner) / 5
    outlier_count = int(fraction * len(points))
    outliers = np.random.default_rng(seed).uniform(min_corner - margin, max_corner + margin, (outlier_count, 3))
    return np.concatenate([points, outliers])


def thin_lower_half(points: Points, seed: int = 0) -> Points:
    """Thins the points below the median x to a tenth of their density."""
    is_sampled = np.random.default_rng(seed).random(len(points)) < 0.1
    return np.asarray(points[is_sampled | (points[:, 0] > np.median(points[:, 0]))])


def write_ply(path: Path, blocks: Iterable[Points], point_count: int, property_type: str = "float") -> Path:
    with path.open("wb") as file:
        properties = "".join(f"property {property_type} {axis}\n" for axis in "xyz")
        file.write(
            f"ply\nformat binary_little_endian 1.0\nelement vertex {point_count}\n{properties}end_header\n".encode()
        )
        for block in blocks:
            file.write(block.astype({"float": "<f4", "double": "<f8"}[property_type]).tobytes())
    return path
