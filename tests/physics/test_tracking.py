"""Neurons track the atoms from frame to frame."""

import numpy as np
import pytest

from support.kmeans import compute_error_ratios
from support.systems import Frame, generate_burst, generate_two_boxes, sample_ball, write_h5md


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["impact", "burst", "two boxes"])
def test_error_is_close_to_that_of_k_means(kohort, tmp_path, scene):
    path = tmp_path / "atoms.h5md"
    if scene == "impact":
        kohort("demo", "--atoms=8000", "--frames=40", "--save-atoms", path)
    else:
        write_h5md(
            path, generate_burst(6000, 40, seed=7) if scene == "burst" else generate_two_boxes(20_000, 12, seed=7)
        )
    result = kohort.run(path, "--set=input.periodic=false", "--set=track.refine=false")
    ratios = compute_error_ratios(path, result.path, frame_stride=3)
    assert ratios.mean() < 1.02
    assert ratios.max() < 1.05
    assert (result["count"] == 0).mean() < 0.005


def test_neurons_converge_in_static_system(kohort, tmp_path):
    position = np.random.default_rng(1).random((20_000, 3))
    result = kohort.run(write_h5md(tmp_path / "in.h5md", [Frame(position, 0 * position)] * 100))
    relative_displacements = np.linalg.norm(result["position"] - result["position"][0], axis=2) / result["error"][0]
    assert relative_displacements[-1].mean() < 0.15
    assert np.median(np.abs(relative_displacements[-1] - relative_displacements[-30])) < 0.005


@pytest.mark.parametrize("displacement_per_frame", [0.5, 6.0])
def test_droplet_keeps_its_neurons_across_a_face(kohort, tmp_path, displacement_per_frame):
    droplet = sample_ball(np.random.default_rng(1), 8000, 5)
    cube_edges = np.full(3, 40.0)
    centres = np.array([38, 37, 20]) + displacement_per_frame * np.outer(np.arange(12), [0.8, 0.6, 0])
    result = kohort.run(
        write_h5md(tmp_path / "in.h5md", [Frame((droplet + centre) % 40, None, cube_edges) for centre in centres])
    )
    relative_positions = (result["position"] - centres[:, None] + 20) % 40 - 20
    assert (result["count"] > 0).all()
    assert np.median(np.linalg.norm(relative_positions[-1] - relative_positions[0], axis=1)) < 1.5 * result["error"][0]
    assert result["error"].max() < 1.03 * result["error"][0]


@pytest.mark.parametrize("revive", ["true", "false"])
def test_neurons_follow_cell_that_scales_shears_and_flips(kohort, tmp_path, revive):
    fractions = np.random.default_rng(1).random((8000, 3))
    frames = []
    for frame in range(10):
        edges = (1 + 0.2 * np.sin(frame)) * np.array([[10, 0, 0], [1.3 * frame, 10, 0], [0, 0, 10]])
        flipped = edges - np.outer([0, np.round(0.13 * frame), 0], edges[0])
        frames.append(Frame(fractions @ edges @ np.linalg.inv(flipped) % 1 @ flipped, None, flipped))
    result = kohort.run(write_h5md(tmp_path / "in.h5md", frames), f"--set=track.revive={revive}")
    assert (result["count"] > 0).all()
    for frame in range(1, 10):
        # In the sheared coordinates the atoms stand still, so the neurons nearly do, also at the flip.
        before, after = (result["position"][i] @ np.linalg.inv(compute_unflipped_edges(i)) for i in (frame - 1, frame))
        assert np.median(np.linalg.norm((after - before + 0.5) % 1 - 0.5, axis=1)) < 0.03


def compute_unflipped_edges(frame):
    return (1 + 0.2 * np.sin(frame)) * np.array([[10, 0, 0], [1.3 * frame, 10, 0], [0, 0, 10]])


@pytest.mark.parametrize("first_frame_scale", [0.0, 0.01], ids=["at the origin", "in a corner"])
def test_degenerate_first_frame_does_not_affect_later_frames(kohort, tmp_path, first_frame_scale):
    frames = list(generate_two_boxes(20_000, 4))
    actual = kohort.run(write_h5md(tmp_path / "in.h5md", [Frame(first_frame_scale * frames[0].position), *frames]))
    # The default lattice has the proportions of the first frame, and up to one neuron for 100 atoms.
    neuron_count = actual["count"].shape[1]
    assert 180 <= neuron_count <= 200
    expected = kohort.run(write_h5md(tmp_path / "fresh.h5md", frames), f"--neurons={neuron_count}")
    assert expected["count"].shape[1] == neuron_count
    assert (actual["count"][1:] > 0).all()
    assert (actual["error"][1:] < 1.02 * expected["error"]).all()
