"""The claims of the paper's experiments hold with the published method, and the default method has less error."""

import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from support.exports import read_atoms
from support.program import ROOT, Result


def run_demo(kohort, scene, *options):
    kohort("demo", scene, "-o", "demo.h5md", "--force", *options)
    return Result(kohort.directory / "demo.h5md")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "atom_count", "grid"),
    [
        ("uniform", 250_000, [6, 6, 6]),
        ("two-boxes", 170_000, [5, 5, 6]),
        ("warm-line", 250_000, [6, 6, 6]),
        ("two-squares", 20_000, [6, 6, 6]),
        ("burst", 2000, [4, 4, 4]),
        ("bounce", 2000, [12, 12, 1]),
    ],
)
def test_scene_matches_its_configuration_and_settling_has_less_error(kohort, scene, atom_count, grid):
    path = ROOT / f"configs/paper/{scene}.toml"
    config = tomllib.loads(path.read_text())
    assert config["map"]["grid"] == grid
    assert list(config["train"].values()) == ["random", 20_000, 0.9, 1, 1000, 6, 2500]
    assert not config["track"]["settle"]
    assert not config["track"]["revive"]
    published = run_demo(kohort, scene, "--save-atoms=atoms.h5md")
    assert (published["atoms"] == atom_count).all()
    assert_array_equal(kohort.run(path, "atoms.h5md")["position"], published["position"])
    settled = run_demo(kohort, scene, "--default-method", "--set=track.refine=false")
    assert settled["count"].shape == published["count"].shape
    settled_error = settled["error"].mean()
    assert settled_error < published["error"].mean()
    assert run_demo(kohort, scene, "--default-method")["error"].mean() < 1.5 * settled_error


def test_uniform_unfolds_from_a_random_start(kohort):
    def measure_disorder(result):
        """Returns the RMS distance from the best-fitting regular lattice, in lattice spacings."""
        lattice_indices = np.column_stack([*np.unravel_index(range(216), (6, 6, 6)), np.ones(216)])
        squares = np.linalg.lstsq(lattice_indices, result["position"][0])[1]
        return np.sqrt(squares.sum() / 216) / (result["box/edges"][0, 0, 0] / 6)

    assert measure_disorder(run_demo(kohort, "uniform", "--frames=1", "--set=train.iterations=0")) > 2
    assert measure_disorder(run_demo(kohort, "uniform", "--frames=1")) < 0.4


def test_two_boxes_lose_neurons_in_the_gap_and_hide_them(kohort):
    result = run_demo(kohort, "two-boxes", "--frames=1")
    height = result["position"][0, :, 2] / result["box/edges"][0, 2, 2]
    is_lost = result["count"][0] == 0
    assert is_lost.sum() >= 10
    assert_allclose(height[is_lost], 0.5, atol=1 / 6)
    assert (result["radius"][0, is_lost] == 0).all()
    assert (height[~is_lost] < 0.5).sum() / (height[~is_lost] > 0.5).sum() == pytest.approx(2, abs=0.5)
    assert (run_demo(kohort, "two-boxes", "--frames=1", "--default-method")["count"] > 0).all()


def test_temperature_reveals_the_warm_line(kohort):
    result = run_demo(kohort, "warm-line", "--frames=1")
    fractional_position = result["position"][0] / result["box/edges"][0, 0, 0]
    is_warm = result["temperature"][0] > 1 + 5 * result["temperature_error"][0]
    assert 5 <= is_warm.sum() <= 20
    assert np.linalg.norm(fractional_position[is_warm, 1:] - [0.42, 0.58], axis=1).max() < 1 / 6
    assert np.ptp(fractional_position[is_warm, 0]) > 0.7


def test_radius_is_small_between_two_squares(kohort):
    result = run_demo(kohort, "two-squares", "--frames=1")
    radius = result["radius"][0]
    count = result["count"][0]
    is_between = np.abs(result["position"][0, :, 2] / result["box/edges"][0, 2, 2] - 0.5) < 0.4
    assert_allclose(radius, radius.max() * np.log1p(count) / np.log1p(count.max()), rtol=1e-6)
    assert is_between.sum() >= 10
    assert radius[is_between].mean() < 0.2 * radius[~is_between].mean()


def test_neurons_follow_the_burst(kohort):
    result = run_demo(kohort, "burst", "--save-atoms=atoms.h5md")
    assert list(result.steps) == list(range(101))
    first, last = (read_atoms(kohort.directory / "atoms.h5md", frame)[0] for frame in (0, 100))
    assert last.std() > 1.7 * first.std()
    assert result["position"][100].std() == pytest.approx(last.std(), rel=0.1)
    static_neuron_error = np.sqrt(np.mean(KDTree(result["position"][0]).query(last)[0] ** 2))
    assert result["error"][100] < 0.6 * static_neuron_error


def test_bounce_gains_detail_with_resolution(kohort):
    results = [run_demo(kohort, "bounce", f"--grid={side}x{side}x1") for side in (6, 9, 12)]
    # The layer lies below a height of 2, and frame 20 has the top of the bounce.
    airborne_counts = [((result["position"][20, :, 2] > 3) & (result["count"][20] > 0)).sum() for result in results]
    assert 0 < airborne_counts[0] < airborne_counts[1] < airborne_counts[2]
    errors = [result["error"].mean() for result in results]
    assert errors[0] > 1.2 * errors[1] > 1.4 * errors[2]
