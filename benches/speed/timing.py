"""Timing helpers, and the raw I/O baselines that show the machine's limits. All times are in seconds."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

TARGET_TRIAL_COUNT = 3
# A fast trial is repeated until this much time has elapsed, even beyond TARGET_TRIAL_COUNT.
MIN_TOTAL_SECONDS = 0.2
# A slow trial is not repeated after this much time, even before TARGET_TRIAL_COUNT.
MAX_TOTAL_SECONDS = 5.0
READ_BUFFER_BYTES = 1 << 18


def measure_minimum(run_trial: Callable[[], float]) -> float:
    """Calls `run_trial` repeatedly, and returns the minimum of its results."""
    start_time = time.perf_counter()
    results = []
    while True:
        results.append(run_trial())
        time_limit = MAX_TOTAL_SECONDS if len(results) < TARGET_TRIAL_COUNT else MIN_TOTAL_SECONDS
        if time.perf_counter() - start_time >= time_limit:
            return min(results)


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def time_fastest_call(function: Callable[[], object]) -> float:
    return measure_minimum(lambda: time_call(function))


def read_file(path: Path) -> None:
    """Reads a file as `cat` does, which leaves it in the page cache."""
    buffer = bytearray(READ_BUFFER_BYTES)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def sync_file(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file)


def time_raw_read(path: Path) -> float:
    """Returns the time to read the file from the page cache."""
    read_file(path)
    return time_fastest_call(lambda: read_file(path))


def time_raw_write(path: Path) -> float:
    """Returns the time to recreate the file with the same contents and sync it to disk."""
    contents = path.read_bytes()

    def write_file() -> None:
        path.write_bytes(contents)
        sync_file(path)

    def run_trial() -> float:
        path.unlink()
        return time_call(write_file)

    return measure_minimum(run_trial)


def time_memory_scan(byte_count: int) -> float:
    """Returns the time to read `byte_count` bytes of memory."""
    words = np.ones(byte_count // np.dtype(np.uint64).itemsize, np.uint64)
    return time_fastest_call(words.sum)
