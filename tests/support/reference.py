"""Reference values for a result, computed in float64 from the atoms and the result's sites."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

# m v² / k_B in kelvin, for a dalton at 1 Å/ps.
METAL_KELVIN_FACTOR = 1.66053906660e-27 * 1e4 / 1.380649e-23
# The rows and the columns of xx, yy, zz, xy, xz and yz.
TENSOR_ROWS = [0, 1, 2, 0, 0, 1]
TENSOR_COLUMNS = [0, 1, 2, 1, 2, 2]


def pad_to_3d(vectors):
    return np.pad(np.asarray(vectors, float), ((0, 0), (0, 3 - vectors.shape[1])))


@dataclass
class Winners:
    """For each atom: its neuron, its piece, and its offset from that periodic image of the neuron."""

    neuron: np.ndarray
    piece: np.ndarray
    offset: np.ndarray
    # For each neuron: whether f32 rounding cannot change the winner of any of its atoms.
    is_unambiguous: np.ndarray

    def sum(self, values):
        total = np.zeros((len(self.is_unambiguous), *np.shape(values)[1:]))
        np.add.at(total, self.neuron, values)
        return total


def find_winners(result, frame, position):
    edges, origin, sites = (result[name][frame].astype(float) for name in ("box/edges", "box/origin", "site"))
    fractions = (pad_to_3d(position) - origin) @ np.linalg.pinv(edges)
    points = pad_to_3d(position) - (np.floor(fractions) * result.periodic) @ edges
    shifts = np.array(list(itertools.product(*[(0, -1, 1) if axis else (0,) for axis in result.periodic]))) @ edges
    images = (shifts[:, None] + sites).reshape(-1, 3)
    distance, nearest = cKDTree(images).query(points, k=2)
    centre = np.median(points, axis=0) if result["site"].dtype == np.float64 else 0
    is_ambiguous = distance[:, 1] - distance[:, 0] < 5e-7 * (np.abs(points - centre).max(1) + distance[:, 0])
    is_ambiguous |= (np.abs(fractions - np.round(fractions))[:, result.periodic] < 3e-7).any(1)
    is_unambiguous = ~np.isin(np.arange(len(sites)), nearest[is_ambiguous] % len(sites))
    assert is_unambiguous.mean() > 0.7, "at least 30% of the neurons have an atom on a tie"
    return Winners(nearest[:, 0] % len(sites), nearest[:, 0], points - images[nearest[:, 0]], is_unambiguous)


def compute_thermal_terms(groups, velocity, mass, dof, dimension):
    """Returns each atom's terms of Σ m|v − u|² and of the degrees of freedom, where u is its group's mean velocity."""
    _, group, count = np.unique(groups, return_inverse=True, return_counts=True)
    flow = np.stack([np.bincount(group, mass * v) for v in velocity.T], axis=1) / np.bincount(group, mass)[:, None]
    is_counted = ((count > 1) & (np.bincount(group, dof) > dimension))[group]
    return is_counted * mass * ((velocity - flow[group]) ** 2).sum(1), is_counted * (dof - dimension / count[group])


def pack_tensors(matrices):
    return matrices[..., TENSOR_ROWS, TENSOR_COLUMNS]


@dataclass
class LinearFlows:
    """For each neuron, the sums over its pieces after a least-squares fit of each piece's flow."""

    # Σ m cᵢ cⱼ for the residual velocities c, and its degrees of freedom.
    flux: np.ndarray
    dof: np.ndarray
    # The degrees of freedom before any fit.
    total_dof: np.ndarray
    # The ∂uᵢ/∂xⱼ that fits all pieces best; NaN if they do not determine it.
    gradient: np.ndarray
    # The smallest and the largest RMS extent of the atoms, which bound the gradient's rounding error.
    min_extent: np.ndarray
    max_extent: np.ndarray

    def compute_temperatures(self):
        with np.errstate(invalid="ignore"):
            return np.where(self.dof > 0, np.trace(self.flux, axis1=1, axis2=2) / self.dof, np.nan)


def fit_linear_flows(winners, velocity, mass, dof, dimension, is_thermal):
    """Fits the atoms for which `is_thermal` holds. A piece too small for a linear flow gets only its mean flow."""
    neuron_count = len(winners.is_unambiguous)
    flux, inertia, momentum_offset = np.zeros((3, neuron_count, 3, 3))
    free_dof, fitted_count, total_mass = np.zeros((3, neuron_count))
    atoms = np.flatnonzero(is_thermal)
    atoms = atoms[np.argsort(winners.piece[atoms], kind="stable")]
    for members in np.split(atoms, np.flatnonzero(np.diff(winners.piece[atoms])) + 1):
        piece_dof = dof[members].sum() - dimension
        if len(members) < 2 or piece_dof <= 1e-3 or mass[members].sum() == 0:
            continue
        neuron = winners.neuron[members[0]]
        offset, residual = (
            np.sqrt(mass[members, None]) * (values - np.average(values, axis=0, weights=mass[members]))
            for values in (winners.offset[members], velocity[members])
        )
        inertia[neuron] += offset.T @ offset
        momentum_offset[neuron] += residual.T @ offset
        total_mass[neuron] += mass[members].sum()
        if len(members) > dimension + 1 and piece_dof - dimension**2 >= 0.999:
            solution, _, rank, _ = np.linalg.lstsq(offset[:, :dimension], residual, rcond=3e-5)
            residual = residual - offset[:, :dimension] @ solution
            piece_dof -= dimension * rank
            fitted_count[neuron] += 1
        flux[neuron] += residual.T @ residual
        free_dof[neuron] += piece_dof

    moments = np.linalg.eigvalsh(inertia[:, :dimension, :dimension]).clip(0)
    gradient = momentum_offset @ np.linalg.pinv(inertia, rcond=1e-10)
    gradient[(fitted_count == 0) | (moments[:, 0] <= 1e-9 * moments.sum(1))] = np.nan
    extents = np.sqrt(moments / np.maximum(total_mass, 1e-300)[:, None])
    return LinearFlows(flux, free_dof, winners.sum(is_thermal * dof), gradient, extents[:, 0], extents[:, -1])


def mark_outliers(result, frame, winners, velocity):
    """Returns whether each atom is among the outliers, which must all be stored and must all be atoms of the frame."""
    assert result["outlier_count"][frame] == result["stored_outlier_count"][frame]
    is_outlier = np.zeros(len(velocity), bool)
    stored = zip(result.get_outliers("velocity", frame), result.get_outliers("neuron", frame), strict=True)
    for stored_velocity, neuron in stored:
        (atom,) = np.flatnonzero((np.float32(velocity) == stored_velocity).all(1))
        assert winners.neuron[atom] == neuron or not winners.is_unambiguous[neuron]
        is_outlier[atom] = True
    return is_outlier


def compute_covariances(winners):
    count = winners.sum(np.ones(len(winners.neuron)))[:, None]
    deviation = winners.offset - (winners.sum(winners.offset) / count)[winners.neuron]
    return winners.sum(deviation[:, TENSOR_ROWS] * deviation[:, TENSOR_COLUMNS]) / count


def check_densities(result, frame):
    volume = np.where(result["volume"][frame] > 0, result["volume"][frame].astype(float), np.nan)
    np.testing.assert_allclose(result["number_density"][frame], result["count"][frame] / volume, rtol=1e-6)
    if "mass" in result:
        np.testing.assert_allclose(result["mass_density"][frame], result["mass"][frame] / volume, rtol=1e-6)


def check_frame(result, frame, position, velocity=None, mass=1.0, kelvin_factor=1.0, dof=None):
    winners = find_winners(result, frame, position)
    dimension = position.shape[1]
    count = winners.sum(np.ones(len(position)))
    is_alive = winners.is_unambiguous & (count > 0)

    def assert_close(name, expected, tolerance):
        actual = result[name][frame]
        is_mismatch = ~((np.abs(actual - expected) <= tolerance) | (np.isnan(actual) & np.isnan(expected)))
        assert not is_mismatch[is_alive].any(), (
            f"{name} in frame {frame}: {actual[is_mismatch][:3]}, not {expected[is_mismatch][:3]}"
        )

    assert result["count"][frame].sum() == result["atoms"][frame] == len(position)
    assert (result["count"][frame] == count)[winners.is_unambiguous].all()
    assert ((result["radius"][frame] > 0) == (result["count"][frame] > 0)).all()
    with np.errstate(invalid="ignore", divide="ignore"):
        edges = result["box/edges"][frame]
        displacement = result["position"][frame].astype(float) - result["site"][frame]
        displacement -= (np.round(displacement @ np.linalg.pinv(edges)) * result.periodic) @ edges
        spread = np.sqrt(winners.sum(((winners.offset - displacement[winners.neuron]) ** 2).sum(1)) / count)
        site_magnitude = np.abs(result["site"][frame]).max(1) if result["site"].dtype == np.float32 else 0 * spread
        rounding_error = 1e-5 * spread + 5e-7 * (site_magnitude + np.abs(edges[result.periodic]).max(initial=0))
        assert_close("spread", spread, rounding_error)
        if displacement.any():
            centroid_error = np.abs(displacement - winners.sum(winners.offset) / count[:, None]).max(1)
            assert (centroid_error <= rounding_error)[is_alive].all()
        squares = result["count"][frame] * result["spread"][frame].astype(float) ** 2
        assert np.isclose(result["error"][frame], np.sqrt(squares.sum() / len(position)), rtol=1e-6, atol=0)
        if result.format_version > 1:
            squared_extent = winners.sum((winners.offset**2).sum(1)) / count
            tolerance = 1e-5 * squared_extent + rounding_error * (2 * spread + rounding_error)
            assert_close("covariance", compute_covariances(winners), tolerance[:, None])
            check_densities(result, frame)
        if velocity is None:
            return

        velocity = pad_to_3d(velocity)
        mass = np.broadcast_to(np.asarray(mass, float), len(position))
        dof = np.broadcast_to(np.asarray(dof or dimension, float), len(position))
        assert_close("mass", winners.sum(mass), 1e-6 * winners.sum(mass))
        speed = np.sqrt(winners.sum((velocity**2).sum(1)) / count)
        assert_close(
            "velocity", winners.sum(mass[:, None] * velocity) / winners.sum(mass)[:, None], 1e-6 * speed[:, None]
        )
        energy, dof_sum = (
            winners.sum(terms) for terms in compute_thermal_terms(winners.piece, velocity, mass, dof, dimension)
        )
        assert_close("thermal_speed", np.sqrt(energy / winners.sum(mass)), 1e-4 * np.sqrt(energy / winners.sum(mass)))
        temperature = np.where(dof_sum > 0.5, kelvin_factor * energy / dof_sum, np.nan)
        # Removing a linear flow leaves the rounding error of its energy.
        flow_error = 0
        if result.format_version > 1:
            is_thermal = ~mark_outliers(result, frame, winners, velocity)
            flows = fit_linear_flows(winners, velocity, mass, dof, dimension, is_thermal)
            temperature = kelvin_factor * flows.compute_temperatures()
            dof_sum = flows.dof
            flow_speed = np.linalg.norm(np.nan_to_num(flows.gradient), axis=(1, 2)) * flows.max_extent
            flow_error = 1e-6 * kelvin_factor * flow_speed**2 * winners.sum(mass) / dof_sum
            speed = np.sqrt(winners.sum(is_thermal * (velocity**2).sum(1)) / count)
            tolerance = 1e-4 * (speed + flow_speed) / flows.min_extent
            assert_close("velocity_gradient", flows.gradient, tolerance[:, None, None])
        uncertainty = temperature * np.sqrt(2 / dof_sum)
        assert_close("temperature", temperature, 1e-5 * temperature + 1e-4 * uncertainty + flow_error)
        assert_close("temperature_error", uncertainty, 1e-4 * uncertainty + flow_error)
        energy, dof_sum = compute_thermal_terms(np.zeros(len(position)), velocity, mass, dof, dimension)
        assert np.isclose(
            result["system_temperature"][frame], kelvin_factor * energy.sum() / dof_sum.sum(), rtol=1e-6, atol=0
        )


def check_result(result, frames, dtype=np.float32, **physics):
    """Checks every frame of `result` against `frames`, which were written with the precision `dtype`."""
    assert len(result["count"]) == len(frames)
    for index, frame in enumerate(frames):
        velocity = None if frame.velocity is None else frame.velocity.astype(dtype)
        check_frame(result, index, frame.position.astype(dtype), velocity, **physics)
