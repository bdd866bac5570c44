"""Second moments, volumes, densities and stress, against float64 references and known systems."""

import itertools

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull, Voronoi
from scipy.spatial.transform import Rotation

from support import reference
from support.program import Result
from support.systems import Frame, generate_fluid, write_h5md

ATOM_COUNT = 8000
FLOW_GRADIENT = np.array([[0.1, 0.5, 0], [-0.2, 0, 0.3], [0, 0.1, -0.1]])
CELLS = {
    "cube": 20 * np.eye(3),
    "tilted": np.array([[20.0, 0, 0], [9, 18, 0], [-4, 7, 16]]),
    "planar": np.array([[20.0, 0], [6, 15]]),
}
VIRIAL_COLUMNS = str([f"virial[{index}]" for index in range(6)])
FIVE_STEERING_TABLES = ",".join(f'{{name="{name}",source="speed",refine=true}}' for name in "abcde")
# LAMMPS's mvv2e × nktv2p in metal units.
METAL_PRESSURE_FACTOR = 1.0364269e-4 * 1.6021765e6

on_each_cell = pytest.mark.parametrize("edges", CELLS.values(), ids=CELLS)


def generate_sheared_gas(edges, seed=1):
    """Returns a frame in a linear flow, which jumps at the cell's faces, and the atoms' unequal masses."""
    rng = np.random.default_rng(seed)
    dimension = len(edges)
    position = np.float32(rng.random((ATOM_COUNT, dimension)) @ edges)
    mass = rng.choice([4.0, 40.0, 131.0], ATOM_COUNT)
    flow = position @ FLOW_GRADIENT[:dimension, :dimension].T
    return Frame(position, np.float32(flow + rng.normal(size=flow.shape) * np.sqrt(40 / mass)[:, None]), edges), mass


def write_frame(path, frame, **elements):
    """Writes one frame, with the constant per-atom `elements`."""
    with h5py.File(write_h5md(path, [frame]), "r+") as file:
        for name, values in elements.items():
            file[f"particles/all/{name}"] = values
    return path


def generate_jittered_lattice(side, dimension=3):
    """Returns points at density 1, with little counting noise."""
    cells = np.indices((side,) * dimension).reshape(dimension, -1).T
    return cells + np.random.default_rng(1).random(cells.shape)


@on_each_cell
def test_second_moments_match_reference_in_sheared_cell(kohort, tmp_path, edges):
    frame, mass = generate_sheared_gas(edges)
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame, mass=mass), "--units=lj", "--neurons=40")
    reference.check_result(result, [frame], mass=mass)
    dimension = len(edges)
    gradient = np.median(result["velocity_gradient"][0], axis=0)
    assert_allclose(gradient[:dimension, :dimension], FLOW_GRADIENT[:dimension, :dimension], atol=0.03)
    assert np.average(result["temperature"][0], weights=result["count"][0]) == pytest.approx(40, rel=0.03)
    assert not result["outlier_count"].any()


def test_held_atoms_enter_covariance_and_density_but_no_flow_fit(kohort, tmp_path):
    frame, mass = generate_sheared_gas(CELLS["cube"])
    is_held = np.arange(ATOM_COUNT) % 4 == 0
    frame.velocity[is_held] = [500, 0, 0]
    path = write_frame(tmp_path / "in.h5md", frame, mass=mass, species=1 + is_held)
    result = kohort.run(path, "--units=lj", "--neurons=27", "--dof={2=0}")
    winners = reference.find_winners(result, 0, frame.position)
    flows = reference.fit_linear_flows(winners, frame.velocity.astype(float), mass, np.full(ATOM_COUNT, 3), 3, ~is_held)
    for name, expected in {
        "temperature": flows.compute_temperatures(),
        "velocity_gradient": flows.gradient,
        "covariance": reference.compute_covariances(winners),
        "mass_density": winners.sum(mass) / result["volume"][0],
    }.items():
        is_checked = winners.is_unambiguous
        assert_allclose(result[name][0][is_checked], expected[is_checked], rtol=1e-5, atol=1e-5, err_msg=name)
    assert not result["outlier_count"].any()


@on_each_cell
def test_volumes_are_voronoi_cells_that_fill_the_cell(kohort, tmp_path, edges):
    frame, _ = generate_sheared_gas(edges)
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame), "--units=lj", "--neurons=40")
    dimension = len(edges)
    sites = result["site"][0, :, :dimension].astype(float)
    shifts = np.array(list(itertools.product((0, -1, 1), repeat=dimension))) @ edges
    diagram = Voronoi((shifts[:, None] + sites).reshape(-1, dimension))
    corners = [diagram.vertices[diagram.regions[region]] for region in diagram.point_region[: len(sites)]]
    assert_allclose(result["volume"][0], [ConvexHull(points).volume for points in corners], rtol=1e-4)
    assert result["volume"][0].sum() == pytest.approx(np.linalg.det(edges), rel=1e-5)


@pytest.mark.parametrize("shape", ["slab", "droplet", "disc"])
def test_density_is_right_at_free_surfaces(kohort, tmp_path, shape):
    dimension, side = (2, 200) if shape == "disc" else (3, 40)
    points = generate_jittered_lattice(side, dimension)
    is_inside = points[:, 2] < 18 if shape == "slab" else np.linalg.norm(points - side / 2, axis=1) < 0.45 * side
    frame = Frame(points[is_inside], None, np.full(dimension, float(side)))
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame), "--neurons=40")
    assert np.sqrt(np.mean((result["number_density"][0] - 1) ** 2)) < 0.05
    assert result["volume"][0].sum() == pytest.approx(is_inside.sum(), rel=0.03)


@pytest.mark.parametrize("atom_count", [8000, 30_000])
def test_temperature_error_covers_68_percent(kohort, tmp_path, atom_count):
    path = write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", atom_count, 10))
    result = kohort.run(path, "--units=lj", "--neurons=300")
    assert (np.abs(result["temperature"] - 1) < result["temperature_error"]).mean() == pytest.approx(0.68, abs=0.03)
    assert not result["outlier_count"].any()


def test_rigid_water_has_unbiased_temperature(kohort, tmp_path):
    rng = np.random.default_rng(1)
    centres = 3.1 * generate_jittered_lattice(22)
    masses = np.array([15.999, 1.008, 1.008])
    shape = np.array([[0, 0, 0], [0.757, 0.586, 0], [-0.757, 0.586, 0]])
    shape -= masses @ shape / masses.sum()
    principal_moments = masses @ ((shape**2).sum(1)[:, None] - shape**2)
    thermal_energy = 300 / reference.METAL_KELVIN_FACTOR
    spins = rng.normal(size=centres.shape) * np.sqrt(thermal_energy / principal_moments)
    translations = rng.normal(size=centres.shape) * np.sqrt(thermal_energy / masses.sum())
    rotations = Rotation.from_quat(rng.normal(size=(len(centres), 4))).as_matrix().transpose(0, 2, 1)
    position = centres[:, None] + shape @ rotations
    velocity = translations[:, None] + np.cross(spins[:, None], shape) @ rotations
    frame = Frame(position.reshape(-1, 3), velocity.reshape(-1, 3), np.full(3, 3.1 * 22))
    path = write_frame(tmp_path / "in.h5md", frame, mass=np.tile(masses, len(centres)))
    result = kohort.run(path, "--units=metal", "--dof=2")
    assert result["system_temperature"][0] == pytest.approx(300, rel=0.015)
    mean_temperature = np.average(result["temperature"][0], weights=result["count"][0])
    assert mean_temperature == pytest.approx(result["system_temperature"][0], rel=0.005)
    assert not result["outlier_count"].any()


@on_each_cell
@pytest.mark.parametrize("key", ["virial", "stress"])
def test_stress_is_virial_less_thermal_momentum_flux(kohort, tmp_path, edges, key):
    frame, mass = generate_sheared_gas(edges)
    dimension = len(edges)
    velocity = reference.pad_to_3d(frame.velocity)
    virial = np.random.default_rng(2).normal([-3e4, 1e4, 5e3, 2e3, 0, -1e3], 1e4, (ATOM_COUNT, 6))
    kinetic_term = reference.pack_tensors(mass[:, None, None] * velocity[:, :, None] * velocity[:, None])
    columns = virial - METAL_PRESSURE_FACTOR * kinetic_term if key == "stress" else virial
    path = write_frame(tmp_path / "in.h5md", frame, mass=mass, virial=columns)
    result = kohort.run(path, "--units=metal", "--neurons=27", f"--set=input.{key}={VIRIAL_COLUMNS}")

    winners = reference.find_winners(result, 0, frame.position)
    dof = np.full(ATOM_COUNT, dimension)
    flows = reference.fit_linear_flows(winners, velocity, mass, dof, dimension, np.ones(ATOM_COUNT, bool))
    flux = reference.pack_tensors(flows.flux) * (flows.total_dof / flows.dof)[:, None]
    expected = (winners.sum(virial) - METAL_PRESSURE_FACTOR * flux) / result["volume"][0][:, None]
    is_checked = winners.is_unambiguous
    assert_allclose(result["stress"][0][is_checked], expected[is_checked], atol=1e-5 * np.abs(expected).max())
    assert_allclose(result["pressure"][0], -result["stress"][0, :, :dimension].mean(1), rtol=1e-5)
    thermal_pressure = METAL_PRESSURE_FACTOR * 40 * ATOM_COUNT
    virial_pressure = -virial[:, :dimension].sum() / dimension
    total = result["pressure"][0] @ result["volume"][0]
    assert total - virial_pressure == pytest.approx(thermal_pressure, rel=0.03)
    assert result.get_unit("pressure") == ("bar" if dimension == 3 else "bar Angstrom")


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--units=lj"], ""),
        (["--masses=all=1", f"--set=input.virial={VIRIAL_COLUMNS}"], "virial is unknown: set `input.units`"),
        (["--units=metal", f"--set=input.stress={VIRIAL_COLUMNS}"], "pressure, since masses are unknown"),
    ],
)
def test_stress_is_never_written_in_part(kohort, tmp_path, arguments, hint):
    frame, _ = generate_sheared_gas(CELLS["cube"])
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame, virial=np.ones((ATOM_COUNT, 6))), *arguments)
    assert "stress" not in result
    assert "pressure" not in result
    assert hint in result.output


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["input.virial=true"], "needs a simulation that supplies a per-atom virial"),
        (['input.virial=["a","b"]'], "`input.virial` must name six columns"),
        ([f"input.stress={VIRIAL_COLUMNS}"], "no column `virial[0]` for `input.stress`"),
        ([f"input.stress={VIRIAL_COLUMNS}", f"input.virial={VIRIAL_COLUMNS}"], "not be set together"),
        (["output.outliers=65537"], "`output.outliers` must be at most 65536"),
        (['property=[{source="speed",keep=65537}]'], "`property.keep` must be at most 65536"),
        (['property=[{source="speed",refine=true}]', "track.settle=false"], "come with `track.refine = true`"),
        ([f"property=[{FIVE_STEERING_TABLES}]"], "at most 4 properties"),
    ],
)
def test_invalid_field_settings_are_rejected(kohort, tmp_path, settings, message):
    path = write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 100, 1))
    options = [f"--set={setting}" for setting in settings]
    assert message in kohort.run_expecting_failure("run", path, *options, status=2)


@pytest.mark.parametrize(
    ("style", "kelvin_factor", "length"),
    [("gromacs", 1 / 8.31446262e-3, "nm"), ("ase", 1 / 8.617333262e-5, "Angstrom")],
)
@pytest.mark.parametrize("cell", ["cube", "planar"])
def test_unit_styles_give_temperatures_and_labels(kohort, tmp_path, style, kelvin_factor, length, cell):
    frame, mass = generate_sheared_gas(CELLS[cell])
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame, mass=mass), "--units", style, "--neurons=8")
    reference.check_result(result, [frame], mass=mass, kelvin_factor=kelvin_factor)
    dimension = len(frame.edges)
    assert result.get_unit("covariance") == f"{length}+2"
    assert result.get_unit("volume") == f"{length}+{dimension}"
    assert result.get_unit("mass_density") == f"Da {length}-{dimension}"
    assert result.get_unit("velocity_gradient") == ("ps-1" if style == "gromacs" else "0.0982269475 fs-1")
    assert result["generation"].dtype.kind == "i"


@pytest.mark.parametrize(
    ("style", "mass_scale", "is_granular"),
    [("si", 1e-8, True), ("cgs", 1e-5, True), ("micro", 1e3, True), ("si", 1e-26, False), ("micro", 0.01, False)],
)
def test_grains_have_granular_temperature(kohort, tmp_path, style, mass_scale, is_granular):
    frame, mass = generate_sheared_gas(CELLS["cube"])
    mass = np.float32(mass_scale * mass).astype(float)
    result = kohort.run(write_frame(tmp_path / "in.h5md", frame, mass=mass), "--units", style, "--neurons=27")
    for name in ("granular_temperature", "system_granular_temperature"):
        assert (name in result) == is_granular
    for name in ("temperature", "temperature_error", "system_temperature"):
        assert (name in result) != is_granular
    assert ("the particles are grains" in result.output) == is_granular
    if is_granular:
        velocity = frame.velocity.astype(float)
        winners = reference.find_winners(result, 0, frame.position)
        is_thermal = np.ones(ATOM_COUNT, bool)
        flows = reference.fit_linear_flows(winners, velocity, mass, np.full(ATOM_COUNT, 3), 3, is_thermal)
        expected = flows.compute_temperatures() * winners.sum(is_thermal) / winners.sum(mass)
        is_checked = winners.is_unambiguous
        assert_allclose(result["granular_temperature"][0][is_checked], expected[is_checked], rtol=1e-5)
        energy = mass @ ((velocity - np.average(velocity, axis=0, weights=mass)) ** 2).sum(1)
        expected_system_value = energy / (3 * ATOM_COUNT - 3) / mass.mean()
        assert result["system_granular_temperature"][0] == pytest.approx(expected_system_value, rel=1e-6)


def test_property_keeps_the_name_of_a_new_field(kohort, tmp_path):
    path = write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 1000, 3))
    names = ["speed", "volume", "generation", "pressure", "outlier_count"]
    tables = ",".join(f'{{name="{name}",source="speed"}}' for name in names)
    arguments = [path, "--units=lj", f"--set=property=[{tables}]"]
    result = kohort.run(*arguments)
    for name in names:
        assert_array_equal(result[name], result["speed"])
        assert (f"the built-in field `{name}` is left out" in result.output) == (name in ("volume", "generation"))
    assert_allclose((result["count"] / result["number_density"]).sum(1), 100**3, rtol=1e-4)
    kohort("run", *arguments, "-o=r.h5md", "--frames=:2")
    kohort("run", *arguments, "-o=r.h5md", "--resume")
    assert Result(tmp_path / "r.h5md")["site"].tobytes() == result["site"].tobytes()
