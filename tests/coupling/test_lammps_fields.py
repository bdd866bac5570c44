"""The fields of `kohort lammps` and of its dumps, against what LAMMPS computes for the same simulation."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.lammps_decks import PERTURBED_ALLOCATIONS, read_deck_result, requires_lammps, run_deck
from support.lammps_molecules import MOLECULES
from support.program import run_command

pytestmark = [pytest.mark.lammps, requires_lammps]

VIRIAL_OPTION = "--set=input.virial=true"
PRESSURE_COMMANDS = """
compute kinetic all pressure thermo_temp ke
thermo_style custom step vol c_kinetic press pxx pyy pzz pxy pxz pyz
thermo_modify format float %.15g
thermo 10
"""
FLUID_TEMPLATE = (
    """
units {units}
lattice fcc {lattice}
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 {mass}
velocity all create {temperature} 1 loop geom
pair_style lj/cut $(2 * {sigma})
pair_coeff * * {epsilon} {sigma}
timestep {timestep}
fix 1 all nve
"""
    + PRESSURE_COMMANDS
)
LJ_FLUID = FLUID_TEMPLATE.format(units="lj", lattice=1.1, mass=1, temperature=3, sigma=1, epsilon=1, timestep=0.005)
ARGON_FLUID = FLUID_TEMPLATE.format(
    units="metal", lattice=5.2, mass=39.948, temperature=360, sigma=3.4, epsilon=0.0103, timestep=0.01
)
WATER = (
    """
units real
atom_style full
lattice sc 3.1
region box block 0 7 0 7 0 7
create_box 2 box bond/types 1 angle/types 1 extra/bond/per/atom 2 extra/angle/per/atom 1 extra/special/per/atom 2
molecule m water.txt
create_atoms 0 box mol m 1
set type 1 charge -0.8476
set type 2 charge 0.4238
mass 1 15.9994
mass 2 1.008
pair_style lj/cut/coul/long 6
pair_coeff * * 0 0
pair_coeff 1 1 0.1553 3.166
kspace_style pppm 1e-4
bond_style harmonic
bond_coeff 1 300 1.0
angle_style harmonic
angle_coeff 1 50 109.4712
velocity all create 300 1 loop geom
timestep 1
"""
    + PRESSURE_COMMANDS
)
PLANAR_FLUID = (
    """
dimension 2
lattice hex 0.95
region box block 0 40 0 25 -0.1 0.1
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 2 1 loop geom
pair_style lj/cut 2.5
pair_coeff * * 1 1
fix 1 all npt temp 2 2 0.5 iso 8 8 1
fix 2 all enforce2d
"""
    + PRESSURE_COMMANDS
)
# The deck and the number of ranks.
PRESSURE_DECKS = {
    "several runs": (LJ_FLUID + "run 15\nrun 15 pre no\nclear\n" + LJ_FLUID + "run 10\n", 2),
    "metal units": (ARGON_FLUID + "run 20\n", None),
    "barostat in 2D": (PLANAR_FLUID + "run 20\n", None),
    "kspace and shake": (WATER + "fix 1 all nve\nfix 2 all shake 1e-8 200 0 b 1 a 1\nrun 20\n", 2),
    "kspace and bodies": (WATER + "fix 1 all rigid/small molecule\nrun 20\n", None),
}


def read_pressure_log(path):
    """Returns the output of `PRESSURE_COMMANDS` for the multiples of 10 steps, without a step that a run repeats."""
    lines = re.findall(r"^ *\d*0(?: +[-+.e\d]+){9} *$", path.read_text(), re.MULTILINE)
    rows = np.array([line.split() for line in lines], float)
    return rows[np.diff(rows[:, 0], prepend=-1) != 0]


def compute_mean_pressure(result):
    return (result["pressure"] * result["volume"]).sum(axis=1) / result["volume"].sum(axis=1)


@pytest.mark.mpi
@pytest.mark.parametrize("name", PRESSURE_DECKS)
def test_virial_gives_pressure_of_lammps_and_changes_no_output(kohort, tmp_path, name):
    deck, ranks = PRESSURE_DECKS[name]
    (tmp_path / "water.txt").write_text(MOLECULES["water"])
    run_deck(kohort, deck, VIRIAL_OPTION, "--neurons=8", ranks=ranks, env=PERTURBED_ALLOCATIONS)
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    run_command(tmp_path, *launcher, "lmp", "-in", "in.deck", "-log", "alone.log", "-screen", "none")
    log = read_pressure_log(tmp_path / "alone.log")
    np.testing.assert_array_equal(read_pressure_log(tmp_path / "log.lammps"), log)

    result = read_deck_result(kohort)
    assert list(result["input_step"]) == list(log[:, 0])
    volume = log[:, 1]
    assert_allclose(result["volume"].sum(axis=1), volume, rtol=1e-5)
    # LAMMPS counts the fitted flows as heat. Far from equilibrium, they do not hold their share of the energy.
    tolerance = log[:, 2] * (0.1 if "kspace" in name else 0.03)
    assert (np.abs(compute_mean_pressure(result) - log[:, 3]) < tolerance).all()
    mean_stress = np.einsum("fk,fkc->fc", result["volume"], result["stress"]) / volume[:, None]
    assert (np.abs(mean_stress + log[:, 4:]) < 1.5 * tolerance[:, None]).all()


def test_pressure_is_within_a_thousandth_from_the_simulation_and_from_its_dump(kohort, tmp_path):
    columns = {name: [f"c_{name}[{index}]" for index in range(1, 7)] for name in ["virial", "stress"]}
    deck = ARGON_FLUID + "compute virial all stress/atom NULL virial\ncompute stress all stress/atom NULL\n"
    deck += f"dump d all custom 100 fluid.dump mass x y z vx vy vz {' '.join(columns['virial'] + columns['stress'])}\n"
    (tmp_path / "in.deck").write_text(deck + "thermo 100\nrun 200\n")
    kohort("lammps", "in.deck", "--every=100", "--neurons=8", f"--set=input.stress={columns['stress']}")
    results = [read_deck_result(kohort)]
    for key, names in columns.items():
        results.append(kohort.run("fluid.dump", "--units=metal", "--neurons=8", f"--set=input.{key}={names}"))
    expected = read_pressure_log(tmp_path / "log.lammps")[:, 3]
    for result in results:
        assert_allclose(compute_mean_pressure(result)[1:], expected[1:], rtol=1e-3)


def read_last_dump_frame(path):
    return np.loadtxt(path.read_text().split("ITEM: ATOMS")[-1].splitlines()[1:])


SHOCK_DECK = """
boundary s p p
lattice fcc 1.0855
region box block 0 40 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1
pair_style lj/cut 2.5
pair_coeff * * 1 1
region piston block INF 1.9 INF INF INF INF
group piston region piston
velocity all create 0.1 1
velocity piston set 2 0 0 units box
fix 1 all nve
fix 2 piston setforce 0 0 0
timestep 0.006
dump d all custom 400 shock.dump x vx
run 400
"""


def test_shock_has_density_jump_of_its_atoms(kohort, tmp_path):
    run_deck(kohort, SHOCK_DECK, "--neurons=64")
    result = read_deck_result(kohort)
    x, velocity = read_last_dump_frame(tmp_path / "shock.dump").T
    front = x[velocity > 1.5].max()
    area = np.prod(result["box/edges"][-1].diagonal()[1:])
    expected_densities = []
    actual_densities = []
    for low, high in [(x.min() + 6, front - 4), (front + 6, x.max() - 6)]:
        coordinates = np.sort(x[(x > low) & (x < high)])
        length_per_atom = np.polyfit(np.arange(len(coordinates)), coordinates, 1)[0]
        expected_densities.append(1 / (length_per_atom * area))
        is_inside = (result["position"][-1, :, 0] > low) & (result["position"][-1, :, 0] < high)
        actual_densities.append(np.average(result["number_density"][-1, is_inside], 0, result["volume"][-1, is_inside]))
    assert np.divide(*expected_densities) > 1.1
    assert np.divide(*actual_densities) == pytest.approx(np.divide(*expected_densities), rel=0.02)
    assert actual_densities == pytest.approx(expected_densities, rel=0.02)


COUETTE_DECK = """
boundary p p f
lattice fcc 0.8
region box block 0 7 0 6 -0.25 15.75
create_box 1 box
create_atoms 1 box
mass 1 1
region low block INF INF INF INF INF 1.3
region high block INF INF INF INF 14.2 INF
group low region low
group high region high
group fluid subtract all low high
pair_style lj/cut 2
pair_coeff * * 1 1
velocity fluid create 2 1
velocity fluid ramp vx -20 20 z 2.2 24.3 sum yes units box
fix 1 low move linear -20 0 0 units box
fix 2 high move linear 20 0 0 units box
fix 3 fluid nve
dump d fluid custom 100 couette.dump z vx vy vz
run 100
"""


def test_couette_flow_has_its_shear_rate_and_no_shear_heating(kohort, tmp_path):
    run_deck(kohort, COUETTE_DECK, "--grid=2x2x4", "--set=track.refine=false")
    result = read_deck_result(kohort)
    atoms = read_last_dump_frame(tmp_path / "couette.dump")
    atoms = atoms[np.abs(atoms[:, 0] - 13.25) < 6.5]
    profile = np.polyfit(atoms[:, 0], atoms[:, 1], 1)
    atoms[:, 1] -= np.polyval(profile, atoms[:, 0])
    temperature = np.mean(atoms[:, 1:] ** 2)

    is_inside = np.abs(result["position"][-1, :, 2] - 13.25) < 6.5
    gradients = result["velocity_gradient"][:, is_inside]
    assert gradients[..., 0, 2].mean() == pytest.approx(profile[0], rel=0.02)
    assert result["temperature"][-1, is_inside].mean() == pytest.approx(temperature, rel=0.02)
    assert np.mean(result["thermal_speed"][-1, is_inside] ** 2) / 3 > 1.2 * temperature


EJECTED_ATOM_DECK = """
units metal
boundary p p f
lattice fcc 3.615 origin 0.25 0.25 0.25
region box block 0 6 0 6 -1 60
create_box 1 box
region slab block INF INF INF INF 0 6
create_atoms 1 region slab
group slab type 1
create_atoms 1 single 4 4 20
group ejected subtract all slab
mass 1 63.546
pair_style lj/cut 5.8
pair_coeff * * 0.4 2.333
velocity slab create 200 1
velocity ejected set 100 0 770 units box
fix 1 all nve
compute slab slab temp
fix t all ave/time 10 1 10 c_slab file slab.txt
run 20
"""


@pytest.mark.mpi
def test_ejected_atom_is_stored_with_its_id_and_heats_no_neuron(kohort, tmp_path):
    run_deck(kohort, EJECTED_ATOM_DECK, ranks=2)
    result = read_deck_result(kohort)
    slab_temperatures = np.loadtxt(tmp_path / "slab.txt")[:, 1]
    assert np.average(result["temperature"][0], 0, result["count"][0]) == pytest.approx(slab_temperatures[0], rel=0.05)
    assert (result["temperature"].max(axis=1) < 1.5 * slab_temperatures).all()
    assert result["outliers/id/value"].tolist() == [[result["atoms"][0]]] * 3
    assert_allclose(result["outliers/position/value"][-1, 0], np.multiply([4, 4, 20], 3.615) + [2, 0, 15.4], rtol=1e-6)


GRANULAR_DECK = """
units si
atom_style sphere
comm_modify vel yes
lattice sc 0.0015 origin 0.5 0.5 0.5
region box block 0 12 0 12 0 12
create_box 1 box
create_atoms 1 box
set atom * diameter 0.001 density 2500
variable u atom random(-0.1,0.1,1)
velocity all set v_u v_u v_u units box
neighbor 0.0005 bin
pair_style gran/hooke/history 1000 NULL 2000 NULL 0.5 1
pair_coeff * *
fix 1 all nve/sphere
timestep 5e-6
dump d all custom 10 grains.dump vx vy vz
run 10
"""


def test_grains_have_a_granular_temperature(kohort, tmp_path):
    process = run_deck(kohort, GRANULAR_DECK)
    result = read_deck_result(kohort)
    expected = read_last_dump_frame(tmp_path / "grains.dump").var(axis=0, ddof=1).mean()
    assert "temperature" not in result
    assert result["system_granular_temperature"][-1] == pytest.approx(expected, rel=1e-4)
    assert np.average(result["granular_temperature"][-1], 0, result["count"][-1]) == pytest.approx(expected, rel=0.02)
    assert "granular, 0.003" in process.stdout
