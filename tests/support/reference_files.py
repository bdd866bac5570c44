"""Reference files for the tests of readers: the same atoms, from an independent source, in uncompressed H5MD."""

from contextlib import contextmanager

import h5py
import numpy as np

QUICK_OPTIONS = ["--neurons=8", "--set=train.iterations=200"]


def write_element(group, name, values, steps=None, **storage):
    """Writes a time-dependent H5MD element."""
    element = group.create_group(name)
    element["step"] = np.arange(len(values)) if steps is None else steps
    return element.create_dataset("value", data=values, **storage)


@contextmanager
def create_particle_group(path, edges=None, origin=None, root="/"):
    """Yields the particle group of a new H5MD file, with a cell for each frame if `edges` is given."""
    with h5py.File(path, "w") as file:
        group = file.require_group(root).create_group("particles/all")
        if edges is not None:
            box = group.create_group("box")
            box.attrs["boundary"] = ["periodic"] * np.shape(edges)[-1]
            write_element(box, "edges", np.asarray(edges, float))
            if origin is not None:
                write_element(box, "origin", np.asarray(origin, float))
        yield group


def write_uncompressed(path, position, velocity=None, edges=None, origin=None, **static_elements):
    """Writes atoms with no chunks or filters, and the time-independent `static_elements`."""
    with create_particle_group(path, edges, origin) as group:
        write_element(group, "position", position)
        if velocity is not None:
            write_element(group, "velocity", velocity)
        group.update(static_elements)
    return path


def run_reference(kohort, *arrays, options=(), **elements):
    """Writes a reference file with `write_uncompressed`, and returns the result of running Kohort on it."""
    return kohort.run(write_uncompressed(kohort.directory / "twin.h5md", *arrays, **elements), *QUICK_OPTIONS, *options)


def assert_results_match(result, expected, names=("count", "position", "spread", "velocity", "box/edges"), rtol=0.0):
    for name in names:
        assert (name in result) == (name in expected), name
        if name in result:
            np.testing.assert_allclose(result[name], expected[name], rtol=rtol, atol=rtol, err_msg=name)


def generate_gas(atom_count=1000, frame_count=3, dimension=3, dtype=np.float32, seed=0):
    """Returns positions in a cube of side 10, and velocities."""
    rng = np.random.default_rng(seed)
    shape = (frame_count, atom_count, dimension)
    return rng.uniform(0, 10, shape).astype(dtype), rng.normal(size=shape).astype(np.float32)


def compute_reduced_temperature(velocity, mass=1.0):
    """Returns the temperature of one frame, with k_B = 1."""
    velocity = np.asarray(velocity, float)
    mass = np.broadcast_to(np.asarray(mass, float), len(velocity))
    thermal = velocity - mass @ velocity / mass.sum()
    return mass @ (thermal**2).sum(1) / (velocity.size - velocity.shape[1])


def copy_with_patch(source, target, offset, replacement):
    """Copies `source` to `target`, with `replacement` written at `offset`. Returns `target`."""
    data = bytearray(source.read_bytes())
    data[offset : offset + len(replacement)] = replacement
    target.write_bytes(data)
    return target
