"""`kohort lammps`, compared with `lmp`."""

import os
import resource
import subprocess

import numpy as np
import pytest

from support import reference
from support.lammps_decks import (
    CUBE_DECK,
    PERTURBED_ALLOCATIONS,
    SETUP_TEMPLATE,
    TALL_DECK,
    THERMO_COMMANDS,
    read_deck_result,
    read_thermo_lines,
    read_thermo_values,
    requires_lammps,
    run_deck,
)
from support.program import ENVIRONMENT, ROOT, TIMEOUT_SECONDS, run_command

pytestmark = [pytest.mark.lammps, requires_lammps]

DECKS = {
    "loops": CUBE_DECK
    + """
fix 1 all nve
variable i loop 4
label again
include "part.in"
if "$i == 2" then "run 10" "print two" elif "$i == 3" "jump SELF onward" else &
   "print other"
next i
jump in.deck again
label onward
variable last string "run 20"
fix 2 all temp/rescale 10 1 1 0 1  # acts at the end of a step, and is defined after the first run
${last}
run 10 pre no post no
quit
run 1000
""",
    "sheared": SETUP_TEMPLATE.format(region="prism 0 5 0 5 0 5 2.4 0 0")
    + THERMO_COMMANDS
    + "fix 1 all nvt/sllod temp 1 1 0.5\nfix 2 all deform 1 xy erate 0.5 remap v\nrun 60\n",
    "breathing": CUBE_DECK
    + "minimize 0 0 5 50\nreset_timestep 0\nfix 1 all npt temp 1 1 0.5 iso 3 3 1\n"
    + "run 45\nwrite_restart end\nrun 15\n",
    # LAMMPS allocates for 16,384 atoms at a time, and reallocates its arrays when it needs more.
    "outgrowing its arrays": """
boundary f f f
region box block -50 50 -50 50 -50 50
region core block -20 20 -20 20 -20 20
create_box 1 box
create_atoms 1 random 16370 1 core
mass 1 1.0
velocity all create 1.4 87287
pair_style zero 1.0
pair_coeff * *
fix 1 all nve
fix 2 all deposit 30 1 2 7 region core
"""
    + THERMO_COMMANDS
    + "run 60\n",
    "deposited and lost": TALL_DECK
    + """
region sky block 0 5 0 5 8 9
fix 1 all nve
fix 2 all deposit 20 2 5 7 region sky near 1 vz -3 -2
region floor block INF INF INF INF INF 0.2
group floor region floor
velocity floor set NULL NULL -12 units box
neighbor 0.01 bin
run 60
""",
    "cleared": "variable n index 20 30\nlabel top\nclear\n"
    + CUBE_DECK
    + "fix 1 all nve\nrun $n\nnext n\njump SELF top\n",
    "flat": "dimension 2\nunits metal\nlattice hex 3.8\n"
    "region box block 0 12 0 8 -0.1 0.1\ncreate_box 1 box\ncreate_atoms 1 box\n"
    "mass 1 39.948\nvelocity all create 50 1 loop geom\npair_style lj/cut 8\npair_coeff * * 0.0103 3.4\n"
    + THERMO_COMMANDS
    + "fix 1 all nve\nfix 2 all enforce2d\nrun 30\n",
}


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [None, 2, 4])
@pytest.mark.parametrize("name", DECKS)
def test_deck_has_thermo_output_and_temperature_of_lmp(kohort, tmp_path, name, ranks):
    (tmp_path / "part.in").write_text("run $(10 * v_i)\n")
    run_deck(kohort, DECKS[name], ranks=ranks)
    lmp_command = ["mpirun", "-n", str(ranks or 1), "lmp", "-in", "in.deck", "-log", "alone.log", "-screen", "none"]
    subprocess.run(lmp_command, cwd=tmp_path, env=ENVIRONMENT, timeout=TIMEOUT_SECONDS, check=True)
    assert read_thermo_lines(tmp_path / "log.lammps") == read_thermo_lines(tmp_path / "alone.log")

    thermo_values = read_thermo_values(tmp_path / "alone.log")[2 if name == "breathing" else 0 :]
    thermo_values = thermo_values[(thermo_values[:, 0] % 10 == 0) & (np.diff(thermo_values[:, 0], prepend=-1) != 0)]
    result = read_deck_result(kohort)
    assert list(result["input_step"]) == list(thermo_values[:, 0])
    assert list(result["atoms"]) == list(thermo_values[:, 1]) == list(result["count"].sum(1))
    np.testing.assert_allclose(result["system_temperature"], thermo_values[:, 2], rtol=3e-6)
    np.testing.assert_allclose(result["box/edges"][:, [0, 1], 0], thermo_values[:, 5:], rtol=1e-12, atol=1e-12)
    assert len(set(thermo_values[:, 1])) > (2 if name == "deposited and lost" else 0)


def test_barostat_trajectory_is_unchanged_with_perturbed_allocations(kohort, tmp_path):
    run_deck(
        kohort, CUBE_DECK + "fix 1 all npt temp 1 1 0.5 iso 3 3 1 drag 1\nrun 30\nrun 30\n", env=PERTURBED_ALLOCATIONS
    )
    run_command(tmp_path, "lmp", "-in", "in.deck", "-log", "alone.log", "-screen", "none")
    assert len(read_thermo_lines(tmp_path / "alone.log")) == 8
    assert read_thermo_lines(tmp_path / "log.lammps") == read_thermo_lines(tmp_path / "alone.log")


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [None, 3])
def test_computes_are_property_sources(kohort, tmp_path, ranks):
    deck = (
        TALL_DECK
        + "compute pe all pe/atom\ncompute same all pe/atom\n"
        + "fix 1 all nve\n"
        + "region sky block 0 5 0 5 8 9\nfix 2 all deposit 9 2 10 7 region sky near 1\n"
    )
    deck += "dump d all custom 10 atoms.* x y z vx vy vz mass c_same\ndump_modify d format float %.17g\n"
    deck += "run 15\nrun 15\n"
    run_deck(kohort, deck, '--set=property=[{source="c_pe",reduce="sum"},{source="c_absent"}]', ranks=ranks)
    result = read_deck_result(kohort)
    for frame in range(1, 4):
        atoms = np.loadtxt(tmp_path / f"atoms.{10 * frame}", skiprows=9)
        reference.check_frame(result, frame, atoms[:, :3], atoms[:, 3:6], atoms[:, 6])
        winners = reference.find_winners(result, frame, atoms[:, :3])
        np.testing.assert_allclose(
            result["c_pe"][frame][winners.is_unambiguous],
            winners.sum(atoms[:, 7])[winners.is_unambiguous],
            rtol=1e-5,
            atol=1e-6,
        )
    assert np.isnan(result["c_absent"]).all()


@pytest.mark.mpi
def test_attributes_variables_fixes_and_columns_are_property_sources(kohort, tmp_path):
    sources = ["radius", "q", "id", "xu", "iy", "fz", "v_energy", "f_start[2]", "c_stress[4]"]
    deck = "atom_style hybrid sphere charge\n" + CUBE_DECK + "set type 2 diameter 0.7 charge -0.5\n"
    deck += "displace_atoms all move 9 17 0 units box\nfix 1 all nve\nfix start all store/state 0 x y\n"
    deck += "compute pe all pe/atom\nvariable energy atom 2*c_pe\ncompute stress all stress/atom NULL virial\n"
    # The dump is defined after the runs, so only kohort requests their tallies.
    deck += f"run 15\nrun 5 pre no\ndump d all custom 20 atoms x y z {' '.join(sources)}\n"
    deck += "dump_modify d format float %.17g\nrun 0\n"
    properties = ",".join(f'{{name="p{index}",source="{source}",reduce="sum"}}' for index, source in enumerate(sources))
    run_deck(kohort, deck, f"--set=property=[{properties}]", ranks=2)
    result = read_deck_result(kohort)
    atoms = np.loadtxt(tmp_path / "atoms", skiprows=9)
    winners = reference.find_winners(result, 2, atoms[:, :3])
    for index, source in enumerate(sources):
        expected = winners.sum(atoms[:, 3 + index])[winners.is_unambiguous]
        np.testing.assert_allclose(result[f"p{index}"][2][winners.is_unambiguous], expected, 1e-5, 1e-4, err_msg=source)


@pytest.mark.parametrize(
    ("source", "message"),
    [("c_t", "per-atom"), ("c_xy[3]", "a column index in 1..=2"), ("v_one", "not an atom-style variable")],
)
def test_invalid_property_source_is_an_error_that_does_not_stop_the_simulation(kohort, tmp_path, source, message):
    deck = CUBE_DECK + "compute xy all property/atom x y\nvariable one equal 1\nfix 1 all nve\nrun 20\n"
    stderr = run_deck(kohort, deck, f'--set=property=[{{name="p",source="{source}"}}]', status=1).stderr
    assert f"property source {source}: " in stderr
    assert message in stderr
    assert read_thermo_values(tmp_path / "log.lammps")[-1, 0] == 20


@pytest.mark.mpi
def test_input_group_selects_a_lammps_group_once_it_is_defined(kohort, tmp_path):
    deck = CUBE_DECK + "fix 1 all nve\ngroup unused type 1\ngroup heavy type 2\ngroup unused delete\nrun 15\n"
    deck += "region low block INF INF INF INF INF 2.2\ngroup low dynamic heavy region low every 1\n"
    deck += "compute low low temp/com\nvariable count equal count(low)\ncompute_modify low dynamic/dof yes\n"
    deck += "thermo_style custom step v_count c_low pe press lx xy\nthermo_modify format float %.15g\nrun 35\n"
    process = run_deck(kohort, deck, "--set=input.group=low", ranks=2)
    assert "No frame is mapped until the deck defines it" in process.stderr
    thermo_values = read_thermo_values(tmp_path / "log.lammps")[-4:]
    result = read_deck_result(kohort)
    assert list(result["input_step"]) == list(thermo_values[:, 0]) == [20, 30, 40, 50]
    assert list(result["atoms"]) == list(thermo_values[:, 1])
    np.testing.assert_allclose(result["system_temperature"], thermo_values[:, 2], rtol=3e-6)

    error = kohort.run_expecting_failure("lammps", "in.deck", "--every=10", "--set=input.group=lwo", "-o", "other.h5md")
    assert "input.group is `lwo`, but the groups at step 50 are: all, low, heavy" in error


@pytest.mark.mpi
def test_restart_from_an_earlier_checkpoint_extends_the_result(kohort, tmp_path):
    run_deck(kohort, CUBE_DECK + "fix 1 all nve\nrestart 25 saved.*\nrun 60\n")
    first_result = read_deck_result(kohort)
    restart = "read_restart saved.25\n" + THERMO_COMMANDS + "{}fix 1 all nve\nrun 100 upto\n"
    (tmp_path / "hot.deck").write_text(restart.format("velocity all create 9 1\n"))
    assert "its temperature is" in kohort.run_expecting_failure(
        "lammps", "hot.deck", "--every=10", "-o", first_result.path, "--resume"
    )
    run_deck(kohort, restart.format(""), "--resume", ranks=2)
    resumed_result = read_deck_result(kohort)
    assert list(resumed_result.steps) == list(range(0, 101, 10))
    np.testing.assert_array_equal(resumed_result["position"][:7], first_result["position"])
    np.testing.assert_allclose(
        resumed_result["system_temperature"][7:], read_thermo_values(tmp_path / "log.lammps")[-4:, 2], rtol=3e-6
    )


@pytest.mark.mpi
def test_simulation_continues_after_result_write_error(kohort, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6_000_000, 6_000_000))

    process = run_deck(
        kohort, CUBE_DECK + "fix 1 all nve\nrun 900\n", "--grid=10x10x10", status=1, ranks=2, preexec_fn=limit_file_size
    )
    assert process.stderr.count("the simulation goes on") == 1
    assert read_thermo_values(tmp_path / "log.lammps")[-1, 0] == 900
    assert 0 < kohort.read_info("deck.kohort.h5md")["frames"] < 91


@pytest.mark.mpi
def test_invalid_setup_is_rejected_before_simulation(kohort, tmp_path):
    (tmp_path / "in.deck").write_text("jump SELF nowhere\n")
    arguments = ["lammps", "in.deck", "--every=10"]
    assert "cannot load LAMMPS from no.so" in kohort.run_expecting_failure(*arguments, "--library=no.so", ranks=2)
    assert "`input.frames` must not be set" in kohort.run_expecting_failure(
        *arguments, "--set=input.frames=1:", status=2
    )
    assert "in.deck: LAMMPS" in kohort.run_expecting_failure(*arguments, ranks=2)
    assert "Label wasn't found" in (tmp_path / "log.lammps").read_text()
    assert "cannot read no.deck" in kohort.run_expecting_failure("lammps", "no.deck", "--every=10")
    assert not list(tmp_path.glob("*.h5md*"))


def test_batch_script_requeues_until_deck_is_complete(kohort, tmp_path):
    (tmp_path / "in.deck").write_text(CUBE_DECK + "fix 1 all nve\nrun 200\n")
    mocks = {
        "srun": 'exec "$@" $MORE',
        "scontrol": 'echo "$@" >> queued',
        "kohort": f'exec {kohort.build_command()[0]} "$@"',
    }
    for name, script in mocks.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command = ["bash", ROOT / "configs/production.slurm", "in.deck", ROOT / "configs/production.toml"]
    for extra_options, status in (("--wall-time=0", 75), ("", 0)):
        environment = ENVIRONMENT | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "SLURM_JOB_ID": "7",
            "MORE": extra_options,
        }
        assert (
            subprocess.run(command, cwd=tmp_path, env=environment, timeout=TIMEOUT_SECONDS, check=False).returncode
            == status
        )
    assert (tmp_path / "queued").read_text() == "requeue 7\n"
    assert read_deck_result(kohort)["top_speed"].shape == (3, 4096)
