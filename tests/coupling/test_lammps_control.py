"""`kohort lammps` on decks that start, repeat or end their runs in unusual ways, and under signals."""

import signal
import subprocess
import time

import numpy as np
import pytest

from support.lammps_decks import (
    CUBE_DECK,
    PERTURBED_ALLOCATIONS,
    read_deck_result,
    read_thermo_lines,
    read_thermo_values,
    requires_lammps,
    run_deck,
)
from support.program import ENVIRONMENT, TIMEOUT_SECONDS, run_command

pytestmark = [pytest.mark.lammps, requires_lammps]

MELT_DECK = CUBE_DECK + "fix 1 all nve\n"
GAS_DECK = (
    CUBE_DECK
    + "delete_atoms group all\ncreate_atoms 1 random 30 1 box\nvelocity all create 2 1\nfix 1 all nve/limit 0.05\n"
)
PYTHON_FUNCTION = '''python function input 1 SELF format p here """
def function(pointer):
  from lammps import lammps
  instance = lammps(ptr=pointer)
  {}
"""
python function invoke
'''
# Only newer versions substitute variables in a quoted argument of `include`.
QUOTED_INCLUDE = """variable f string melt.in
if "$(version) > 20240000" then 'include "${f}"' else 'include ${f}'
"""
# Insertions in the middle of a mapped step take the atoms past 16,384, where LAMMPS moves its arrays.
GROWING_GAS_DECK = (
    CUBE_DECK.replace("lattice fcc 0.8442", "boundary f f f\nlattice sc 0.01")
    .replace("block 0 5 0 5 0 5", "block -0.5 25.5 -0.5 29.5 -0.5 20.5")
    .replace("velocity all create", "reset_timestep 9\nvelocity all create")
)

# Each deck, with the indices of the log's rows that must be frames.
DECKS = {
    "gcmc": (GAS_DECK + "fix mc all gcmc 1 20 5 1 7 2.0 -1.25 1.0 full_energy\nrun 20\n", [0, 1, 2]),
    "gcmc that moves the arrays": (
        GROWING_GAS_DECK + "fix 1 all nve\nfix mc all gcmc 1 12 0 1 29494 2.0 0.0 1.0 full_energy\nrun 1\n",
        [1],
    ),
    "atom/swap": (MELT_DECK + "fix mc all atom/swap 1 3 7 1.0 types 1 2\nrun 20\n", [0, 1, 2]),
    "fix in run every": (MELT_DECK + 'run 20 every 10 "fix 5 all temp/rescale 1 3 3 0 1"\n', [0, 1, 3]),
    "minimize in run every": (MELT_DECK + 'run 20 every 10 "minimize 0 0 10 99"\n', [0, 1, 4, 5]),
    "replicate in run every": (MELT_DECK + 'run 20 every 10 "replicate 2 1 1"\n', [0, 1, 3]),
    "reset_timestep in run every": (MELT_DECK + 'run 20 every 10 "reset_timestep 0"\n', [0, 1, 2, 3]),
    "variable after pre": (MELT_DECK + "variable p string no\nrun 10\nrun 10 pre ${p} post no\n", [0, 1, 3]),
    "quoted include": (QUOTED_INCLUDE + "run 10\n", [0, 1]),
    "python": (MELT_DECK + "run 10\n" + PYTHON_FUNCTION.format('instance.command("run 10")'), [0, 1, 3]),
    "respa": (MELT_DECK + "run_style respa 2 2\nrun 20\n", [0, 1, 2]),
    "timer timeout": (MELT_DECK + 'run 30 every 20 "timer timeout 0"\nrun 10\n', [0, 1, 2]),
    "fix halt": (
        MELT_DECK + "variable s equal step\nfix h all halt 5 v_s > 12 error continue\nrun 30\n",
        [0, 1],
    ),
}


def read_log_without_timings(path):
    """Returns the lines of a log that do not depend on the clock."""
    markers = ["|", "CPU", "Loop time", "Performance", "wall time"]
    return [line for line in path.read_text().splitlines() if not any(marker in line for marker in markers)]


@pytest.mark.parametrize("name", DECKS)
def test_deck_has_the_log_of_lmp_and_frames_that_match_it(kohort, tmp_path, name):
    deck, frame_rows = DECKS[name]
    (tmp_path / "melt.in").write_text(MELT_DECK)
    run_deck(kohort, deck, env=PERTURBED_ALLOCATIONS)
    run_command(tmp_path, "lmp", "-in", "in.deck", "-log", "alone.log", "-screen", "none")
    assert read_log_without_timings(tmp_path / "log.lammps") == read_log_without_timings(tmp_path / "alone.log")

    expected = read_thermo_values(tmp_path / "alone.log")[frame_rows]
    result = read_deck_result(kohort)
    assert list(result["input_step"]) == list(expected[:, 0])
    assert list(result["atoms"]) == list(result["count"].sum(1)) == list(expected[:, 1])
    np.testing.assert_allclose(result["system_temperature"], expected[:, 2], rtol=3e-6)
    assert (expected[-1, 1] > 16384) == (name == "gcmc that moves the arrays")


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize(("command", "status"), [("quit", 0), ("quit 3", 3), ("no_such_command", 1)])
def test_result_is_complete_when_lammps_exits_inside_a_run(kohort, tmp_path, command, status, ranks):
    run_deck(
        kohort, MELT_DECK + f"""run 100 every 10 "if '$(step) >= 20' then '{command}'"\n""", status=status, ranks=ranks
    )
    assert list(read_deck_result(kohort)["input_step"]) == [0, 10, 20]
    assert not list(tmp_path.glob("*.partial"))


def test_deck_without_a_run_fails_with_the_reason(kohort, tmp_path):
    stderr = run_deck(kohort, CUBE_DECK + "minimize 0 0 5 50\n", status=1).stderr
    assert "`minimize` and `rerun` are not mapped" in stderr
    assert len(read_thermo_lines(tmp_path / "log.lammps")) == 2


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# Each entry would run for hours, and creates the file `started` when it begins.
MARK_START = "print started file started screen no\n"
ENDLESS_COMMANDS = {
    "between frames": MARK_START + "run 100000000\n",
    "respa": "run_style respa 2 2\n" + MARK_START + "run 100000000\n",
    "minimization": "min_style quickmin\ndisplace_atoms all random 0.1 0.1 0.1 1\ntimestep 1e-12\n"
    + MARK_START
    + "minimize 0 0 100000000 100000000\n",
    "loop without a run": MARK_START + 'label top\nvariable text string &\n"""a\nb"""\njump SELF top\n',
    "python loop": MARK_START + PYTHON_FUNCTION.format('while True: instance.command("run 3")'),
}


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("name", "ranks", "stop_signal"),
    [
        ("between frames", 2, signal.SIGUSR1),
        ("respa", None, signal.SIGTERM),
        ("minimization", 2, signal.SIGUSR1),
        ("loop without a run", 2, signal.SIGUSR1),
        ("python loop", None, signal.SIGTERM),
    ],
)
def test_signal_stops_the_deck_outside_mapped_steps(kohort, tmp_path, name, ranks, stop_signal):
    (tmp_path / "in.deck").write_text(MELT_DECK + "run 1\n" + ENDLESS_COMMANDS[name] + "print finished file finished\n")
    command = kohort.build_command("lammps", "in.deck", "--every=1000000000", "--", "-screen", "none", ranks=ranks)
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until((tmp_path / "started").exists)
            # Lets the commands begin. An earlier signal must have the same outcome.
            time.sleep(0.3)
            process.send_signal(stop_signal)
            assert f"by {stop_signal.name}" in process.communicate(timeout=TIMEOUT_SECONDS)[0]
        finally:
            process.kill()
    assert process.returncode == 75
    assert list(read_deck_result(kohort)["input_step"]) == [0]
    assert not (tmp_path / "finished").exists()
