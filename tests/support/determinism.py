"""The input on which the results of different configurations are compared bit for bit."""

import h5py
import numpy as np

from support.systems import generate_fluid, write_h5md

PROPERTY_OPTION = """--set=property=[
    {source="speed", reduce="std"}, {name="heavy", source="type=2"}, {name="top", source="mass", reduce="max"}
]"""


def write_refining_trajectory(directory, shift=0.0):
    """Writes a moving hot spot, with outliers, kept atoms, a steering property and a virial. Returns the arguments."""
    atom_count = 50_001
    rng = np.random.default_rng(1)
    frames = list(generate_fluid("uniform", atom_count, 4))
    for index, frame in enumerate(frames):
        frame.velocity[np.linalg.norm(frame.position - [30 + 15 * index, 50, 50], axis=1) < 20] *= 3
        frame.velocity[rng.choice(atom_count, 12), 0] = 400
        frame.position = frame.position.astype(float) + shift
    path = write_h5md(directory / "refining.h5md", frames, dtype=float)
    with h5py.File(path, "r+") as file:
        file["particles/all/mass"] = rng.uniform(1, 5, atom_count)
        file["particles/all/virial"] = rng.normal(size=(atom_count, 6))
        file["particles/all/phase"] = np.float32(frames[0].position[:, 2] - shift > 70)
    return [
        path,
        "--units=lj",
        "--set=output.outliers=8",
        f"--set=input.stress={[f'virial[{index}]' for index in range(6)]}",
        '--set=property=[{source="phase", refine=true, keep=3}]',
    ]


def write_stress_trajectory(directory):
    """Writes enough atoms for several threads, with masses, outliers and a large jump. Returns the run's arguments."""
    frames = list(generate_fluid("clustered", 150_001, 4))
    frames[1].velocity[77_777] *= 1e7
    frames[2].position += np.float32([7, 0, 300])
    frames[3].velocity = None
    path = write_h5md(directory / "in.h5md", frames, periodic=[True, True, False])
    with h5py.File(path, "r+") as file:
        file["particles/all/species"] = 1 + (np.arange(150_001) > 140_000)
        file["particles/all/mass"] = np.random.default_rng(1).uniform(1, 5, 150_001)
    return [path, "--units=lj", PROPERTY_OPTION]
