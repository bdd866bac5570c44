"""Compares the neurons' temperature field with that of as many fixed bins, where the true field is known."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from harness import ROOT, print_header, print_row, run_kohort
from support.systems import SIDE, Array, Frame, write_h5md

FRAME_COUNT = 12
MEASURED_FRAMES = (0, 5, 8, 11)
# The peak is the mean over this number of the hottest atoms.
PEAK_ATOM_COUNT = 50

PICTURE_PATH = ROOT / "docs/images/atoms-bins-neurons.png"
PICTURE_SCENE = "blast"
PICTURE_PIXELS = 600
# The picture shows the atoms within this distance of its plane.
SLICE_HALF_WIDTH = 1.5
BLAST_CENTRE = np.array([47.0, 54.0, 51.0])

Indices = NDArray[np.intp]
# Maps positions and a frame index to the true temperature and flow.
Scene = Callable[[Array, int], tuple[Array, Array]]


def compute_fraction_behind(distances: Array, width: float) -> Array:
    """Returns a smooth step from 1 at negative `distances` to 0 at positive ones."""
    return np.asarray(0.5 - 0.5 * np.tanh(distances / width))


def evaluate_hot_spot(positions: Array, frame_index: int) -> tuple[Array, Array]:
    offsets = positions - np.array([61 - 1.5 * frame_index, 43 + frame_index, 57])
    return 1 + 15 * np.exp(-(offsets**2).sum(1) / 24), np.zeros_like(positions)


def evaluate_hot_ring(positions: Array, frame_index: int) -> tuple[Array, Array]:
    offsets = positions - np.array([52, 49, 41 + 1.2 * frame_index])
    squared_distances = (np.hypot(offsets[:, 0], offsets[:, 1]) - 21) ** 2 + offsets[:, 2] ** 2
    return 1 + 7 * np.exp(-squared_distances / 12), np.zeros_like(positions)


def evaluate_blast(positions: Array, frame_index: int) -> tuple[Array, Array]:
    offsets = positions - BLAST_CENTRE
    radius = 12.0 + frame_index
    inside = compute_fraction_behind(np.linalg.norm(offsets, axis=1) - radius, 1.2)
    return 1 + 5 * inside, 4 * inside[:, None] * offsets / radius


def evaluate_shock(positions: Array, frame_index: int) -> tuple[Array, Array]:
    normal = np.array([0.36, 0.8, -0.48])
    behind = compute_fraction_behind(positions @ normal - 20 - 2.5 * frame_index, 1.2)
    return 1 + 4 * behind, 2.5 * behind[:, None] * normal


SCENES: dict[str, Scene] = {
    "hot spot": evaluate_hot_spot,
    "hot ring": evaluate_hot_ring,
    "blast": evaluate_blast,
    "shock": evaluate_shock,
}


class PiecewiseField(NamedTuple):
    """A temperature for each point that is nearest to one of `sites`."""

    sites: Array
    temperatures: Array

    def find_cells(self, points: Array) -> Indices:
        return np.asarray(cKDTree(self.sites).query(points)[1])

    def evaluate(self, points: Array) -> Array:
        return self.temperatures[self.find_cells(points)]


def compute_binned_field(frame: Frame, bins_per_axis: int) -> PiecewiseField:
    """Computes the temperature in equal cubic bins, each with its mean flow removed."""
    assert frame.velocity is not None
    shape = (bins_per_axis,) * 3
    bin_width = SIDE / bins_per_axis
    bins = np.ravel_multi_index(tuple((frame.position // bin_width).astype(int).T), shape, mode="clip")
    counts = np.bincount(bins)
    flows = np.column_stack([np.bincount(bins, component) / counts for component in frame.velocity.T])
    energies = np.bincount(bins, ((frame.velocity - flows[bins]) ** 2).sum(1))
    centres = bin_width * (np.indices(shape).reshape(3, -1).T + 0.5)
    return PiecewiseField(centres, energies / (3 * counts - 3))


def read_neuron_field(result_path: Path, frame_index: int) -> PiecewiseField:
    with h5py.File(result_path) as file:
        group = file["particles/trajectory"]
        return PiecewiseField(group["site/value"][frame_index], np.nan_to_num(group["temperature/value"][frame_index]))


def generate_frames(scene: Scene, positions: Array, rng: np.random.Generator) -> list[Frame]:
    frames = []
    for frame_index in range(FRAME_COUNT):
        temperatures, flows = scene(positions, frame_index)
        velocities = flows + np.sqrt(temperatures)[:, None] * rng.standard_normal(positions.shape)
        frames.append(Frame(positions, velocities.astype(np.float32)))
    return frames


def save_picture(frame: Frame, bins: PiecewiseField, neurons: PiecewiseField, gain: float) -> None:
    """Saves a slice through the blast: the atoms, the bins and the neurons."""
    assert frame.velocity is not None
    figure = Figure(figsize=(12, 4.1), layout="constrained")
    atom_axes, bin_axes, neuron_axes = figure.subplots(1, 3)
    temperatures, flows = SCENES[PICTURE_SCENE](frame.position, FRAME_COUNT - 1)
    limits = (0.0, 1.2 * float(temperatures.max()))
    in_slice = np.abs(frame.position[:, 2] - BLAST_CENTRE[2]) < SLICE_HALF_WIDTH
    energies = ((frame.velocity - flows)[in_slice] ** 2).mean(1)
    points = atom_axes.scatter(*frame.position[in_slice, :2].T, c=energies, s=4, linewidths=0, cmap="inferno")
    points.set_clim(*limits)
    atom_axes.set_title(f"{len(frame.position):,} atoms")

    coordinates = np.linspace(0, SIDE, PICTURE_PIXELS)
    pixels = np.stack(np.meshgrid(coordinates, coordinates, BLAST_CENTRE[2:]), -1).reshape(-1, 3)
    titles = (f"{len(bins.sites):,} fixed bins", f"{len(neurons.sites):,} neurons: {gain:.1f} times less error")
    for axes, field, title in zip((bin_axes, neuron_axes), (bins, neurons), titles, strict=True):
        cells = field.find_cells(pixels).reshape(PICTURE_PIXELS, PICTURE_PIXELS)
        is_face = (np.diff(cells, axis=0, prepend=cells[:1]) != 0) | (np.diff(cells, axis=1, prepend=cells[:, :1]) != 0)
        extent = (0, SIDE, 0, SIDE)
        axes.imshow(field.temperatures[cells], origin="lower", extent=extent, cmap="inferno").set_clim(*limits)
        axes.imshow(is_face, origin="lower", extent=extent, cmap="gray", alpha=0.3 * is_face)
        axes.set_title(title)
    for axes in (atom_axes, bin_axes, neuron_axes):
        axes.set(xlim=(0, SIDE), ylim=(0, SIDE), xticks=[], yticks=[], aspect="equal", facecolor="black")
    figure.colorbar(points, ax=neuron_axes, label="temperature", extend="max", shrink=0.9)
    figure.savefig(PICTURE_PATH, dpi=100)


def measure_scene(name: str, options: argparse.Namespace, directory: Path) -> None:
    """Prints the row of the scene called `name`."""
    rng = np.random.default_rng(options.seed)
    positions = rng.uniform(0, SIDE, (options.atoms, 3)).astype(np.float32)
    frames = generate_frames(SCENES[name], positions, rng)
    result_path = directory / "result.h5md"
    arguments = [write_h5md(directory / "atoms.h5md", frames), "-o", result_path, "--units=lj"]
    arguments.append(f"--neurons={options.bins_per_axis**3}")
    even_summary = run_kohort("run", *arguments, "--set=track.refine=false")
    summary = run_kohort("run", *arguments)

    gains = []
    peaks = []
    for frame_index in MEASURED_FRAMES:
        expected = SCENES[name](positions, frame_index)[0]
        bins = compute_binned_field(frames[frame_index], options.bins_per_axis)
        neurons = read_neuron_field(result_path, frame_index)
        binned, mapped = (field.evaluate(positions) for field in (bins, neurons))
        hottest = np.argsort(expected)[-PEAK_ATOM_COUNT:]
        gains.append(float(np.linalg.norm(binned - expected) / np.linalg.norm(mapped - expected)))
        peaks.append([values[hottest].mean() / expected[hottest].mean() for values in (binned, mapped)])
    if options.picture and name == PICTURE_SCENE:
        save_picture(frames[-1], bins, neurons, gains[-1])

    peak_cells = [f"{peak:.0%}" for peak in np.mean(peaks, 0)]
    error_ratio = summary["mean_error"] / even_summary["mean_error"]
    relocated_fraction = summary["relocations"] / summary["neurons"] / (FRAME_COUNT - 1)
    print_row([name, f"{np.mean(gains):.2f}", *peak_cells, f"{error_ratio:.2f}", f"{relocated_fraction:.0%}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the seed of the generated trajectories")
    parser.add_argument("--atoms", type=int, default=10**6, help="the number of atoms")
    parser.add_argument("--bins-per-axis", type=int, default=10, help="the cube root of the number of neurons")
    parser.add_argument("--picture", action="store_true", help=f"also save {PICTURE_PATH.relative_to(ROOT)}")
    options = parser.parse_args()

    print_header(["scene", "gain", "peak, bins", "peak, neurons", "`error`", "relocated"])
    with tempfile.TemporaryDirectory() as directory:
        for name in SCENES:
            measure_scene(name, options, Path(directory))


if __name__ == "__main__":
    main()
