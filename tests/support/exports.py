"""A small result that covers the edge cases of exports, and the checks of an export of it."""

import h5py
import numpy as np

from support.systems import Frame, write_h5md

# The edges are neither axis-aligned nor orthogonal.
EDGES = np.array([[20.0, 2.0, 1.0], [3.0, 18.0, -1.0], [2.0, 4.0, 30.0]])
ATOM_COUNT = 3000
FRAME_COUNT = 3


def run_tilted_slabs(kohort):
    """Maps two slabs, partly outside a tilted periodic cell. The published method loses neurons between them."""
    rng = np.random.default_rng(5)
    fractions = rng.random((ATOM_COUNT, 3)) * [1, 1, 0.15] + np.outer(np.arange(ATOM_COUNT) % 2, [0.3, -1, 0.6])
    velocity = rng.normal(size=(ATOM_COUNT, 3)) * (1 + 2 * fractions[:, :1]) + [3, 0, 0]
    frames = [Frame(fractions @ EDGES + 0.02 * frame * velocity, velocity, EDGES) for frame in range(FRAME_COUNT)]
    path = write_h5md(kohort.directory / "tilted.h5md", frames)
    settings = ["train.init=random", "train.radius=3", "track.settle=false", "track.revive=false"]
    result = kohort.run(
        path, "--units=metal", "--masses=all=40", "--grid=4x4x5", *(f"--set={setting}" for setting in settings)
    )
    assert (result["count"] == 0).any(axis=1).all()
    return result


def export_result(kohort, result, name, *options):
    kohort("export", result.path, name, *options)
    return kohort.directory / name


def read_atoms(path, frame):
    """Returns the positions and velocities of one frame of an H5MD trajectory."""
    with h5py.File(path) as file:
        group = next(iter(file["particles"].values()))
        return group["position/value"][frame].astype(float), group["velocity/value"][frame]


def compute_minimum_image_lengths(displacements, edges):
    """Returns the length of each displacement's minimum image."""
    shifts = np.stack(np.meshgrid(*[[-1, 0, 1]] * 3), axis=-1).reshape(-1, 3)
    displacements = displacements - np.round(displacements @ np.linalg.inv(edges)) @ edges
    return np.min([np.linalg.norm(displacements + shift @ edges, axis=-1) for shift in shifts], axis=0)


def check_links(result, frame, pairs):
    """Exported links are unique and short, they join neurons that are alive, and none spans the gap or the cell."""
    assert len(pairs) > 20
    assert len(np.unique(np.sort(pairs), axis=0)) == len(pairs)
    assert (result["count"][frame][pairs] > 0).all()
    displacements = np.diff(result["position"][frame][pairs], axis=1)[:, 0]
    assert np.linalg.norm(displacements, axis=1).max() < 4 * np.nanmax(result["spread"][frame])
    assert (np.abs(displacements @ np.linalg.inv(EDGES)) <= [0.5, 0.5, 0.4]).all()
