"""Measures the quality and memory of `kohort surface`. Each subcommand prints a Markdown table.

surfaces.py paper DRAGON.ply    Table 1 of Annuth and Bohn, row by row
surfaces.py scans SCAN.ply...   the default method on each scan, clean and corrupted
surfaces.py large [POINTS]      a million vertices from 10^8 points on a torus
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from plyfile import PlyData

from harness import Summary, print_header, print_row, run_kohort
from support import shapes

PAPER_VERTEX_COUNT = 30_000
SCAN_VERTEX_COUNT = 5000

# The large cloud is generated in blocks, so that it is never in memory.
POINTS_PER_BLOCK = 10**6
DEFAULT_LARGE_POINT_COUNT = 10**8
POINTS_PER_VERTEX = 100
TORUS_MAJOR_RADIUS = 2
TORUS_MINOR_RADIUS = 0.8


class MeshQuality(NamedTuple):
    """The fields are keys of the summary."""

    rms: float
    valence_5_7: float
    triangle_quality: float


class PaperRow(NamedTuple):
    """A value of `--method` with its options, and the figures that the paper reports for it."""

    options: str
    quality: MeshQuality
    cpu_seconds: float


class SurfaceRun(NamedTuple):
    """The summary of a run, and the resources that its process used."""

    summary: Summary
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int

    @property
    def quality(self) -> MeshQuality:
        return MeshQuality(*(self.summary[key] for key in MeshQuality._fields))


QUALITY_COLUMN_NAMES = ["RMS", "valence 5–7", "quality"]
TOPOLOGY_KEYS = ["pieces", "genus", "rims"]

PAPER_ROWS = [
    PaperRow("gcs", MeshQuality(3.83, 0.900, 0.785), 17.3),
    PaperRow("gng", MeshQuality(8.31, 0.679, 0.636), 6.6),
    PaperRow("gcs --smoothing 0", MeshQuality(5.48, 0.861, 0.610), 13.3),
    PaperRow("gcs --smoothing 5", MeshQuality(4.10, 0.905, 0.786), 40.3),
    PaperRow("gcs --smoothing 20", MeshQuality(4.08, 0.907, 0.790), 234.4),
    PaperRow("gng --lambda 200", MeshQuality(8.11, 0.802, 0.675), 12.3),
    PaperRow("gcs --lambda 200", MeshQuality(3.72, 0.906, 0.787), 35.3),
    PaperRow("gng --lambda 400", MeshQuality(8.13, 0.873, 0.705), 24.8),
    PaperRow("gcs --lambda 400", MeshQuality(3.59, 0.913, 0.789), 75.8),
    PaperRow("gng --lambda 2000", MeshQuality(7.84, 0.944, 0.750), 113.4),
    PaperRow("gcs --lambda 2000", MeshQuality(3.45, 0.924, 0.790), 415.2),
    PaperRow("gng --max-age 44", MeshQuality(7.97, 0.797, 0.685), 6.5),
    PaperRow("gng --max-age 176", MeshQuality(12.38, 0.318, 0.459), 6.4),
]

CORRUPTIONS: dict[str, Callable[[shapes.Points], shapes.Points]] = {
    "2% noise": lambda points: shapes.add_noise(points, 0.02),
    "4% noise": lambda points: shapes.add_noise(points, 0.04),
    "5% strays": lambda points: shapes.add_outliers(points, 0.05),
    "uneven": shapes.thin_lower_half,
}


def run_surface(points_path: Path, directory: Path, *options: object) -> SurfaceRun:
    usage_before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start_time = time.perf_counter()
    summary = run_kohort("surface", points_path, "-o", directory / "mesh.ply", *options)
    wall_seconds = time.perf_counter() - start_time
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = (usage.ru_utime + usage.ru_stime) - (usage_before.ru_utime + usage_before.ru_stime)
    return SurfaceRun(summary, wall_seconds, cpu_seconds, peak_bytes=usage.ru_maxrss * 1024)


def format_quality(quality: MeshQuality) -> list[str]:
    return [f"{quality.rms:.2f}", f"{quality.valence_5_7:.3f}", f"{quality.triangle_quality:.3f}"]


def format_topology(run: SurfaceRun) -> str:
    return ", ".join(str(run.summary[key]) for key in TOPOLOGY_KEYS)


def read_points(path: Path) -> shapes.Points:
    vertices = PlyData.read(path)["vertex"]
    return np.column_stack([vertices[axis] for axis in "xyz"]).astype(np.float64)


def interleave(first: list[str], second: list[str]) -> list[str]:
    return [cell for pair in zip(first, second, strict=True) for cell in pair]


def print_paper_table(points_path: Path, directory: Path) -> None:
    column_names = [*QUALITY_COLUMN_NAMES, "CPU s"]
    print_header(["`--method`", *interleave(column_names, ["paper"] * len(column_names))])
    for row in PAPER_ROWS:
        options = ["--vertices", PAPER_VERTEX_COUNT, "--threads", 1, "--method", *row.options.split()]
        run = run_surface(points_path, directory, *options)
        measured_cells = [*format_quality(run.quality), f"{run.cpu_seconds:.1f}"]
        paper_cells = [*format_quality(row.quality), f"{row.cpu_seconds:.1f}"]
        print_row([f"`{row.options}`", *interleave(measured_cells, paper_cells)])


def print_scans_table(scan_paths: list[Path], directory: Path) -> None:
    print_header(["scan", *QUALITY_COLUMN_NAMES, "clean", *CORRUPTIONS])
    for scan_path in scan_paths:
        clean_run = run_surface(scan_path, directory, "--vertices", SCAN_VERTEX_COUNT)
        cells = [scan_path.stem, *format_quality(clean_run.quality), format_topology(clean_run)]
        for corrupt_points in CORRUPTIONS.values():
            points = corrupt_points(read_points(scan_path))
            corrupted_path = shapes.write_ply(directory / "points.ply", [points], len(points))
            cells.append(format_topology(run_surface(corrupted_path, directory, "--vertices", SCAN_VERTEX_COUNT)))
        print_row(cells)


def generate_torus_block(seed: int) -> shapes.Points:
    toroidal_angle, poloidal_angle = np.random.default_rng(seed).uniform(0, 2 * np.pi, (2, POINTS_PER_BLOCK))
    axis_distance = TORUS_MAJOR_RADIUS + TORUS_MINOR_RADIUS * np.cos(poloidal_angle)
    height = TORUS_MINOR_RADIUS * np.sin(poloidal_angle)
    return np.column_stack([axis_distance * np.cos(toroidal_angle), axis_distance * np.sin(toroidal_angle), height])


def print_large_table(requested_point_count: int, directory: Path) -> None:
    block_count = requested_point_count // POINTS_PER_BLOCK
    point_count = block_count * POINTS_PER_BLOCK
    blocks = map(generate_torus_block, range(block_count))
    points_path = shapes.write_ply(directory / "points.ply", blocks, point_count)
    run = run_surface(points_path, directory, "--vertices", point_count // POINTS_PER_VERTEX)

    count_keys = ["points", "vertices", *TOPOLOGY_KEYS]
    print_header([*count_keys, "wall s", "CPU s", "peak GB"])
    count_cells = [f"{run.summary[key]:,}" for key in count_keys]
    print_row([*count_cells, f"{run.wall_seconds:.0f}", f"{run.cpu_seconds:.0f}", f"{run.peak_bytes / 1e9:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    subcommands = parser.add_subparsers(dest="benchmark", required=True)
    subcommands.add_parser("paper").add_argument("dragon", type=Path)
    subcommands.add_parser("scans").add_argument("scans", type=Path, nargs="+")
    # A float, so that `1e7` is accepted.
    subcommands.add_parser("large").add_argument("points", type=float, nargs="?", default=DEFAULT_LARGE_POINT_COUNT)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        if options.benchmark == "paper":
            print_paper_table(options.dragon, Path(directory))
        elif options.benchmark == "scans":
            print_scans_table(options.scans, Path(directory))
        else:
            print_large_table(int(options.points), Path(directory))


if __name__ == "__main__":
    main()
