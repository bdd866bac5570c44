"""The rows of `kohort export`. A peer copies the same fields from the result, but computes no colours or links."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gsd.fl
import h5py
import numpy as np
import polars
from numpy.typing import NDArray

from harness import KOHORT, run_command
from speed.measurement import ALL_THREADS, Measurement, Parallelism, Timings, require_values
from speed.timing import measure_minimum, sync_file, time_call, time_raw_read, time_raw_write
from speed.workspace import LONG_RESULT_DESCRIPTION, LONG_RESULT_FRAME_COUNT, LONG_RESULT_NEURON_COUNT, Workspace

# By name. The first two axes of each array are the frame and the neuron.
FieldArrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class ExportFormat:
    extension: str
    peer_name: str
    write_with_peer: Callable[[Path, FieldArrays], None]
    count_frames: Callable[[Path], float]


def read_fields(result_path: Path) -> FieldArrays:
    with h5py.File(result_path) as file:
        group = file["particles/trajectory"]
        return {name: group[name]["value"][()] for name in group if name not in ("box", "site")}


def write_csv(path: Path, fields: FieldArrays) -> None:
    frame_indices, neuron_indices = np.indices((LONG_RESULT_FRAME_COUNT, LONG_RESULT_NEURON_COUNT))
    row_count = frame_indices.size
    columns = {}
    for name, values in {"frame": frame_indices, "neuron": neuron_indices, **fields}.items():
        for component, column in enumerate(values.reshape(row_count, -1).T):
            columns[f"{name}{component}"] = column
    polars.DataFrame(columns).write_csv(path)


def count_csv_frames(path: Path) -> float:
    row_count = polars.scan_csv(path).select(polars.len()).collect().item()
    return float(row_count / LONG_RESULT_NEURON_COUNT)


def write_gsd(path: Path, fields: FieldArrays) -> None:
    with gsd.fl.open(path, "w", application="peer", schema="hoomd", schema_version=[1, 4]) as file:
        for frame_index in range(LONG_RESULT_FRAME_COUNT):
            for name, values in fields.items():
                file.write_chunk(f"log/particles/{name}", values[frame_index])
            file.end_frame()


def count_gsd_frames(path: Path) -> float:
    with gsd.fl.open(path, "r") as file:
        return float(file.nframes)


CSV = ExportFormat("csv", "h5py and Polars", write_csv, count_csv_frames)
GSD = ExportFormat("gsd", "h5py and gsd", write_gsd, count_gsd_frames)


def measure_export(workspace: Workspace, export_format: ExportFormat) -> Measurement:
    """Measures the entire process, until the file is synced to disk."""
    result_path = workspace.long_result_path
    output_path = workspace.directory / f"export.{export_format.extension}"

    def time_export(write_output: Callable[[], object]) -> float:
        output_path.unlink(missing_ok=True)
        seconds = time_call(write_output)
        require_values({"frame_count": export_format.count_frames(output_path)}, frame_count=LONG_RESULT_FRAME_COUNT)
        return seconds

    def run_trial(parallelism: Parallelism) -> float:
        variables = {"RAYON_NUM_THREADS": str(parallelism.thread_count)}
        return time_export(lambda: run_command(KOHORT, "export", result_path, output_path, variables=variables))

    def export_with_peer() -> None:
        export_format.write_with_peer(output_path, read_fields(result_path))
        sync_file(output_path)

    read_seconds = time_raw_read(result_path)
    timings = Timings.measure(run_trial, [ALL_THREADS])
    baseline_seconds = read_seconds + time_raw_write(output_path)
    peer_stages = [{export_format.peer_name: measure_minimum(lambda: time_export(export_with_peer))}]
    output_path.unlink()
    return Measurement(LONG_RESULT_DESCRIPTION, LONG_RESULT_NEURON_COUNT, timings, baseline_seconds, peer_stages)
