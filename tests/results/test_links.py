"""The links of exports and results, against the growing gas's rule applied to the atoms themselves."""

import gsd.hoomd
import numpy as np
import pytest
from scipy.spatial import KDTree

from support.exports import export_result
from support.systems import Frame, write_h5md

SIDE = 30.0
ATOM_COUNT = 60_000
GAP = 6.0


def generate_hot_spot(dimension):
    """Yields frames of two slabs with vacuum between them, through which a hot spot and a front move."""
    rng = np.random.default_rng(0)
    position = rng.random((ATOM_COUNT, dimension)) * SIDE
    position[:, 1] *= 1 - 2 * GAP / SIDE
    position[:, 1] += GAP * (position[:, 1] > SIDE / 2 - GAP)
    for index in range(4):
        squared_distance = ((position - (4 + index)) ** 2).sum(axis=1)
        temperature = 1 + 20 * np.exp(-squared_distance / 8) + 4 * (position[:, 0] > 22 - index)
        velocity = rng.normal(size=position.shape) * np.sqrt(temperature)[:, None]
        yield Frame(position, velocity, np.full(dimension, SIDE))


def read_links(kohort, result):
    """Returns the exported links of the last frame, as indices of neurons."""
    with gsd.hoomd.open(export_result(kohort, result, "links.gsd", "--frame=-1")) as frames:
        return frames[0].log["particles/neuron"][frames[0].bonds.group]


def to_set(pairs):
    return {*map(tuple, np.sort(pairs))}


@pytest.mark.parametrize("dimension", [2, 3])
def test_links_of_a_refined_map_join_adjacent_cells(kohort, dimension):
    frames = list(generate_hot_spot(dimension))
    result = kohort.run(write_h5md(kohort.directory / "spot.h5md", frames), "--units=lj", "--neurons=200")
    assert result["generation"][-1].any()
    sites = result["site"][-1, :, :dimension].astype(float) % SIDE
    _, nearest_sites = KDTree(sites, boxsize=SIDE).query(frames[-1].position, k=2)
    adjacent_pairs = to_set(nearest_sites)

    drawn_links = read_links(kohort, result)
    stored_links = result["connectivity/links"]
    assert to_set(drawn_links) <= to_set(stored_links)
    assert len(to_set(stored_links) & adjacent_pairs) > 0.95 * len(stored_links)
    assert np.mean(np.bincount(drawn_links.ravel(), minlength=len(sites)) < 2) < 0.02

    ends = result["position"][-1][drawn_links]
    assert np.abs(ends[:, 0] - ends[:, 1]).max() < SIDE / 2
    is_in_upper_slab = ends[..., 1] > SIDE / 2 - GAP / 2
    assert (is_in_upper_slab[:, 0] == is_in_upper_slab[:, 1]).all()


def test_intact_lattice_keeps_exactly_its_links(kohort):
    grid = (5, 4, 3)
    position = np.random.default_rng(0).random((20_000, 3)) * grid
    result = kohort.run(write_h5md(kohort.directory / "box.h5md", [Frame(position)]), "--grid=5x4x3")
    coordinates = np.transpose(np.unravel_index(np.arange(60), grid))
    lattice_links = np.argwhere(np.abs(coordinates[:, None] - coordinates).sum(axis=-1) == 1)
    assert to_set(read_links(kohort, result)) == to_set(result["connectivity/links"]) == to_set(lattice_links)
