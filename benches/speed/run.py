"""The rows of `kohort run` on a complete file."""

import h5py

from harness import Summary, run_command, run_kohort
from speed import peers
from speed.formats import H5MD, Format
from speed.measurement import Measurement, Parallelism, Timings, require_values
from speed.scenes import Scene
from speed.timing import read_file, time_call, time_fastest_call, time_raw_read
from speed.workspace import Trajectory, Workspace

# The value of KOHORT_SIMD that selects the widest supported instructions.
DEFAULT_SIMD_LEVEL = ""


def build_run_arguments(
    workspace: Workspace, trajectory: Trajectory, neuron_count: int, parallelism: Parallelism
) -> list[str]:
    return [
        str(trajectory.path),
        f"--output={workspace.result_path}",
        *trajectory.file_format.options,
        f"--neurons={neuron_count}",
        f"--threads={parallelism.thread_count}",
    ]


def map_trajectory(
    workspace: Workspace,
    trajectory: Trajectory,
    neuron_count: int,
    parallelism: Parallelism,
    *options: str,
    simd_level: str = DEFAULT_SIMD_LEVEL,
) -> Summary:
    """Runs `kohort run`, which writes `workspace.result_path`."""
    arguments = build_run_arguments(workspace, trajectory, neuron_count, parallelism)
    # Otherwise the run's times would include freeing the blocks of the previous result.
    workspace.result_path.unlink(missing_ok=True)
    return run_kohort("run", *arguments, *options, ranks=parallelism.rank_count, variables={"KOHORT_SIMD": simd_level})


def validate_result(workspace: Workspace, frame_count: int, atom_count: int) -> int:
    """Returns the neuron count of the latest result.

    Exits unless it has `frame_count` frames of `atom_count` atoms each, and temperatures if it has velocities.
    """
    with h5py.File(workspace.result_path) as file:
        group = file["particles/trajectory"]
        counts = group["count/value"][()]
        actual = {"atom_counts": counts.sum(axis=1).tolist(), "has_temperature": "temperature" in group}
        require_values(actual, atom_counts=frame_count * [atom_count], has_temperature="velocity" in group)
    return int(counts.shape[1])


def measure_later_frame(
    workspace: Workspace,
    scene: Scene,
    neuron_count: int,
    file_format: Format = H5MD,
    simd_level: str = DEFAULT_SIMD_LEVEL,
) -> Measurement:
    """Measures a frame after the first, including its fraction of the time to write the result file."""
    trajectory = workspace.get_trajectory(scene, file_format)

    def run_trial(parallelism: Parallelism) -> float:
        read_file(trajectory.path)
        summary = map_trajectory(workspace, trajectory, neuron_count, parallelism, simd_level=simd_level)
        require_values(summary, threads=parallelism.thread_count, ranks=parallelism.rank_count)
        if simd_level != DEFAULT_SIMD_LEVEL:
            require_values(summary, vectors=simd_level)
        return float(summary["later_frame_seconds"] + summary["closing_seconds"] / scene.frame_count)

    timings = Timings.measure(run_trial)
    baseline_seconds = time_raw_read(trajectory.path) / scene.frame_count
    actual_neuron_count = validate_result(workspace, scene.frame_count, scene.atom_count)
    peer_stages = peers.time_mapping(workspace, trajectory)
    return Measurement(str(trajectory), actual_neuron_count, timings, baseline_seconds, peer_stages, scene.atom_count)


def measure_first_frame(workspace: Workspace, scene: Scene, neuron_count: int) -> Measurement:
    """Measures the first frame, including its training."""
    trajectory = workspace.get_trajectory(scene)

    def run_trial(parallelism: Parallelism) -> float:
        summary = map_trajectory(workspace, trajectory, neuron_count, parallelism, "--frames=:1")
        return float(summary["first_frame_seconds"])

    baseline_seconds = time_raw_read(trajectory.path) / scene.frame_count
    timings = Timings.measure(run_trial)
    actual_neuron_count = validate_result(workspace, 1, scene.atom_count)
    peer_stages = [
        peers.time_training(trajectory.sample_positions, actual_neuron_count),
        peers.time_search(workspace, trajectory.sample_positions, scene.atom_count),
    ]
    return Measurement(f"{trajectory}; with training", actual_neuron_count, timings, baseline_seconds, peer_stages)


def measure_process(workspace: Workspace, scene: Scene, neuron_count: int) -> Measurement:
    """Measures the process from its start to its exit. The baseline and the peer are entire processes too."""
    trajectory = workspace.get_trajectory(scene)

    def run_trial(parallelism: Parallelism) -> float:
        return time_call(lambda: map_trajectory(workspace, trajectory, neuron_count, parallelism))

    timings = Timings.measure(run_trial)
    actual_neuron_count = validate_result(workspace, scene.frame_count, scene.atom_count)
    kiddo_command = peers.prepare_kiddo_command(workspace, trajectory.sample_positions)
    baseline_seconds = time_fastest_call(lambda: run_command("wc", "--lines", trajectory.path))
    peer_stages = [{"kiddo": time_fastest_call(lambda: run_command(*kiddo_command))}]
    return Measurement(f"{trajectory}; the whole process", actual_neuron_count, timings, baseline_seconds, peer_stages)
