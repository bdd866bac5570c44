"""Formatting of measurements as cells of the table."""

from speed.machine import CORE_COUNT
from speed.measurement import ALL_RANKS, ALL_THREADS, Measurement, Parallelism, Timings

COLUMN_NAMES = [
    "row",
    "input",
    "neurons",
    "Kohort",
    "plain read",
    "best peer",
    "times faster",
    f"{CORE_COUNT} threads",
    f"{CORE_COUNT} ranks",
]
SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"


def format_value(value: float) -> str:
    """Formats a time or a ratio, with fewer decimals for larger values."""
    if value < 1:
        return f"{value:,.2f}"
    if value < 100:
        return f"{value:,.1f}"
    return f"{value:,.0f}"


def format_count(count: int) -> str:
    """Formats a power of 10 from 1,000 up as `10⁷`, and any other count as `50,000`."""
    exponent = len(str(count)) - 1
    if count >= 1000 and count == 10**exponent:
        return f"10{SUPERSCRIPT_DIGITS[exponent]}"
    return f"{count:,}"


def format_parallel_speedup(timings: Timings, parallelism: Parallelism) -> str:
    if parallelism not in timings.parallel_seconds:
        return ""
    return f"{timings.serial_seconds / timings.parallel_seconds[parallelism]:.2f}×"


def format_cells(measurement: Measurement) -> list[str]:
    """Returns the cells for all of `COLUMN_NAMES` but the first."""
    if measurement.atom_count:
        unit = "ns/atom"
        units_per_second = 1e9 / measurement.atom_count
    else:
        unit = "ms"
        units_per_second = 1e3

    timings = measurement.timings
    fastest_peers = [min(stage.items(), key=lambda entry: entry[1]) for stage in measurement.peer_stages]
    peer_seconds = sum(seconds for _, seconds in fastest_peers)
    return [
        measurement.input_description,
        f"{measurement.neuron_count:,}",
        f"{format_value(units_per_second * timings.serial_seconds)} {unit}",
        format_value(units_per_second * measurement.baseline_seconds),
        " + ".join(f"{peer} {format_value(units_per_second * seconds)}" for peer, seconds in fastest_peers),
        format_value(peer_seconds / timings.serial_seconds) if fastest_peers else "",
        format_parallel_speedup(timings, ALL_THREADS),
        format_parallel_speedup(timings, ALL_RANKS),
    ]
