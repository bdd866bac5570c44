"""Helpers that all benchmarks use: running Kohort, and printing a Markdown table."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KOHORT = Path(os.environ.get("KOHORT", ROOT / "target/release/kohort")).resolve()
MPI_ALLOW_ROOT_VARIABLES = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

# The output of `--json`.
Summary = dict[str, Any]


def run_command(*command: object, ranks: int = 1, variables: Mapping[str, str] | None = None) -> str:
    """Runs `command` with the additional environment `variables`, and returns its stdout. Exits if it fails."""
    launcher = ["mpirun", "--use-hwthread-cpus", "-n", ranks] if ranks > 1 else []
    arguments = [str(argument) for argument in [*launcher, *command]]
    environment = {**os.environ, **MPI_ALLOW_ROOT_VARIABLES, **(variables or {})}
    process = subprocess.run(arguments, capture_output=True, text=True, env=environment, check=False)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(arguments)} exited with status {process.returncode}:\n{process.stderr}")
    return process.stdout


def run_kohort(command: str, *arguments: object, ranks: int = 1, variables: Mapping[str, str] | None = None) -> Summary:
    """Runs a subcommand that writes a result or a mesh, and returns its summary."""
    output = run_command(KOHORT, command, "--force", "--json", *arguments, ranks=ranks, variables=variables)
    summary: Summary = json.loads(output)
    return summary


def print_header(names: Sequence[str]) -> None:
    """Prints the header of a Markdown table with the columns `names`."""
    print_row(names)
    print("|" + "---|" * len(names), flush=True)


def print_row(cells: Sequence[object]) -> None:
    """Prints one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
