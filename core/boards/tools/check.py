"""Builds and runs every image and prints its figures. Fails unless each matches the host and is within its limits."""

import re
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from boards import CORTEX_M0, CORTEX_M4F, PICORV32, RV32IMC, Board
from emulation import prepare_emulator_command, run_image
from toolchain import IMAGE_DIRECTORY, build_image, extract_flash_contents, list_symbols

# Lets the two images of the soft core, which take longest, run concurrently.
EMULATOR_WORKER_COUNT = 2

# The limits that docs/firmware.md states.
MIN_FRAME_COUNT = 20
MAX_SMALL_GRID_RAM_BYTES = 16 * 1024
MAX_LARGE_GRID_RAM_BYTES = 32 * 1024
MAX_CORTEX_M0_FLASH_BYTES = 32 * 1024
MAX_RV32IMC_FRAME_INSTRUCTIONS = 1_000_000
MIN_SPEEDUP_OVER_C_SCAN = 2

# A line of the wire format starts with this prefix, and a frame's header line with one of the next two.
WIRE_PREFIX = "@"
FRAME_HEADER_PREFIXES = ("@q", "@f")

# The columns of a timing line. Only the soft core counts cycles.
INSTRUCTION_COLUMN = 0
CYCLE_COLUMN = 1

ALLOCATOR_SYMBOL_PATTERN = re.compile(r"__rust_\w*alloc|\balloc::|^_?(malloc|calloc|realloc|free|_sbrk)(_r)?$")
# The routines of Arm's run-time ABI, of libgcc, and of libm.
FLOAT_SYMBOL_PATTERN = re.compile(r"__aeabi_(c?[fd]|\w+2[fd])|^__\w+[sd]f(\d|[sdt]i)?$|float|libm|\bf(32|64)\b")


class Configuration(NamedTuple):
    """A board, and the firmware's Cargo features."""

    board: Board
    features: tuple[str, ...] = ()

    @property
    def uses_float(self) -> bool:
        return "float" in self.features

    @property
    def has_large_grid(self) -> bool:
        return "large" in self.features

    @property
    def label_cells(self) -> list[str]:
        return [self.board.name, "f32" if self.uses_float else "fixed", "6×6×6" if self.has_large_grid else "4×4×4"]


# In the order of the tables.
CONFIGURATIONS = [
    Configuration(CORTEX_M0),
    Configuration(CORTEX_M4F),
    Configuration(RV32IMC),
    Configuration(CORTEX_M4F, ("large",)),
    Configuration(RV32IMC, ("large",)),
    Configuration(CORTEX_M4F, ("float",)),
    Configuration(PICORV32),
]


class Costs(NamedTuple):
    """In instructions or in cycles. The fields correspond to `COST_COLUMN_NAMES`."""

    first_frame: float
    mean_later_frame: float
    max_later_frame: float
    reading_neurons: float
    training_step: float
    mapping_per_atom: float
    c_scan_per_atom: float


COST_COLUMN_NAMES = [
    "first frame",
    "later frame",
    "slowest",
    "reading neurons",
    "training step",
    "atom mapped",
    "C scan",
]


@dataclass
class FirmwareRun:
    """The demo image of a configuration, its output, and the output of the same firmware with the feature `costs`."""

    configuration: Configuration
    image_path: Path
    demo_lines: list[str]
    cost_lines: list[str]

    @property
    def ram_bytes(self) -> int:
        return parse_values(self.demo_lines, "ram")[0]

    @property
    def flash_bytes(self) -> int:
        return len(extract_flash_contents(self.configuration.board, self.image_path))

    def compute_costs(self, column: int = INSTRUCTION_COLUMN) -> Costs:
        lines = self.demo_lines + self.cost_lines

        def parse_costs(name: str) -> list[float]:
            ticks = parse_values(lines, name, column)
            return [tick_count * self.configuration.board.instructions_per_tick for tick_count in ticks]

        (atom_count,) = parse_values(lines, "sizes", column=0)
        (training_step_count,) = parse_values(lines, "sizes", column=1)
        first_frame, *later_frames = parse_costs("track")
        # The second training has `training_step_count` more steps than the first.
        trainings = parse_costs("train")
        return Costs(
            first_frame=first_frame,
            mean_later_frame=mean(later_frames),
            max_later_frame=max(later_frames),
            reading_neurons=mean(parse_costs("neurons")),
            training_step=(trainings[1] - trainings[0]) / training_step_count,
            mapping_per_atom=parse_costs("map")[-1] / atom_count,
            c_scan_per_atom=parse_costs("scan")[-1] / atom_count,
        )


class PendingRun(NamedTuple):
    configuration: Configuration
    image_path: Path
    demo_output: Future[list[str]]
    cost_output: Future[list[str]]

    def wait_for_result(self) -> FirmwareRun:
        return FirmwareRun(self.configuration, self.image_path, self.demo_output.result(), self.cost_output.result())


def parse_values(lines: list[str], name: str, column: int = 0) -> list[int]:
    """Returns the hexadecimal value in `column` of each line `#name value…`."""
    return [int(line.split()[1 + column], 16) for line in lines if line.startswith(f"#{name} ")]


def select_wire_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if line.startswith(WIRE_PREFIX)]


def evaluate_requirements(run: FirmwareRun, host_lines: list[str]) -> dict[str, bool]:
    """Returns whether `run` meets each requirement that applies to it, by the requirement's description."""
    configuration = run.configuration
    costs = run.compute_costs()
    symbols = list_symbols(configuration.board, run.image_path)
    frame_count = sum(line.startswith(FRAME_HEADER_PREFIXES) for line in run.demo_lines)
    links_float = any(map(FLOAT_SYMBOL_PATTERN.search, symbols))
    results = {
        "the output equals the host's": select_wire_lines(run.demo_lines) == select_wire_lines(host_lines),
        f"at least {MIN_FRAME_COUNT} frames are sent": frame_count >= MIN_FRAME_COUNT,
        "no allocator is linked": not any(map(ALLOCATOR_SYMBOL_PATTERN.search, symbols)),
        # The f32 image verifies that the pattern matches such routines.
        "floating-point routines are linked for f32 only": links_float == configuration.uses_float,
    }
    if not configuration.uses_float:
        max_ram_bytes = MAX_LARGE_GRID_RAM_BYTES if configuration.has_large_grid else MAX_SMALL_GRID_RAM_BYTES
        results[f"RAM is at most {max_ram_bytes:,} bytes"] = run.ram_bytes <= max_ram_bytes
        is_fast_enough = MIN_SPEEDUP_OVER_C_SCAN * costs.mapping_per_atom <= costs.c_scan_per_atom
        results[f"mapping is at least {MIN_SPEEDUP_OVER_C_SCAN} times as fast as the C scan"] = is_fast_enough
    if configuration.board is CORTEX_M0:
        fits_flash = run.flash_bytes <= MAX_CORTEX_M0_FLASH_BYTES
        results[f"flash is at most {MAX_CORTEX_M0_FLASH_BYTES:,} bytes"] = fits_flash
    if configuration.board is RV32IMC and not configuration.has_large_grid:
        meets_deadline = costs.max_later_frame <= MAX_RV32IMC_FRAME_INSTRUCTIONS
        results[f"every later frame takes at most {MAX_RV32IMC_FRAME_INSTRUCTIONS:,} instructions"] = meets_deadline
    return results


def format_row(label_cells: list[str], *values: float) -> list[str]:
    return [*label_cells, *(f"{value:,.0f}" for value in values)]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    separator = ["-" * width for width in widths]
    print()
    for row in [header, separator, *rows]:
        print("| " + " | ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) + " |")


def print_report(runs: list[FirmwareRun]) -> None:
    size_rows = [format_row(run.configuration.label_cells, run.flash_bytes, run.ram_bytes) for run in runs]
    print_table(["bytes", "", "", "flash", "RAM"], size_rows)

    cost_rows = [format_row(run.configuration.label_cells, *run.compute_costs()) for run in runs]
    for run in runs:
        if run.configuration.board is PICORV32:
            label_cells = [f"{PICORV32.name}, cycles", *run.configuration.label_cells[1:]]
            cost_rows.append(format_row(label_cells, *run.compute_costs(CYCLE_COLUMN)))
    print_table(["instructions", "", "", *COST_COLUMN_NAMES], cost_rows)


def start_run(configuration: Configuration, executor: Executor) -> PendingRun:
    """Builds both images of `configuration`, and submits their emulation to `executor`."""
    board = configuration.board
    demo_path = build_image(board, [*configuration.features])
    cost_path = build_image(board, [*configuration.features, "costs"])
    demo_output = executor.submit(run_image, prepare_emulator_command(board, demo_path), demo_path)
    cost_output = executor.submit(run_image, prepare_emulator_command(board, cost_path), cost_path)
    return PendingRun(configuration, demo_path, demo_output, cost_output)


def run_on_host(features: tuple[str, ...]) -> list[str]:
    program_path = build_image(board=None, features=[*features])
    return run_image([str(program_path)], program_path)


def verify_requirements(runs: list[FirmwareRun], host_lines_by_features: dict[tuple[str, ...], list[str]]) -> None:
    """Exits with a list of the unmet requirements, if there are any."""
    check_count = 0
    failures = []
    for run in runs:
        results = evaluate_requirements(run, host_lines_by_features[run.configuration.features])
        check_count += len(results)
        label = " ".join(run.configuration.label_cells)
        failures += [f"{label}: unmet requirement: {name}" for name, is_met in results.items() if not is_met]
    if failures:
        raise SystemExit("\n" + "\n".join(failures))
    print(f"\nAll {check_count} checks passed. The images and their logs are in {IMAGE_DIRECTORY}.")


def main() -> None:
    # The soft core is the slowest, so it starts first and runs while the other images are built.
    start_order = sorted(CONFIGURATIONS, key=lambda configuration: configuration.board is not PICORV32)
    feature_sets = {configuration.features for configuration in CONFIGURATIONS}
    with ThreadPoolExecutor(EMULATOR_WORKER_COUNT) as executor:
        pending_runs = {configuration: start_run(configuration, executor) for configuration in start_order}
        host_lines_by_features = {features: run_on_host(features) for features in feature_sets}
        runs = [pending_runs[configuration].wait_for_result() for configuration in CONFIGURATIONS]
    print_report(runs)
    verify_requirements(runs, host_lines_by_features)


if __name__ == "__main__":
    main()
