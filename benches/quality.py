"""Compares Kohort's error with that of k-means run from scratch on each frame (scikit-learn, k-means++, converged)."""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import print_header, print_row, run_kohort
from support.kmeans import compute_error_ratios
from support.systems import generate_burst, generate_two_boxes, write_h5md

# k-means does not support periodic boundaries, so Kohort runs without them too.
NOT_PERIODIC = "--set=input.periodic=false"


class Case(NamedTuple):
    """One row of the table."""

    label: str
    trajectory_path: Path
    options: list[str]


def create_cases(directory: Path, seed: int) -> list[Case]:
    """Writes the trajectories to `directory`, and returns the cases that use them."""
    impact = directory / "impact.h5md"
    run_kohort("demo", "--save-atoms", impact, "-o", directory / "impact.kohort.h5md")
    small_burst = write_h5md(directory / "small.h5md", generate_burst(2000, 60, seed))
    large_burst = write_h5md(directory / "large.h5md", generate_burst(50_000, 30, seed, frame_interval=0.5))
    boxes = write_h5md(directory / "boxes.h5md", generate_two_boxes(170_000, 10, seed))
    return [
        Case("impact, 20,000 atoms", impact, [NOT_PERIODIC]),
        Case("impact, every tenth frame", impact, [NOT_PERIODIC, "--frames=::10"]),
        Case("impact", impact, [NOT_PERIODIC, "--grid=10x10x10"]),
        Case("burst, 2,000 atoms", small_burst, []),
        Case("burst, 2,000 atoms", small_burst, ["--grid=4x4x4"]),
        Case("burst, 50,000 atoms", large_burst, []),
        Case("two boxes, 170,000 atoms", boxes, []),
        Case("two boxes, 170,000 atoms", boxes, ["--grid=5x5x6"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the seed of the generated trajectories")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run k-means on every Nth frame")
    options = parser.parse_args()

    print_header(["system", "neurons", "mean", "worst", "lost", "mean, refined", "worst, refined", "lost, refined"])
    with tempfile.TemporaryDirectory() as directory:
        result_path = Path(directory) / "result.h5md"
        for case in create_cases(Path(directory), options.seed):
            cells = []
            for refinement in ("--set=track.refine=false", "--set=track.refine=true"):
                summary = run_kohort("run", case.trajectory_path, "-o", result_path, *case.options, refinement)
                ratios = compute_error_ratios(case.trajectory_path, result_path, options.every)
                cells += [f"{ratios.mean():.3f}", f"{ratios.max():.3f}", f"{summary['mean_lost']:.2%}"]
            print_row([case.label, summary["neurons"], *cells])


if __name__ == "__main__":
    main()
