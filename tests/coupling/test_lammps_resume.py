"""Where `kohort lammps` stores its frames, and how `--resume` finds its position among them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.lammps_decks import requires_lammps
from support.program import Result, run_command

pytestmark = [pytest.mark.lammps, requires_lammps]

THERMO_COMMANDS = """
fix 1 all nve
compute t all temp/com
thermo_style custom step c_t
thermo_modify format float %.15g
thermo 10
"""
MELT_DECK = (
    """
units lj
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.5 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
"""
    + THERMO_COMMANDS
)


def run_deck(kohort, deck, *options, **expectations):
    (kohort.directory / "in.deck").write_text(deck)
    return kohort("lammps", "in.deck", "--every=10", "-o=r.h5md", *options, "--", "-screen", "none", **expectations)


def run_lmp(directory, deck):
    """Returns the step and the temperature of each line that `lmp` logs."""
    (directory / "alone.deck").write_text(deck)
    run_command(directory, "lmp", "-in", "alone.deck", "-log", "alone.log", "-screen", "none")
    runs = (directory / "alone.log").read_text().split("Loop time")[:-1]
    return np.concatenate([np.loadtxt(run.rpartition("c_t")[2].splitlines(), ndmin=2) for run in runs])


def check_against_log(directory, log):
    result = Result(directory / "r.h5md")
    assert list(result["input_step"]) == list(log[:, 0])
    assert_allclose(result["system_temperature"], log[:, 1], rtol=1e-5)


def format_stages(*step_counts, commands_between=""):
    return f"{commands_between}reset_timestep 0\n".join(f"run {step_count}\n" for step_count in step_counts)


def test_changing_directory_does_not_move_result(kohort, tmp_path):
    (tmp_path / "stage").mkdir()
    (tmp_path / "stage/r.h5md").write_text("precious")
    run_deck(kohort, MELT_DECK + "shell cd stage\nrun 20\n")
    check_against_log(tmp_path, run_lmp(tmp_path, MELT_DECK + "run 20\n"))
    assert {path.name: path.read_text() for path in (tmp_path / "stage").iterdir()} == {"r.h5md": "precious"}
    assert not (tmp_path / "r.h5md.partial").exists()


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("stopped_step_counts", "complete_step_counts", "commands_between", "ranks"),
    [
        ((30, 10), (30, 50), "", None),
        ((50, 10), (50, 30), "", 2),
        ((20,), (30, 20), "", None),
        ((20, 20, 0), (20, 20, 20), "velocity all scale 1.5\n", 2),
    ],
    ids=["longer stage", "shorter stage", "stopped before the reset", "stages that start at one temperature"],
)
def test_rerun_deck_resumes_across_reset_timestep(
    kohort, tmp_path, stopped_step_counts, complete_step_counts, commands_between, ranks
):
    deck = MELT_DECK + format_stages(*complete_step_counts, commands_between=commands_between)
    run_deck(kohort, MELT_DECK + format_stages(*stopped_step_counts, commands_between=commands_between))
    run_deck(kohort, deck, "--resume", ranks=ranks)
    check_against_log(tmp_path, run_lmp(tmp_path, deck))
    complete_bytes = (tmp_path / "r.h5md").read_bytes()
    run_deck(kohort, deck, "--resume")
    assert (tmp_path / "r.h5md").read_bytes() == complete_bytes


@pytest.mark.parametrize(
    ("checkpoint", "remaining_commands"),
    [
        ("first.10", "run 50 upto\nreset_timestep 0\nrun 40\n"),
        ("second.10", "run 40 upto\n"),
        ("second.15", "run 40 upto\n"),
        ("second.25", "run 40 upto\n"),
    ],
)
def test_restart_finds_its_stage(kohort, tmp_path, checkpoint, remaining_commands):
    run_deck(kohort, MELT_DECK + "restart 5 first.*\nrun 50\nreset_timestep 0\nrestart 5 second.*\nrun 25\n")
    run_deck(kohort, f"read_restart {checkpoint}\n{THERMO_COMMANDS}{remaining_commands}", "--resume")
    check_against_log(tmp_path, run_lmp(tmp_path, MELT_DECK + format_stages(50, 40)))


def test_restart_that_resets_step_appends_stage_once(kohort, tmp_path):
    first_job = MELT_DECK + "fix 2 all langevin 1.5 1.5 0.1 7\nrun 40\nwrite_restart saved\n"
    second_job = f"read_restart saved\n{THERMO_COMMANDS}fix 2 all langevin 3 3 0.1 8\nreset_timestep 0\nrun 60\n"
    for deck in (first_job, second_job, second_job):
        run_deck(kohort, deck, "--resume")
    check_against_log(tmp_path, np.concatenate([run_lmp(tmp_path, deck) for deck in (first_job, second_job)]))


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (MELT_DECK.replace("87287", "11") + format_stages(30, 50), "at step 0: its atoms have other positions"),
        (MELT_DECK.replace("0.8442", "0.8") + "run 50\n", "at step 0: its period along cell edge 1"),
        (MELT_DECK + "fix 2 all langevin 5 5 0.01 7\n" + format_stages(30, 50), "at step 10: its temperature"),
        (MELT_DECK + format_stages(20, 50), "falls back from 20 to 0, but the result goes on to step 30"),
        (MELT_DECK + format_stages(40, 50), "goes on to step 40, but the result's step falls back after 30"),
        (MELT_DECK + "velocity all scale 9\nreset_timestep 1000\nrun 10\n", "at step 1000: its temperature"),
    ],
    ids=["seed", "density", "thermostat", "earlier reset", "later reset", "later steps"],
)
def test_resume_rejects_another_simulation(kohort, tmp_path, deck, message):
    run_deck(kohort, MELT_DECK + format_stages(30, 10))
    stored_bytes = (tmp_path / "r.h5md").read_bytes()
    assert message in run_deck(kohort, deck, "--resume", status=1).stderr
    assert [path.read_bytes() for path in tmp_path.glob("r.h5md*")] == [stored_bytes]


@pytest.mark.parametrize(
    ("last_commands", "options", "status"),
    [("run 10\n", ["--wall-time=0"], 75), ("no_such_command\n", [], 1)],
    ids=["stopped", "deck error"],
)
def test_incomplete_forced_run_keeps_old_result(kohort, tmp_path, last_commands, options, status):
    (tmp_path / "r.h5md").write_text("old")
    run_deck(kohort, MELT_DECK + "run 20\n" + last_commands, "--force", *options, status=status)
    assert (tmp_path / "r.h5md").read_text() == "old"
    run_deck(kohort, MELT_DECK + "run 40\n", "--resume")
    check_against_log(tmp_path, run_lmp(tmp_path, MELT_DECK + "run 40\n"))
