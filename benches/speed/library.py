"""The row of the C library."""

from pathlib import Path

import numpy as np

from harness import KOHORT, ROOT, run_command
from speed import peers
from speed.measurement import Measurement, Parallelism, Timings
from speed.run import validate_result
from speed.scenes import Scene
from speed.timing import time_memory_scan
from speed.workspace import Workspace
from support.systems import SIDE


def compile_host_program(directory: Path) -> Path:
    """Compiles library.c against the libkohort.so beside the program, and returns the executable's path."""
    program_path = directory / "library"
    link_options = [f"-L{KOHORT.parent}", f"-Wl,-rpath,{KOHORT.parent}", "-lkohort"]
    run_command(
        "mpicc", "-O2", f"-I{ROOT}/include", Path(__file__).with_suffix(".c"), *link_options, "-o", program_path
    )
    return program_path


def measure_library_call(workspace: Workspace, scene: Scene, neuron_count: int) -> Measurement:
    """Measures a call of `kohort_map` after the first, from a C program that stores its atoms as doubles."""
    program_path = compile_host_program(workspace.directory)
    frame = next(scene.generate_frames(workspace.seed))
    assert frame.velocity is not None
    atoms_path = workspace.directory / "doubles"
    np.hstack([frame.position, frame.velocity], dtype=np.float64).tofile(atoms_path)

    def run_trial(parallelism: Parallelism) -> float:
        settings = [
            "input.units=lj",
            f"map.neurons={neuron_count}",
            f"run.threads={parallelism.thread_count}",
            f"output.path={workspace.result_path}",
        ]
        arguments = [atoms_path, scene.atom_count, scene.frame_count, SIDE, "\n".join(settings)]
        return float(run_command(program_path, *arguments, ranks=parallelism.rank_count))

    timings = Timings.measure(run_trial)
    baseline_seconds = time_memory_scan(atoms_path.stat().st_size)
    actual_neuron_count = validate_result(workspace, scene.frame_count, scene.atom_count)
    peer_stages = [peers.time_search(workspace, frame.position, scene.atom_count)]
    description = f"doubles in memory, {scene}"
    return Measurement(description, actual_neuron_count, timings, baseline_seconds, peer_stages, scene.atom_count)
