"""The row of `kohort lammps`."""

import re
from functools import partial
from pathlib import Path

from harness import KOHORT, run_command
from speed.measurement import ALL_RANKS, Measurement, Parallelism, Timings
from speed.report import format_count, format_value
from speed.run import validate_result
from speed.timing import measure_minimum, time_memory_scan
from speed.workspace import Workspace

CELLS_PER_AXIS = 40
BINS_PER_AXIS = 10
ATOM_COUNT = 4 * CELLS_PER_AXIS**3
# Six doubles.
ATOM_BYTES = 48
STEPS_PER_FRAME = 4
TIMED_FRAME_COUNT = 8
MELT_DECK = f"""
units lj
lattice fcc 0.8442
region box block 0 {CELLS_PER_AXIS} 0 {CELLS_PER_AXIS} 0 {CELLS_PER_AXIS}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 $(v_seed+1) loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neighbor 0.3 bin
neigh_modify delay 0 every 20 check no
fix 1 all nve
"""
# The first run includes the training. It ends between two frames, so that no frame's work spans both runs.
RUN_COMMANDS = f"run {STEPS_PER_FRAME // 2}\nrun {STEPS_PER_FRAME * TIMED_FRAME_COUNT}\n"
BIN_ARGUMENTS = " ".join(f"{axis} lower {1 / BINS_PER_AXIS}" for axis in "xyz")
PEER_COMMANDS = {
    "dump custom": f"dump d all custom {STEPS_PER_FRAME} ${{output}} id type x y z vx vy vz",
    "fix ave/chunk": f"compute c all chunk/atom bin/3d {BIN_ARGUMENTS} "
    f"units reduced\nfix a all ave/chunk {STEPS_PER_FRAME} 1 {STEPS_PER_FRAME} c vx vy vz temp file ${{output}}",
}


def time_simulation(
    workspace: Workspace, program: list[object], extra_commands: str = "", rank_count: int = 1
) -> dict[str, float]:
    """Returns LAMMPS's timers for the second run: the seconds in the loop, and in its fixes and output."""
    deck_path = get_deck_path(workspace)
    log_path = workspace.directory / "log"
    deck_path.write_text(f"{MELT_DECK}{extra_commands}\n{RUN_COMMANDS}")
    variables = ["-var", "seed", workspace.seed, "-var", "output", workspace.directory / "output"]
    run_command(*program, *variables, "-log", log_path, "-screen", "none", ranks=rank_count)
    loop_seconds, timers = log_path.read_text().rpartition("Loop time of ")[2].split(maxsplit=1)
    mean_seconds = re.findall(r"^(?:Modify|Output) *\|[^|]*\| *(\S+)", timers, re.MULTILINE)
    return {"loop": float(loop_seconds), "fixes": sum(map(float, mean_seconds))}


def get_deck_path(workspace: Workspace) -> Path:
    return workspace.directory / "in.melt"


def measure_melt(workspace: Workspace) -> Measurement:
    """Measures the time per frame that each program adds to the fixes and output of a Lennard-Jones melt."""
    lmp_command: list[object] = ["lmp", "-in", get_deck_path(workspace)]
    kohort_command: list[object] = [
        KOHORT,
        "lammps",
        get_deck_path(workspace),
        f"--every={STEPS_PER_FRAME}",
        f"--neurons={BINS_PER_AXIS**3}",
        "--threads=1",
        "--output",
        workspace.result_path,
        "--force",
        "--",
    ]
    baseline_timers = {
        parallelism: time_simulation(workspace, lmp_command, rank_count=parallelism.rank_count)
        for parallelism in (Parallelism(), ALL_RANKS)
    }

    def measure_overhead(program: list[object], extra_commands: str, parallelism: Parallelism) -> float:
        timers = time_simulation(workspace, program, extra_commands, parallelism.rank_count)
        return (timers["fixes"] - baseline_timers[parallelism]["fixes"]) / TIMED_FRAME_COUNT

    timings = Timings.measure(partial(measure_overhead, kohort_command, ""), [ALL_RANKS])
    neuron_count = validate_result(workspace, 1 + TIMED_FRAME_COUNT, ATOM_COUNT)
    peer_times = {
        peer: measure_minimum(partial(measure_overhead, lmp_command, extra_commands, Parallelism()))
        for peer, extra_commands in PEER_COMMANDS.items()
    }
    step_nanoseconds = 1e9 * baseline_timers[Parallelism()]["loop"] / (STEPS_PER_FRAME * TIMED_FRAME_COUNT * ATOM_COUNT)
    description = f"{format_count(ATOM_COUNT)} in a melt whose step takes {format_value(step_nanoseconds)} ns/atom"
    baseline_seconds = time_memory_scan(ATOM_COUNT * ATOM_BYTES)
    return Measurement(description, neuron_count, timings, baseline_seconds, [peer_times], ATOM_COUNT)
