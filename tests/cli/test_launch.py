"""Unsupported launches fail with an error message, under any MPI."""

import fcntl
import os
import re
import subprocess
import termios

import pytest

from support.program import DATA_DIRECTORY, ENVIRONMENT, PROGRAM, ROOT, TIMEOUT_SECONDS, run_command

RUN_ARGUMENTS = ["run", DATA_DIRECTORY / "flow2d.h5md", "--units=lj"]
OTHER_PROGRAM_SOURCE = """
#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""


@pytest.mark.mpi
@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
def test_mpirun_cannot_be_shared(tmp_path, order):
    (tmp_path / "other.c").write_text(OTHER_PROGRAM_SOURCE)
    run_command(tmp_path, "mpicc", "other.c", "-o", "other")
    first, last = [[PROGRAM, *RUN_ARGUMENTS], ["./other"]][::order]
    command = ["mpirun", "-n", "1", *first, ":", "-n", "1", *last]
    process = subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
    )
    assert process.returncode != 0
    assert "cannot share an mpirun" in process.stderr


def test_ranks_without_shared_communicator_are_rejected(kohort, tmp_path):
    srun = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"}
    assert "4 ranks were started, but MPI left each alone" in kohort.run_expecting_failure(
        *RUN_ARGUMENTS, "-o=r.h5md", env=srun, status=2
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", [{}, {"SLURM_STEP_NUM_TASKS": "1"}], ids=["batch script", "one task"])
def test_one_process_of_a_slurm_job_runs_alone(kohort, step):
    assert (
        kohort.run(*RUN_ARGUMENTS[1:], env={"SLURM_PROCID": "0", "SLURM_NTASKS": "4"} | step).get_bytes()
        == kohort.run(*RUN_ARGUMENTS[1:]).get_bytes()
    )


@pytest.mark.parametrize("rank_variables", [{}, {"PMI_RANK": "0", "PMI_SIZE": "4"}, {"PMIX_RANK": "0"}])
def test_help_and_version_never_start_mpi(kohort, rank_variables):
    environment = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"} | rank_variables
    assert kohort("--version", env=environment).stdout.startswith("kohort ")
    assert "Usage: kohort run" in kohort("run", "--help", env=environment).stdout


@pytest.mark.mpi
def test_version_is_printed_once_under_mpirun(kohort):
    assert kohort("--version", ranks=2).stdout == kohort("--version").stdout


def test_single_process_command_runs_in_any_slurm_task(kohort):
    environment = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"}
    assert "frames" in kohort("info", RUN_ARGUMENTS[1], env=environment).stdout
    assert "unexpected argument '--wrong'" in kohort.run_expecting_failure("run", "--wrong", env=environment, status=2)


@pytest.mark.mpi
@pytest.mark.parametrize("rank_variables", [{}, {"PMI_RANK": "0", "PMI_SIZE": "4"}])
def test_shell_of_interactive_slurm_step_runs_alone(kohort, rank_variables):
    shell = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "4000", "SLURM_TASK_PID": "1"}
    controller, terminal = os.openpty()
    with os.fdopen(controller), os.fdopen(terminal):
        options = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)}
        assert "1 rank " in kohort.run(*RUN_ARGUMENTS[1:], env=shell | rank_variables, **options).output
    assert "2 ranks " in kohort.run(*RUN_ARGUMENTS[1:], env=shell, ranks=2).output


def test_step_started_from_interactive_shell_is_parallel(kohort):
    task = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "4000", "PMI_ID": "0"}
    assert "4 ranks were started" in kohort.run_expecting_failure(
        *RUN_ARGUMENTS, "-o=r.h5md", env=task, status=2, start_new_session=True
    )


@pytest.mark.mpi
def test_suggested_binding_option_unbinds_rank(tmp_path):
    def run_with_binding(*binding):
        return run_command(
            tmp_path, "mpirun", "-n", "1", *binding, PROGRAM, *RUN_ARGUMENTS, "-o=r.h5md", "--force", "--threads=2"
        )

    hint = re.search(
        "bound to one core; for threads, give mpirun `.*` or `(.*)`", run_with_binding("--bind-to", "hwthread")
    )[1]
    assert ("bound to one core" in run_with_binding(*hint.split())) == (len(os.sched_getaffinity(0)) == 1)


@pytest.mark.mpi
def test_lammps_linked_to_another_mpi_is_rejected(kohort, tmp_path):
    """The mock has the functions that are looked up, and an MPI of its own. Calling any of them would crash."""
    declarations = (ROOT / "driver/src/lammps/library.rs").read_text().partition("\nfunctions! {")[2].partition("}")[0]
    names = ["PMPI_Init", *(f"lammps_{name}" for name in re.findall(r"(\w+)\(", declarations))]
    (tmp_path / "mock.c").write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    run_command(tmp_path, "cc", "-shared", "-fPIC", "mock.c", "-o", "mock.so")
    for ranks in (None, 2):
        message = kohort.run_expecting_failure("lammps", "in.deck", "--every=10", "--library=mock.so", ranks=ranks)
        assert "linked to another MPI than kohort" in message
