"""Measures how memory and the traffic between ranks scale with atoms, neurons, formats and frames."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from harness import KOHORT, Summary, print_header, print_row, run_kohort
from speed.formats import CSV, DCD, DUMP, GRO, GSD, H5MD, MDTRAJ, TRR, XTC, XYZ, Format
from speed.scenes import Scene
from speed.workspace import Workspace
from support.systems import SIDE, generate_fluid, write_h5md

THREAD_COUNT = 2
# The terms of the bound that peak memory is compared with.
BOUND_BYTES_PER_ATOM = 64
BOUND_BYTES_PER_NEURON_AND_THREAD = 1000
BOUND_BASE_MEGABYTES = 150


class MeasuredRun(NamedTuple):
    summary: Summary
    peak_megabytes: float


def measure_run(directory: Path, *arguments: object) -> MeasuredRun:
    """Runs `kohort run` in `directory` under GNU time, which reports the peak resident memory."""
    command = [str(KOHORT), "run", *map(str, arguments), f"--threads={THREAD_COUNT}", "-o=result", "--force", "--json"]
    timed_command = ["/usr/bin/time", "--format=%M", "--output=peak", *command]
    summary = json.loads(subprocess.check_output(timed_command, cwd=directory, stderr=subprocess.DEVNULL))
    peak_kibibytes = int((directory / "peak").read_text())
    return MeasuredRun(summary, peak_kibibytes * 1024 / 1e6)


def compute_bound_megabytes(atom_count: int, neuron_count: int) -> float:
    neuron_bytes = THREAD_COUNT * BOUND_BYTES_PER_NEURON_AND_THREAD * neuron_count
    return (BOUND_BYTES_PER_ATOM * atom_count + neuron_bytes) / 1e6 + BOUND_BASE_MEGABYTES


def print_memory_by_size(directory: Path) -> None:
    print_header(["input", "neurons", "peak (MB)", "bound (MB)"])
    cases = [(10**7, "float32", [6, 32]), (10**7, "float64", [16]), (10**6, "float32", [32, 64])]
    for atom_count, dtype, grid_sides in cases:
        write_h5md(directory / "in.h5md", generate_fluid("clustered", atom_count, 2), dtype=dtype)
        for side in grid_sides:
            run = measure_run(directory, "in.h5md", "--units=lj", f"--grid={side}x{side}x{side}")
            neuron_count = side**3
            bound = compute_bound_megabytes(atom_count, neuron_count)
            print_row([f"{atom_count:,} {dtype}", f"{neuron_count:,}", f"{run.peak_megabytes:.0f}", f"{bound:.0f}"])


def measure_bytes_per_atom(directory: Path, file_format: Format) -> float:
    """Returns the peak memory of a run on a million atoms, less that of a run on almost none, per atom."""

    def measure_peak_megabytes(atom_count: int) -> float:
        scene = Scene("uniform", atom_count, frame_count=3)
        trajectory = Workspace(directory, seed=1).get_trajectory(scene, file_format)
        return measure_run(directory, trajectory.path, *file_format.options, "--neurons=216").peak_megabytes

    # Megabytes per million atoms are bytes per atom.
    return measure_peak_megabytes(10**6) - measure_peak_megabytes(10**3)


def print_memory_by_format(directory: Path) -> None:
    formats = [H5MD, MDTRAJ, TRR, XTC, DCD, GSD, DUMP, XYZ, GRO, CSV]
    print_header([file_format.name for file_format in formats])
    print_row([f"{measure_bytes_per_atom(directory, file_format):.0f}" for file_format in formats])


def write_long_trajectory(path: Path, atom_count: int, frame_count: int) -> None:
    """Writes atoms that fluctuate about fixed positions, with one write per dataset instead of one per frame."""
    rng = np.random.default_rng(1)
    base_positions = SIDE * rng.random((atom_count, 3), np.float32)
    with h5py.File(path, "w") as file:
        for name, offset in (("position", base_positions), ("velocity", np.zeros_like(base_positions))):
            file[f"particles/all/{name}/value"] = offset + rng.random((frame_count, atom_count, 3), np.float32)
            file[f"particles/all/{name}/step"] = 1


def print_cost_by_frame_count(directory: Path) -> None:
    frame_counts = [1000, 10_000, 100_000]
    write_long_trajectory(directory / "in.h5md", atom_count=500, frame_count=max(frame_counts))
    print_header(["frames of 500 atoms, 64 neurons", "peak (MB)", "a frame (µs)", "closing, a frame (µs)"])
    for frame_count in frame_counts:
        run = measure_run(directory, "in.h5md", "--units=lj", "--neurons=64", f"--frames=:{frame_count}")
        frame_seconds = run.summary["later_frame_seconds"]
        closing_seconds = run.summary["closing_seconds"] / frame_count
        time_cells = [f"{1e6 * frame_seconds:.0f}", f"{1e6 * closing_seconds:.0f}"]
        print_row([f"{frame_count:,}", f"{run.peak_megabytes:.1f}", *time_cells])


def print_rank_traffic(directory: Path) -> None:
    print_header(["uniform atoms, periodic", "neurons", "ranks", "bytes that a rank reduces in a frame"])
    rank_count = 2
    for atom_count, neuron_count in [(10**6, 216), (10**6, 4096), (4 * 10**6, 4096)]:
        path = write_h5md(directory / "in.h5md", generate_fluid("uniform", atom_count, 4))
        options = ["-o", directory / "result", "--units=lj", f"--neurons={neuron_count}"]
        summary = run_kohort("run", path, *options, ranks=rank_count)
        print_row([f"{atom_count:,}", f"{neuron_count:,}", rank_count, f"{summary['later_frame_bytes_reduced']:,}"])


def main() -> None:
    tables = [print_memory_by_size, print_memory_by_format, print_cost_by_frame_count, print_rank_traffic]
    with tempfile.TemporaryDirectory() as directory:
        for print_table in tables:
            print_table(Path(directory))
            print()


if __name__ == "__main__":
    main()
