"""The degrees of freedom that `kohort lammps` takes from a deck's fixes, against the temperatures of LAMMPS itself."""

import numpy as np
import pytest

from support.lammps_decks import (
    CUBE_DECK,
    THERMO_COMMANDS,
    read_deck_result,
    read_thermo_values,
    requires_lammps,
    run_deck,
)
from support.lammps_molecules import MOLECULES
from support.program import run_command

pytestmark = [pytest.mark.lammps, requires_lammps]

MOLECULAR_TEMPLATE = """
units real
atom_style molecular
{lattice}
create_box 2 box bond/types 1 angle/types 1 extra/bond/per/atom 3 extra/angle/per/atom 1 extra/special/per/atom 3
molecule m molecule.txt
create_atoms 0 box mol m 1
mass 1 15.9994
mass 2 1.008
pair_style lj/cut 7
pair_coeff * * 0.02 1.5
bond_style harmonic
bond_coeff 1 300 1.0
angle_style harmonic
angle_coeff 1 50 109.4712
velocity all create 900 1 loop geom
timestep 1
"""
# Molecules lie across the periodic faces, and across the faces between ranks.
TILTED_LATTICE = "lattice sc 5\nregion box prism 0 4 0 4 0 4 1 0 1"
CUBIC_LATTICE = "lattice sc 5\nregion box block 0 4 0 4 0 4"
PLANAR_LATTICE = "dimension 2\nlattice sq 5\nregion box block 0 6 0 6 -0.1 0.1"
SHAKE_COMMANDS = "fix 1 all nve\nfix 2 all shake 1e-10 200 0 b 1"
HALF_GROUP_COMMANDS = "group low molecule <= 32\ngroup high subtract all low\n"


def simulate_molecules(kohort, molecule, commands, *arguments, lattice=TILTED_LATTICE, **options):
    (kohort.directory / "molecule.txt").write_text(MOLECULES[molecule])
    deck = MOLECULAR_TEMPLATE.format(lattice=lattice) + THERMO_COMMANDS + commands + "\nrun 20\n"
    process = run_deck(kohort, deck, *arguments, **options)
    return read_thermo_values(kohort.directory / "log.lammps"), read_deck_result(kohort), process.stderr


DEPOSIT_COMMANDS = "\nregion core block 1.5 3 1.5 3 1.5 3\nfix 3 all deposit 4 0 4 7 region core near 0.4 mol m "
# The molecule, the commands, the lattice and the number of ranks.
CONSTRAINED_DECKS = {
    "flexible hydrogens": ("water", "fix 1 all nve", TILTED_LATTICE, None),
    "shake with an angle": ("water", SHAKE_COMMANDS + " a 1", TILTED_LATTICE, 3),
    "rattle": ("water", SHAKE_COMMANDS.replace("shake", "rattle"), TILTED_LATTICE, None),
    "shake in 2D": ("dimer", SHAKE_COMMANDS + "\nfix 3 all enforce2d", PLANAR_LATTICE, None),
    "shake by mass": ("methyl", "fix 1 all nvt temp 300 300 50\nfix 2 all shake 1e-8 200 0 m 1.008", TILTED_LATTICE, 2),
    "small bodies": ("water", "fix 1 all rigid/nvt/small molecule temp 300 300 50", TILTED_LATTICE, 3),
    "bodies in 2D": ("water", "fix 1 all rigid molecule\nfix 3 all enforce2d", PLANAR_LATTICE, 2),
    "linear bodies": (
        "rod",
        HALF_GROUP_COMMANDS + "fix 1 low rigid/small molecule\nfix 2 high rigid/nve molecule",
        TILTED_LATTICE,
        2,
    ),
    "one large body": ("water", HALF_GROUP_COMMANDS + "fix 1 all rigid group 1 low\nfix 2 high nve", TILTED_LATTICE, 3),
    "deposited clusters": ("water", SHAKE_COMMANDS + " a 1 mol m" + DEPOSIT_COMMANDS + "shake 2", CUBIC_LATTICE, None),
    "deposited bodies": (
        "water",
        "fix 1 all rigid/small molecule mol m" + DEPOSIT_COMMANDS + "rigid 1",
        CUBIC_LATTICE,
        2,
    ),
}


@pytest.mark.mpi
@pytest.mark.parametrize("name", CONSTRAINED_DECKS)
def test_system_temperature_equals_temp_com_with_constraints(kohort, name):
    molecule, commands, lattice, ranks = CONSTRAINED_DECKS[name]
    thermo_values, result, _ = simulate_molecules(kohort, molecule, commands, lattice=lattice, ranks=ranks)
    assert list(result["atoms"]) == list(thermo_values[:, 1])
    assert (thermo_values[-1, 1] > thermo_values[0, 1]) == ("deposit" in commands)
    np.testing.assert_allclose(result["system_temperature"], thermo_values[:, 2], rtol=3e-6)


def log_thermal_energy(group):
    """Returns commands that log 2 KE / k_B of a group about its center of mass, in place of the temperature."""
    return f"""
compute ke {group} ke
variable drift equal mass({group})*(vcm({group},x)^2+vcm({group},y)^2+vcm({group},z)^2)
variable energy equal (2*c_ke-v_drift*v_mvv2e)/v_boltzmann
thermo_style custom step atoms v_energy pe press lx xy
thermo_modify format float %.15g norm no
"""


REAL_CONSTANTS = "variable mvv2e equal 48.88821291^2\nvariable boltzmann equal 0.0019872067\n"
LJ_CONSTANTS = "variable mvv2e equal 1\nvariable boltzmann equal 1\n"


@pytest.mark.parametrize("commands", [SHAKE_COMMANDS + " a 1", "fix 1 all rigid/small molecule"])
@pytest.mark.parametrize(("atom_type", "atom_count", "dof_per_atom"), [(1, 64, 2.8106), (2, 128, 1.5947)])
def test_rigid_water_has_published_dof_per_atom(kohort, commands, atom_type, atom_count, dof_per_atom):
    commands += f"\ngroup selected type {atom_type}\n" + REAL_CONSTANTS + log_thermal_energy("selected")
    thermo_values, result, _ = simulate_molecules(kohort, "water", commands, "--set=input.group=selected")
    np.testing.assert_allclose(
        thermo_values[:, 2] / result["system_temperature"], atom_count * dof_per_atom - 3, rtol=5e-5
    )


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("flags", "mobile_group", "expected_dof"),
    [
        ("torque * off off on force 1*32 on off off", "all", 32 * 2 + 32 * 4),
        ("force *32 off off off torque 1*32 off off off", "high", 32 * 6),
    ],
)
def test_rigid_flags_remove_axes(kohort, flags, mobile_group, expected_dof):
    commands = HALF_GROUP_COMMANDS + f"velocity all set 0 0 0\nfix 1 all rigid molecule {flags} langevin 300 300 20 7\n"
    commands += REAL_CONSTANTS + log_thermal_energy(mobile_group)
    thermo_values, result, _ = simulate_molecules(kohort, "water", commands, ranks=2)
    np.testing.assert_allclose(thermo_values[1:, 2] / result["system_temperature"][1:], expected_dof - 3, rtol=1e-5)


@pytest.mark.mpi
def test_constraint_to_a_held_atom_is_counted_on_its_partner(kohort):
    commands = "group light type 2\n" + SHAKE_COMMANDS.replace("all nve", "light nve") + "\n"
    thermo_values, result, _ = simulate_molecules(
        kohort, "dimer", commands + REAL_CONSTANTS + log_thermal_energy("light"), ranks=2
    )
    np.testing.assert_allclose(thermo_values[:, 2] / result["system_temperature"], 64 * 2 - 3, rtol=1e-5)


# 150 atoms in the wall, and 350 in the fluid.
WALL_DECK = (
    CUBE_DECK + "region wall block INF INF INF INF INF 1.2\ngroup wall region wall\ngroup fluid subtract all wall\n"
)
AT_REST = "velocity wall set 0 0 0\nfix 1 all nve\n"
IN_PLANE = "velocity wall set NULL NULL 0\nfix 1 all nve\n"
ON_LINE = "velocity wall set NULL 0 0\nfix 1 all nve\n"

# The commands, the group whose atoms are mobile, and their degrees of freedom.
HELD_ATOM_CASES = {
    "no integrator": ("fix 1 fluid nvt temp 0.7 0.7 0.1", "fluid", 1050),
    "setforce": (AT_REST + "fix 2 wall setforce 0 0 0", "fluid", 1050),
    "setforce in a region": (
        AT_REST + "region deep block INF INF INF INF INF 1.05\nfix 2 all setforce 0 0 0 region deep",
        "fluid",
        1050,
    ),
    "setforce and aveforce": (AT_REST + "fix 2 wall setforce 0 0 NULL\nfix 3 wall aveforce NULL NULL 1", "fluid", 1050),
    "setforce on one axis": (IN_PLANE + "fix 2 wall setforce NULL NULL 0", "all", 1350),
    "setforce before langevin": (AT_REST + "fix 2 wall setforce 0 0 0\nfix 3 all langevin 1 1 1 7", "all", 1500),
    "redefined setforce": (ON_LINE + "fix 2 wall setforce 0 0 0\nfix 2 wall setforce NULL 0 0", "all", 1200),
    "removed setforce": (AT_REST + "fix 2 wall setforce 0 0 0\nunfix 2", "all", 1500),
    "planeforce": (IN_PLANE + "fix 2 wall planeforce 0 0 2", "all", 1350),
    "lineforce": (ON_LINE + "fix 2 wall lineforce 1 0 0", "all", 1200),
    "move": (
        "velocity wall set 1 0 0 units box\nfix 1 fluid nve\nfix 2 wall move linear 1 0 0 units box",
        "fluid",
        1050,
    ),
    "move on one axis": (
        "velocity wall set NULL NULL 0\nfix 1 fluid nve\nfix 2 wall move linear NULL NULL 0",
        "all",
        1350,
    ),
    "nve/noforce": ("fix 1 fluid nve\nfix 2 wall nve/noforce", "fluid", 1050),
    "run 0 before any integrator": ("run 0\nfix 1 all nve", "all", 1500),
}


@pytest.mark.parametrize("name", HELD_ATOM_CASES)
def test_held_axes_count_in_no_temperature(kohort, tmp_path, name):
    commands, mobile_group, expected_dof = HELD_ATOM_CASES[name]
    run_deck(kohort, WALL_DECK + LJ_CONSTANTS + log_thermal_energy(mobile_group) + commands + "\nrun 10\n")
    result = read_deck_result(kohort)
    assert list(result["count"].sum(1)) == [500, 500]
    thermo_values = read_thermo_values(tmp_path / "log.lammps")[-2:]
    np.testing.assert_allclose(thermo_values[:, 2] / result["system_temperature"], expected_dof - 3, rtol=3e-6)


def test_frozen_grains_are_held(kohort, tmp_path):
    deck = (
        "atom_style sphere\n"
        + WALL_DECK.replace("mass 1 1.0\nmass 2 2.5\n", "")
        + "fix 1 all nve/sphere\nfix 2 wall freeze\n"
    )
    run_deck(kohort, deck + LJ_CONSTANTS + log_thermal_energy("fluid") + "run 10\n")
    np.testing.assert_allclose(
        read_thermo_values(tmp_path / "log.lammps")[:, 2] / read_deck_result(kohort)["system_temperature"], 1047, 3e-6
    )


@pytest.mark.mpi
def test_atoms_outside_a_dynamic_integration_group_are_held_and_have_no_flow(kohort, tmp_path):
    deck = (
        CUBE_DECK
        + "variable top equal 2.2+step/10\nvariable is_low atom z<v_top\ngroup moving dynamic all var is_low every 5\n"
    )
    deck += "fix 1 moving nve\ncompute moving moving temp/com\ncompute_modify moving dynamic/dof yes\n"
    deck += "variable count equal count(moving)\nvariable momentum equal mass(moving)*vcm(moving,x)\n"
    deck += (
        "thermo_style custom step v_count c_moving v_momentum press lx xy\nthermo_modify format float %.15g\nrun 30\n"
    )
    run_deck(kohort, deck, ranks=2)
    thermo_values = read_thermo_values(tmp_path / "log.lammps")
    result = read_deck_result(kohort)
    assert len(set(thermo_values[:, 1])) == 4
    np.testing.assert_allclose(result["system_temperature"], thermo_values[:, 2], rtol=3e-6)
    np.testing.assert_allclose(
        np.nansum(result["mass"] * result["velocity"][..., 0], 1), thermo_values[:, 3], rtol=1e-5
    )


@pytest.mark.parametrize(
    "commands",
    [
        "fix 1 all nve\nfix 2 wall setforce NULL NULL 0",
        "fix 1 all nve\nfix 2 wall planeforce 1 1 0",
    ],
    ids=["individual drifts on a held axis", "oblique plane"],
)
def test_uncountable_constraints_withhold_the_temperature_of_their_neurons(kohort, commands):
    stderr = run_deck(kohort, WALL_DECK + commands + "\nrun 0\n", "--neurons=27").stderr
    assert "unknown degrees of freedom" in stderr
    result = read_deck_result(kohort)
    height = result["position"][0, :, 2]
    assert np.isnan(result["temperature"][0, (height > 0) & (height < 1.5)]).all()
    assert np.isfinite(result["temperature"][0]).any()
    assert np.isnan(result["system_temperature"]).all()


def test_fix_that_removes_dof_in_an_unmodelled_way_withholds_the_temperature(kohort):
    if "POEMS" not in run_command(kohort.directory, "lmp", "-h"):
        pytest.skip("this LAMMPS has no POEMS package")
    _, result, stderr = simulate_molecules(kohort, "methyl", "fix 1 all poems molecule\nrun 0\nquit")
    assert "unknown degrees of freedom" in stderr
    assert np.isnan(result["system_temperature"]).all()
