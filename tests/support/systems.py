"""Seeded particle systems and an H5MD writer, for the benchmarks and the tests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[np.floating[Any]]

# The side of the cubic cell.
SIDE = 100.0
CLUSTER_COUNT = 24


@dataclass
class Frame:
    """The atoms of one frame. `edges` is the cell: either its side lengths or the matrix of its edge vectors."""

    position: Array
    velocity: Array | None = None
    edges: Array | None = None


def write_h5md(
    path: Path,
    frames: Iterable[Frame],
    periodic: Sequence[bool] | None = None,
    dtype: DTypeLike = np.float32,
    **storage: Any,
) -> Path:
    """Writes frames as LAMMPS and MDAnalysis do, one chunk per frame. `storage` overrides the dataset options."""
    with h5py.File(path, "w") as file:
        file.create_group("h5md").attrs["version"] = [1, 1]
        group = file.create_group("particles/all")
        box = group.create_group("box")
        for index, frame in enumerate(frames):
            dimension = frame.position.shape[1]
            periodic_axes = periodic or [frame.edges is not None] * dimension
            box.attrs["dimension"] = dimension
            boundaries = ["periodic" if is_periodic else "none" for is_periodic in periodic_axes]
            box.attrs["boundary"] = np.array(boundaries, dtype="S8")
            append_sample(group, "position", index, frame.position.astype(dtype, copy=False), storage)
            if frame.velocity is not None:
                append_sample(group, "velocity", index, frame.velocity.astype(dtype, copy=False), storage)
            if frame.edges is not None:
                append_sample(box, "edges", index, np.asarray(frame.edges, float), {})
    return path


def append_sample(group: h5py.Group, name: str, frame_index: int, value: NDArray[Any], storage: dict[str, Any]) -> None:
    """Appends one sample to the time-dependent element `name`, and creates the element if necessary."""
    for member, data, options in (
        ("value", value, storage),
        ("step", 10 * frame_index, {}),
        ("time", 0.5 * frame_index, {}),
    ):
        sample = np.asarray(data)
        dataset_path = f"{name}/{member}"
        if dataset_path not in group:
            layout = {"chunks": (1, *(max(size, 1) for size in sample.shape)), **options}
            max_shape = (None,) * (sample.ndim + 1)
            group.create_dataset(dataset_path, (0, *sample.shape), sample.dtype, maxshape=max_shape, **layout)
        dataset = group[dataset_path]
        dataset.resize(len(dataset) + 1, axis=0)
        dataset[-1] = sample


def sample_ball(rng: np.random.Generator, atom_count: int, radius: float) -> Array:
    """Returns `atom_count` points, uniformly distributed in a ball around the origin."""
    directions = rng.normal(size=(atom_count, 3))
    lengths = radius * rng.random((atom_count, 1)) ** (1 / 3)
    return np.asarray(directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True))


def _generate_initial_positions(shape: str, atom_count: int, rng: np.random.Generator) -> Array:
    """Returns positions in the cell, in random order. `shape` is `uniform`, `clustered` or `droplet`."""
    if shape == "uniform":
        return SIDE * rng.random((atom_count, 3))
    if shape == "droplet":
        return SIDE / 2 + sample_ball(rng, atom_count, SIDE / 8)
    centres = SIDE * rng.random((CLUSTER_COUNT, 3))
    widths = rng.uniform(1.5, 6, (CLUSTER_COUNT, 1))
    cluster_indices = rng.integers(CLUSTER_COUNT, size=atom_count)
    return np.asarray(centres[cluster_indices] + widths[cluster_indices] * rng.normal(size=(atom_count, 3)))


def generate_fluid(shape: str, atom_count: int, frame_count: int, seed: int = 0) -> Iterator[Frame]:
    """Yields frames of a random walk in a periodic cube, with thermal velocities."""
    rng = np.random.default_rng(seed)
    position = _generate_initial_positions(shape, atom_count, rng).astype(np.float32)
    for _ in range(frame_count):
        velocity = rng.standard_normal((atom_count, 3), np.float32)
        position = (position + np.float32(0.1) * velocity) % np.float32(SIDE)
        yield Frame(position, velocity, np.full(3, SIDE))


def generate_burst(atom_count: int, frame_count: int, seed: int = 0, frame_interval: float = 0.15) -> Iterator[Frame]:
    """Yields frames of a cube of atoms that expands ballistically, with no cell. `frame_interval` is a time."""
    rng = np.random.default_rng(seed)
    position = rng.uniform(-5, 5, (atom_count, 3))
    velocity = rng.normal(size=(atom_count, 3))
    velocity += 0.2 * position
    for frame_index in range(frame_count):
        yield Frame(position + frame_index * frame_interval * velocity, velocity)


def generate_two_boxes(atom_count: int, frame_count: int, seed: int = 0) -> Iterator[Frame]:
    """Yields frames of two separate boxes of gas with reflecting walls, one at half the density of the other."""
    rng = np.random.default_rng(seed)
    local_position = rng.uniform(0, 10, (atom_count, 3))
    velocity = rng.normal(size=(atom_count, 3))
    box_origin = np.outer(np.arange(atom_count) % 3 == 0, [0.0, 0.0, 16.0])
    for frame_index in range(frame_count):
        folded = (local_position + 0.2 * frame_index * velocity) % 20
        yield Frame(box_origin + np.minimum(folded, 20 - folded), np.where(folded < 10, velocity, -velocity))
