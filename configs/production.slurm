#!/usr/bin/env bash
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=64
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Slurm sends this to the ranks five minutes before the limit. All of them stop at the next frame.
#SBATCH --signal=USR1@300
#
#   sbatch production.slurm in.deck production.toml
#
# The deck should write restart files, begin from the latest one if there is one, and `run N upto`.
set -u

srun kohort lammps "$1" --config "$2" --every 100 --resume
status=$?

# 75 means that the run was stopped early, and has left a whole result to go on from.
if ((status == 75)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
