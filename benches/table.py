"""Times Kohort beside its peers and a raw read of the same bytes. docs/performance.md explains the table."""

import argparse
import secrets
import tempfile
from pathlib import Path

from harness import print_header, print_row
from speed.machine import describe_machine
from speed.report import COLUMN_NAMES, format_cells
from speed.rows import ROWS
from speed.workspace import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10**6), help="the seed of the inputs (default: random)"
    )
    options = parser.parse_args()

    print(f"{describe_machine()}; seed {options.seed}.\n")
    print_header(COLUMN_NAMES)
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory), options.seed)
        for name, measure_row in ROWS.items():
            if name in options.rows:
                print_row([f"`{name}`", *format_cells(measure_row(workspace))])


if __name__ == "__main__":
    main()
