"""Decks and log readers that the tests of `kohort lammps` share."""

import re
import shutil

import numpy as np
import pytest

from support.program import ROOT, Result, run_command

requires_lammps = pytest.mark.skipif(
    not shutil.which("lmp") and "Open MPI" not in run_command(ROOT, "mpirun", "--version"),
    reason="Debian's LAMMPS needs Open MPI; put an lmp that is built with this MPI on PATH",
)

SETUP_TEMPLATE = """
units lj
lattice fcc 0.8442
region box {region}
create_box 2 box
region filled block 0 5 0 5 0 5
create_atoms 1 region filled
set group all type/fraction 2 0.3 1
mass 1 1.0
mass 2 2.5
velocity all create 1.4 87287 loop geom
velocity all set 0.5 0 0 sum yes units box
pair_style lj/cut 2.5
pair_coeff * * 1.0 1.0
neigh_modify every 1 delay 0 check yes
"""
THERMO_COMMANDS = """
compute t all temp/com
compute_modify t dynamic/dof yes
thermo_style custom step atoms c_t pe press lx xy
thermo_modify format float %.15g lost ignore
thermo 10
"""
CUBE_DECK = SETUP_TEMPLATE.format(region="block 0 5 0 5 0 5") + THERMO_COMMANDS
TALL_DECK = "boundary p p f\n" + SETUP_TEMPLATE.format(region="block 0 5 0 5 -0.1 40") + THERMO_COMMANDS

PERTURBED_ALLOCATIONS = {"MALLOC_PERTURB_": "191", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def read_thermo_lines(log_path):
    """Returns the thermodynamic output lines of a log: step, atom count, temperature and four more values."""
    return re.findall(r"^ *\d+ +\d+(?: +[-+.e\d]+){5} *$", log_path.read_text(), re.MULTILINE)


def read_thermo_values(log_path):
    return np.array([row.split() for row in read_thermo_lines(log_path)], float)


def run_deck(kohort, deck, *arguments, **options):
    (kohort.directory / "in.deck").write_text(deck)
    return kohort("lammps", "in.deck", "--every=10", *arguments, "--", "-screen", "none", **options)


def read_deck_result(kohort):
    return Result(kohort.directory / "deck.kohort.h5md")
