"""Units, masses, degrees of freedom, selections and properties."""

import h5py
import numpy as np
import pytest

from support import reference
from support.program import DATA_DIRECTORY
from support.systems import Frame, append_sample, generate_fluid, write_h5md

ARGON_XENON_PATH = DATA_DIRECTORY / "arxe_npt.h5md"


@pytest.fixture
def mixture(tmp_path):
    """Two types in a periodic cube, with a charge on each atom."""
    frames = list(generate_fluid("uniform", 6000, 3))
    species = 1 + np.arange(6000) % 3 // 2
    charge = np.random.default_rng(1).normal(1000, 1, 6000).astype("f4")
    with h5py.File(write_h5md(tmp_path / "in.h5md", frames), "r+") as file:
        file["particles/all/species"] = species
        file["particles/all/charge"] = charge
    return tmp_path / "in.h5md", frames, species, charge.astype(float)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--masses=1=39.948,2=131.29"], "set `input.units`"),
        (["--units=metal"], "`input.masses = { 1 = …, 2 = … }`"),
        (["--units=lj"], "`input.masses = { 1 = …, 2 = … }`"),
        (["--units=metal", "--masses=1=39.948"], "`input.masses = { 2 = … }`"),
        (["--units=metal", "--masses=1=15.999,2=1.008"], "`input.dof_per_atom = 2`"),
        (["--units=metal", "--masses=1=15.999,2=0"], "`input.dof_per_atom = 2`"),
        (["--units=metal", "--masses=1=15.999,2=1.008", "--dof={2=2}"], "`input.dof_per_atom = 2`"),
    ],
)
def test_temperature_is_never_guessed(kohort, arguments, hint):
    result = kohort.run(ARGON_XENON_PATH, *arguments)
    assert not any(name in result for name in ("temperature", "temperature_error", "system_temperature"))
    assert "velocity" in result
    assert hint in result.output
    assert hint in kohort("info", ARGON_XENON_PATH, *arguments).stdout


def test_helium_does_not_require_dof_setting(kohort):
    assert "temperature" in kohort.run(ARGON_XENON_PATH, "--units=metal", "--masses=1=4.0026,2=20.18")


def test_dof_per_type_matches_reference(kohort, mixture):
    path, frames, species, _ = mixture
    result = kohort.run(path, "--units=metal", "--masses=1=1.008,2=15.999", "--dof={1=1.75,2=3}")
    mass = np.where(species == 1, 1.008, 15.999)
    dof = list(np.where(species == 1, 1.75, 3))
    reference.check_result(result, frames, mass=mass, kelvin_factor=reference.METAL_KELVIN_FACTOR, dof=dof)


def test_units_that_contradict_file_are_rejected(kohort):
    assert "the input states nm" in kohort.run_expecting_failure(
        "run", DATA_DIRECTORY / "water_mdanalysis.h5md", "--units=metal", "-o=r", status=2
    )


@pytest.mark.mpi
def test_type_without_mass_gives_nan_only_in_its_neuron(kohort, tmp_path):
    frames = list(generate_fluid("uniform", 6000, 3))
    with h5py.File(write_h5md(tmp_path / "in.h5md", frames), "r+") as file:
        for frame in range(3):
            append_sample(file["particles/all"], "species", frame, 1 + (np.arange(6000) == 5999) * (frame == 1), {})
    for ranks in (None, 2):
        result = kohort.run("in.h5md", "--units=lj", ranks=ranks)
        affected_neuron = reference.find_winners(result, 1, frames[1].position).neuron[5999]
        for name in ("mass", "temperature"):
            assert np.argwhere(np.isnan(result[name])).tolist() == [[1, affected_neuron]]
        assert list(np.isnan(result["system_temperature"])) == [False, True, False]
        assert result.output.count("type 2 have an unknown mass") == 1


def test_shear_within_neuron_raises_thermal_speed_but_not_temperature(kohort, tmp_path):
    rng = np.random.default_rng(1)
    shear_rate = 0.2
    position = rng.uniform(0, 40, (200_000, 3))
    velocity = rng.normal(size=position.shape) + np.outer(shear_rate * position[:, 1], [1, 0, 0])
    path = write_h5md(tmp_path / "in.h5md", [Frame(position, velocity, np.full(3, 40.0))])
    for neuron_count in (27, 216, 1000):
        result = kohort.run(path, "--units=lj", "--neurons", neuron_count, "--set=track.refine=false")
        count = result["count"][0]
        assert np.average(result["temperature"][0], weights=count) == pytest.approx(1, abs=0.005)
        excess = count @ result["thermal_speed"][0] ** 2 / (3 * (count - 1).sum()) - 1
        expected_excess = (shear_rate * result["error"][0]) ** 2 / 9
        # A neuron on a face is two pieces, each with a flow of its own, which lowers the excess.
        assert 0.6 * expected_excess - 0.007 < excess < expected_excess + 0.005
        assert result["system_temperature"][0] > 2.5


def test_neuron_masses_and_momenta_sum_to_system_totals(kohort, mixture):
    path, frames, species, _ = mixture
    result = kohort.run(path, "--units=lj", "--masses=1=1,2=7")
    mass = np.where(species == 1, 1.0, 7.0)
    for index, frame in enumerate(frames):
        assert result["mass"][index].sum(dtype=float) == mass.sum()
        np.testing.assert_allclose(
            result["mass"][index].astype(float) @ result["velocity"][index], mass @ frame.velocity, atol=1e-3
        )


def test_types_and_region_select_atoms(kohort, mixture):
    path, frames, species, _ = mixture
    region = "--set=input.region={min=[10,20,-inf],max=[70,100,50]}"
    result = kohort.run(path, "--units=lj", "--masses=1=2", "--set=input.types=[1]", region)
    for index, frame in enumerate(frames):
        is_selected = (species == 1) & ((frame.position >= [10, 20, -np.inf]) & (frame.position <= [70, 100, 50])).all(
            1
        )
        reference.check_frame(result, index, frame.position[is_selected], frame.velocity[is_selected], 2.0)
    assert "no atoms that `input.types`" in kohort.run_expecting_failure("run", path, "--set=input.types=9")
    assert not list(kohort.directory.glob("in.kohort*"))


@pytest.mark.mpi
def test_empty_frames_do_not_affect_other_frames(kohort, tmp_path):
    frames = list(generate_fluid("uniform", 4000, 6))
    for frame in (frames[0], frames[3]):
        frame.position[:, 0] = 70
    arguments = [write_h5md(tmp_path / "in.h5md", frames), "--units=lj", "--set=input.region={min=[0,0],max=[50,100]}"]
    result = kohort.run(*arguments)
    assert result.get_bytes() == kohort.run(*arguments, ranks=2).get_bytes()
    assert not result["count"][[0, 3]].any()
    assert np.isnan(result["system_temperature"][[0, 3]]).all()
    for index in (1, 2, 4, 5):
        is_selected = frames[index].position[:, 0] <= 50
        assert result["count"][index].all()
        reference.check_frame(result, index, frames[index].position[is_selected], frames[index].velocity[is_selected])


@pytest.mark.parametrize("frames", ["1:4", "::2", "-2:", ":-4", "1:100:3", "4:5"])
def test_frames_are_a_python_slice(kohort, frames):
    selected = slice(*(int(part) if part else None for part in frames.split(":")))
    assert (
        list(kohort.run(ARGON_XENON_PATH, f"--set=input.frames={frames}").steps) == list(range(0, 600, 100))[selected]
    )


def test_dimension_can_be_set(kohort, mixture):
    path, frames, *_ = mixture
    result = kohort.run(path, "--units=lj", "--masses=all=1", "--set=input.dimension=2")
    assert not result.periodic[2]
    np.testing.assert_allclose(
        result["system_temperature"][0], frames[0].velocity[:, :2].var(0, float, ddof=1).mean(), rtol=1e-6
    )


def test_properties_agree_with_numpy(kohort, mixture):
    path, frames, species, charge = mixture
    mass = np.where(species == 1, 40.0, 131.0)
    speed = np.linalg.norm(frames[2].velocity.astype(float), axis=1)
    sources = {
        "charge": charge,
        "speed": speed,
        "kinetic_energy": mass * speed**2 / 2 * 1.0364270e-4,
        "type=2": species == 2,
    }
    tables = [
        f'[[property]]\nname = "{source}.{reduction}"\nsource = "{source}"\nreduce = "{reduction}"\n'
        for source in sources
        for reduction in ("mean", "sum", "min", "max", "std")
    ]
    tables.append('[[property]]\nname = "hot"\nsource = "speed"\nabove = 3.2\nbelow = 4\n')
    (kohort.directory / "p.toml").write_text("".join(tables))
    result = kohort.run("p.toml", path, "--units=metal", "--masses=1=40,2=131")
    winners = reference.find_winners(result, 2, frames[2].position)
    for neuron in np.flatnonzero(winners.is_unambiguous):
        is_member = winners.neuron == neuron
        for source, values in sources.items():
            for reduction in ("mean", "sum", "min", "max", "std"):
                expected = getattr(np, reduction)(values[is_member].astype(float))
                assert result[f"{source}.{reduction}"][2, neuron] == pytest.approx(expected, rel=2e-6), (
                    source,
                    reduction,
                )
        hot_speeds = speed[is_member & (speed >= 3.2) & (speed <= 4)]
        assert result["hot"][2, neuron] == pytest.approx(
            hot_speeds.mean() if len(hot_speeds) else np.nan, rel=1e-6, nan_ok=True
        )


@pytest.mark.mpi
def test_nan_property_affects_only_its_neuron(kohort, mixture):
    path = mixture[0]
    with h5py.File(path, "r+") as file:
        file["particles/all/charge"][17] = np.nan
    assert (np.isnan(kohort.run(path, '--set=property=[{source="charge"}]', ranks=2)["charge"]).sum(1) == 1).all()


def test_info_describes_a_trajectory_and_its_result(kohort):
    trajectory_info = kohort.read_info(ARGON_XENON_PATH, "--units=metal", "--masses=1=39.948,2=131.29")
    result_info = kohort.read_info(
        kohort.run(ARGON_XENON_PATH, "--units=metal", "--masses=1=39.948,2=131.29", "--grid=3x2").path
    )
    for info in (trajectory_info, result_info):
        assert (info["frames"], info["atoms"], info["last_step"], info["missing"]) == (6, 864, 500, [])
        assert info["cell"]["periodic"] == [True] * 3
    assert "species" in trajectory_info["columns"]
    assert (result_info["kind"], result_info["grid"]) == ("result", [3, 2, 1])
