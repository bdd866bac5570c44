"""Neurons gather where a field varies, and only there."""

import h5py
import numpy as np
import pytest

from support.systems import SIDE, generate_fluid, write_h5md

HOT_SPOT_RADIUS = 15


def is_in_hot_spot(positions):
    return np.linalg.norm(positions - SIDE / 2, axis=-1) < HOT_SPOT_RADIUS


def count_central_neurons(result):
    return (np.linalg.norm(result["position"][-1] - SIDE / 2, axis=-1) < 1.5 * HOT_SPOT_RADIUS).sum()


@pytest.fixture
def hot_spot_path(tmp_path):
    frames = list(generate_fluid("uniform", 40_000, 2))
    for frame in frames:
        frame.velocity[is_in_hot_spot(frame.position)] *= 3
    return write_h5md(tmp_path / "in.h5md", frames)


def test_hot_spot_attracts_neurons_unless_refinement_is_off(kohort, hot_spot_path):
    arguments = [hot_spot_path, "--units=lj", "--neurons=125"]
    unrefined = kohort.run(*arguments, "--set=track.refine=false")
    assert count_central_neurons(kohort.run(*arguments)) > 2 * count_central_neurons(unrefined)
    published = [*arguments, "--set=track.settle=false"]
    assert kohort.run(*published).get_bytes() == kohort.run(*published, "--set=track.refine=false").get_bytes()


@pytest.mark.parametrize(("outside_value", "limit"), [(0, ""), (np.nan, ""), (-1e30, ",above=0")])
def test_steering_property_attracts_neurons(kohort, tmp_path, outside_value, limit):
    frames = list(generate_fluid("uniform", 40_000, 1))
    with h5py.File(write_h5md(tmp_path / "in.h5md", frames), "r+") as file:
        file["particles/all/damage"] = np.where(is_in_hot_spot(frames[0].position), 1, outside_value)
    plain, steered = (
        kohort.run("in.h5md", "--neurons=125", f'--set=property=[{{source="damage",refine={refine}{limit}}}]')
        for refine in ("false", "true")
    )
    assert count_central_neurons(steered) > 2 * count_central_neurons(plain)


def test_equilibrium_fluid_is_not_refined(kohort, tmp_path):
    arguments = [write_h5md(tmp_path / "in.h5md", generate_fluid("uniform", 20_000, 10)), "--units=lj"]
    result = kohort.run(*arguments)
    assert result["site"].tobytes() == kohort.run(*arguments, "--set=track.refine=false")["site"].tobytes()
    assert not result["generation"].any()
