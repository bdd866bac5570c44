"""The particle systems that the rows use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from speed.report import format_count
from support.systems import SIDE, Array, Frame, generate_burst, generate_fluid

# A larger system is tiled from one of this size, because generating it would take longer than mapping it.
MAX_GENERATED_ATOM_COUNT = 10**7
SORT_BINS_PER_AXIS = 64

# The droplet starts as if it had drifted for this many frames, so that it crosses a periodic face.
INITIAL_DRIFT_FRAMES = 30
# The inverse of the time step of `fluid`.
FRAMES_PER_TIME_UNIT = 10

# These make coordinates in nm that resemble those of water.
ATOMS_PER_MOLECULE = 3
MAX_BOND_COMPONENT = 0.06
MOLECULE_LENGTH_SCALE = 0.2


def generate_thin_film(atom_count: int, frame_count: int, seed: int) -> Iterator[Frame]:
    """Yields frames of a film whose thickness is a hundredth of the cell's."""
    scale = np.array([1, 1, 0.01], np.float32)
    offset = np.array([0, 0, SIDE / 2], np.float32)
    for frame in generate_fluid("uniform", atom_count, frame_count, seed):
        yield replace(frame, position=frame.position * scale + offset)


def generate_drifting_droplet(atom_count: int, frame_count: int, seed: int) -> Iterator[Frame]:
    """Yields frames of a droplet that moves a tenth of its radius per frame, through a periodic face."""
    drift_per_frame = np.array([SIDE / 80, 0, 0], np.float32)
    for index, frame in enumerate(generate_fluid("droplet", atom_count, frame_count, seed)):
        assert frame.velocity is not None
        position = (frame.position + (INITIAL_DRIFT_FRAMES + index) * drift_per_frame) % SIDE
        yield Frame(position, frame.velocity + FRAMES_PER_TIME_UNIT * drift_per_frame, frame.edges)


def generate_molecules(atom_count: int, frame_count: int, seed: int) -> Iterator[Frame]:
    """Yields frames of triatomic molecules in a cube of 20 nm, which XTC compresses as it does water."""
    bond_offsets = np.random.default_rng(seed).uniform(-MAX_BOND_COMPONENT, MAX_BOND_COMPONENT, (atom_count, 3))
    for frame in generate_fluid("uniform", atom_count // ATOMS_PER_MOLECULE + 1, frame_count, seed):
        centres = np.repeat(MOLECULE_LENGTH_SCALE * frame.position, ATOMS_PER_MOLECULE, axis=0)[:atom_count]
        yield Frame(centres + bond_offsets, edges=np.full(3, MOLECULE_LENGTH_SCALE * SIDE))


GENERATORS_BY_SHAPE: dict[str, Callable[[int, int, int], Iterator[Frame]]] = {
    "uniform": partial(generate_fluid, "uniform"),
    "clustered": partial(generate_fluid, "clustered"),
    "droplet": partial(generate_fluid, "droplet"),
    "thin": generate_thin_film,
    "drifting": generate_drifting_droplet,
    "exploding": generate_burst,
    "in molecules": generate_molecules,
}


def compute_spatial_order(positions: Array) -> NDArray[np.intp]:
    """Returns the permutation that sorts atoms by the bins of a grid, as simulators periodically do."""
    bin_indices = (positions * (SORT_BINS_PER_AXIS / SIDE)).astype(np.uint8)
    return np.lexsort(bin_indices.T)


def reorder_and_tile(vectors: Array, order: NDArray[np.intp] | slice, tile_count: int) -> Array:
    return np.tile(vectors[order].astype(np.float32, copy=False), (tile_count, 1))


@dataclass(frozen=True)
class Scene:
    shape: str
    atom_count: int
    frame_count: int
    is_spatially_sorted: bool = False

    def __str__(self) -> str:
        order_suffix = ", spatial order" if self.is_spatially_sorted else ""
        return f"{format_count(self.atom_count)} {self.shape}{order_suffix}"

    def generate_frames(self, seed: int) -> Iterator[Frame]:
        generated_atom_count = min(self.atom_count, MAX_GENERATED_ATOM_COUNT)
        tile_count = self.atom_count // generated_atom_count
        frames = GENERATORS_BY_SHAPE[self.shape](generated_atom_count, self.frame_count, seed)
        order: NDArray[np.intp] | slice = slice(None)
        for index, frame in enumerate(frames):
            if self.is_spatially_sorted and index == 0:
                order = compute_spatial_order(frame.position)
            velocity = None if frame.velocity is None else reorder_and_tile(frame.velocity, order, tile_count)
            yield Frame(reorder_and_tile(frame.position, order, tile_count), velocity, frame.edges)
