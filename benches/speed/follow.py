"""The row of `kohort run` on a file that is still being written."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import mean
from subprocess import DEVNULL, Popen

from harness import KOHORT
from speed import peers
from speed.formats import DUMP
from speed.measurement import ALL_THREADS, Measurement, Parallelism, Timings, require_values
from speed.run import build_run_arguments, validate_result
from speed.scenes import Scene
from speed.timing import time_raw_read
from speed.workspace import Workspace

POLL_INTERVAL_SECONDS = 0.001
# Stands for the simulation's work between frames, during which Kohort becomes idle.
FRAME_INTERVAL_SECONDS = 0.1
FRAME_MARKER = b"ITEM: TIMESTEP"


def get_file_size(path: Path) -> int:
    """Returns the size in bytes, or 0 if the file does not exist."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def measure_latencies(command: list[str], frame_texts: list[bytes], dump_path: Path, journal_path: Path) -> list[float]:
    """Appends each frame to the dump that `command` follows, and returns the seconds until the journal grows."""
    latencies = []
    with dump_path.open("wb", buffering=0) as dump, Popen(command, stdout=DEVNULL, stderr=DEVNULL) as process:
        try:
            for frame_text in frame_texts:
                time.sleep(FRAME_INTERVAL_SECONDS)
                previous_size = get_file_size(journal_path)
                dump.write(frame_text)
                start_time = time.perf_counter()
                while get_file_size(journal_path) == previous_size:
                    require_values({"exit_status": process.poll()}, exit_status=None)
                    time.sleep(POLL_INTERVAL_SECONDS)
                latencies.append(time.perf_counter() - start_time)
        finally:
            process.terminate()
    dump_path.unlink()
    return latencies


def measure_follow(workspace: Workspace, scene: Scene, neuron_count: int) -> Measurement:
    """Measures the latency from appending a frame after the first to a dump until it is in the journal."""
    trajectory = workspace.get_trajectory(scene, DUMP)
    frame_texts = [FRAME_MARKER + text for text in trajectory.path.read_bytes().split(FRAME_MARKER)[1:]]
    growing_trajectory = replace(trajectory, path=workspace.directory / "growing")
    journal_path = workspace.result_path.with_suffix(".h5md.partial")

    def run_trial(parallelism: Parallelism) -> float:
        arguments = build_run_arguments(workspace, growing_trajectory, neuron_count, parallelism)
        command = [str(KOHORT), "run", *arguments, "--force", "--set=input.follow=true"]
        return mean(measure_latencies(command, frame_texts, growing_trajectory.path, journal_path)[1:])

    timings = Timings.measure(run_trial, [ALL_THREADS])
    baseline_seconds = time_raw_read(trajectory.path) / scene.frame_count
    actual_neuron_count = validate_result(workspace, scene.frame_count, scene.atom_count)
    peer_stages = peers.time_mapping(workspace, trajectory)
    description = f"{trajectory}; growing"
    return Measurement(description, actual_neuron_count, timings, baseline_seconds, peer_stages, scene.atom_count)
