"""The data that a row of the table measures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

from speed.machine import CORE_COUNT
from speed.timing import measure_minimum

# The seconds that each peer takes for one stage of a job, by the peer's name.
PeerTimes = Mapping[str, float]


class Parallelism(NamedTuple):
    thread_count: int = 1
    rank_count: int = 1


SERIAL = Parallelism()
ALL_THREADS = Parallelism(thread_count=CORE_COUNT)
ALL_RANKS = Parallelism(rank_count=CORE_COUNT)


@dataclass(frozen=True)
class Timings:
    """Kohort's times on one core and on all cores."""

    serial_seconds: float
    parallel_seconds: Mapping[Parallelism, float]

    @classmethod
    def measure(
        cls,
        run_trial: Callable[[Parallelism], float],
        parallel_modes: Sequence[Parallelism] = (ALL_THREADS, ALL_RANKS),
    ) -> Self:
        """Measures the minimum of the seconds that `run_trial` returns, serially and in each of `parallel_modes`."""
        serial_seconds = measure_minimum(partial(run_trial, SERIAL))
        parallel_seconds = {mode: measure_minimum(partial(run_trial, mode)) for mode in parallel_modes}
        return cls(serial_seconds, parallel_seconds)


@dataclass(frozen=True)
class Measurement:
    """One row of the table."""

    input_description: str
    neuron_count: int
    timings: Timings
    # The time of raw I/O on the same bytes.
    baseline_seconds: float
    # Together, these stages do the job that Kohort does.
    peer_stages: Sequence[PeerTimes]
    # If it is set, the table shows times per atom.
    atom_count: int | None = None


def require_values(actual: Mapping[str, object], **expected: object) -> None:
    """Exits unless `actual` has the `expected` values, so that no row reports the time of a different job."""
    for name, expected_value in expected.items():
        if actual[name] != expected_value:
            raise SystemExit(f"a run reported {name} = {actual[name]}, expected {expected_value}")
