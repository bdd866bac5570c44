"""One extreme value must not cost any other neuron its precision."""

import h5py
import numpy as np
import pytest
from scipy.spatial import cKDTree

from support import reference
from support.systems import Frame, write_h5md

ATOM_COUNT = 20_000


def generate_gas():
    rng = np.random.default_rng(1)
    return rng.uniform(0, 30, (ATOM_COUNT, 3)).astype("f4"), rng.normal(size=(ATOM_COUNT, 3)).astype("f4")


def find_winners(result, frame, position):
    return cKDTree(result["site"][frame].astype(float)).query(position.astype(float))[1]


def compute_variances(winners, values, weights):
    """Returns each neuron's weighted sum of squared deviations from its mean."""
    values = values.astype(float).reshape(len(winners), -1)
    total = np.maximum(np.bincount(winners, weights), 1e-300)
    means = np.stack([np.bincount(winners, weights * column) / total for column in values.T], axis=1)
    return np.bincount(winners, weights * ((values - means[winners]) ** 2).sum(1))


@pytest.mark.mpi
@pytest.mark.parametrize("first_extreme_frame", [0, 1])
@pytest.mark.parametrize(
    ("quantity", "value"), [("position", 1e10), ("position", 1e14), ("velocity", 1e14), ("mass", 1e12), ("mass", 1e30)]
)
def test_extreme_atom_leaves_other_neurons_exact(kohort, quantity, value, first_extreme_frame):
    position, velocity = generate_gas()
    frames = [Frame(position.copy(), velocity.copy()) for _ in range(2)]
    mass = np.ones(ATOM_COUNT)
    if quantity == "mass":
        mass[first_extreme_frame] = value
    else:
        for frame in frames[first_extreme_frame:]:
            # A second, milder outlier must survive beside the first.
            getattr(frame, quantity)[[3, 4], 0] = value, -1e4
    with h5py.File(write_h5md(kohort.directory / "in.h5md", frames), "r+") as file:
        file["particles/all/mass"] = mass
    result = kohort.run("in.h5md", "--units=lj", "--neurons=64")
    assert result.get_bytes() == kohort.run("in.h5md", "--units=lj", "--neurons=64", ranks=2).get_bytes()

    for index, frame in enumerate(frames):
        winners = find_winners(result, index, frame.position)
        count = np.bincount(winners, minlength=64)
        # The atom's own neuron is limited by float32 distances, and the reference's by cancellation.
        is_checked = (count == result["count"][index]) & (count > 1)
        is_checked[winners[first_extreme_frame if quantity == "mass" else 3]] &= quantity == "velocity"
        assert is_checked.sum() > 55
        spread = np.sqrt(compute_variances(winners, frame.position, np.ones(ATOM_COUNT)) / np.maximum(count, 1))
        is_thermal = ~np.isin(np.arange(ATOM_COUNT), result.get_outliers("id", index))
        assert (~is_thermal).sum() <= 2
        offset = frame.position - result["site"][index][winners].astype(float)
        pieces = reference.Winners(winners, winners, offset, is_checked)
        dof = np.full(ATOM_COUNT, 3.0)
        flows = reference.fit_linear_flows(pieces, frame.velocity.astype(float), mass, dof, 3, is_thermal)
        temperature = flows.compute_temperatures()
        for name, expected in (("spread", spread), ("temperature", temperature), ("mass", np.bincount(winners, mass))):
            # An extreme mass coarsens the sums from which the linear flow is fitted.
            tolerance = 1e-4 if (quantity, name) == ("mass", "temperature") else 2e-5
            actual = result[name][index]
            np.testing.assert_allclose(actual[is_checked], expected[is_checked], rtol=tolerance, err_msg=name)


@pytest.mark.parametrize("edge", [1e4, 1e7])
def test_droplet_in_a_large_cell_keeps_its_detail(kohort, edge):
    position, velocity = generate_gas()
    frames = [Frame(position + np.float64(edge / 2) + 1e-3, velocity, np.full(3, edge))] * 2
    result = kohort.run(write_h5md(kohort.directory / "in.h5md", frames, dtype=np.float64), "--units=lj")
    winners = find_winners(result, 1, frames[1].position)
    expected = np.sqrt(compute_variances(winners, frames[1].position, np.ones(ATOM_COUNT)).sum() / ATOM_COUNT)
    assert result["error"][1] == pytest.approx(expected, rel=1e-5)


def test_distant_droplets_keep_their_spread(kohort):
    position, velocity = generate_gas()
    position[::2] += 1e6
    result = kohort.run(write_h5md(kohort.directory / "in.h5md", [Frame(position, velocity)] * 2), "--neurons=64")
    winners = find_winners(result, 1, position)
    count = np.bincount(winners)
    is_checked = count == result["count"][1]
    assert is_checked[result["site"][1, :, 0] > 1e5].sum() > 5
    spread = np.sqrt(compute_variances(winners, position, np.ones(ATOM_COUNT)) / count)
    np.testing.assert_allclose(result["spread"][1][is_checked], spread[is_checked], rtol=1e-3)


@pytest.mark.mpi
@pytest.mark.parametrize("value", [1e9, 1e20, 3e38, 1e-30])
def test_extreme_property_value_leaves_other_neurons_exact(kohort, value):
    position, velocity = generate_gas()
    energy = np.random.default_rng(2).normal(-3, 0.1, ATOM_COUNT).astype("f4")
    energy[7] = value
    with h5py.File(write_h5md(kohort.directory / "in.h5md", [Frame(position, velocity)]), "r+") as file:
        file["particles/all/energy"] = energy
    tables = [
        f'{{name="{reduction}{suffix}",source="energy",reduce="{reduction}"{limit}}}'
        for reduction in ("mean", "std")
        for suffix, limit in (("", ""), ("_below", ",below=0"))
    ]
    result = kohort.run("in.h5md", "--neurons=27", f"--set=property=[{','.join(tables)}]", ranks=2)
    winners = reference.find_winners(result, 0, position)
    for neuron in np.flatnonzero(winners.is_unambiguous):
        values = energy[winners.neuron == neuron].astype(float)
        for reduction in ("mean", "std"):
            for suffix, selected in (("", values), ("_below", values[values <= 0])):
                expected = getattr(np, reduction)(selected)
                assert result[reduction + suffix][0, neuron] == pytest.approx(expected, rel=1e-6)


def test_small_masses_do_not_overflow_the_training_passes(kohort):
    position, velocity = generate_gas()
    path = write_h5md(kohort.directory / "in.h5md", [Frame(position, velocity)])
    result = kohort.run(path, "--units=lj", "--masses=all=0.001", "--neurons=8")
    assert result["mass"].sum() == pytest.approx(0.001 * ATOM_COUNT, rel=1e-6)
