"""Text trajectories: samples that simulators wrote, and generated frames in every text format."""

import lzma
import shutil
from dataclasses import dataclass, replace

import numpy as np

from support.program import DATA_DIRECTORY

SAMPLE_DIRECTORY = DATA_DIRECTORY / "text"
SIDE = 10.0
LJ_OPTIONS = ["--units", "lj", "--masses", "1=1,2=3", "--grid", "2x2x2"]


def extract_sample(name, directory):
    """Decompresses or copies the sample `name` into `directory`, and returns its path."""
    path = directory / name
    if name == "killed_last_line.dump":
        path.write_bytes(extract_sample("arxe_npt.dump", directory).read_bytes()[:430_177])
    elif (SAMPLE_DIRECTORY / name).exists():
        shutil.copyfile(SAMPLE_DIRECTORY / name, path)
    else:
        path.write_bytes(lzma.decompress((SAMPLE_DIRECTORY / f"{name}.xz").read_bytes()))
    return path


@dataclass
class Frame:
    step: int
    ids: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray

    @property
    def types(self):
        return 1 + self.ids % 2

    def __getitem__(self, selection):
        return replace(
            self, ids=self.ids[selection], positions=self.positions[selection], velocities=self.velocities[selection]
        )

    def compute_temperature(self, dimension=3):
        masses = np.where(self.types == 1, 1.0, 3.0)
        velocities = self.velocities[:, :dimension]
        relative = velocities - np.average(velocities, axis=0, weights=masses)
        return masses @ (relative**2).sum(axis=1) / (dimension * (len(masses) - 1))

    def format_rows(self, names, separator=" "):
        columns = {"id": self.ids, "type": self.types, "mass": 2 * self.types - 1, "c_pe": -self.ids / 8}
        columns |= {"step": np.full(len(self.ids), self.step), "element": np.where(self.types == 1, "Ar", "Xe")}
        for axis, x, v in zip("xyz", self.positions.T, self.velocities.T, strict=True):
            columns |= {axis: x, f"{axis}u": x, f"{axis}s": x / SIDE, f"{axis}su": x / SIDE, f"v{axis}": v}
        selected = [columns[name].tolist() for name in names.split()]
        return "".join(separator.join(map(str, row)) + "\n" for row in zip(*selected, strict=True))


def generate_frames(steps=(0, 10, 20), atom_count=200, seed=0):
    """Returns frames whose values have three decimals, so that every format represents them exactly."""

    def generate_frame(step):
        rng = np.random.default_rng([seed, step])
        positions = rng.uniform(0.01, SIDE - 0.01, (atom_count, 3))
        velocities = rng.normal(size=(atom_count, 3))
        return Frame(step, np.arange(1, atom_count + 1), positions.round(3), velocities.round(3))

    return [generate_frame(step) for step in steps]


def format_dump(frames, columns="id type x y z vx vy vz", boundary="pp pp pp"):
    return "".join(
        f"ITEM: TIMESTEP\n{frame.step}\nITEM: NUMBER OF ATOMS\n{len(frame.ids)}\nITEM: BOX BOUNDS {boundary}\n"
        + f"0 {SIDE}\n" * 3
        + f"ITEM: ATOMS {columns}\n{frame.format_rows(columns)}"
        for frame in frames
    )


def format_xyz(frames):
    return "".join(
        f'{len(frame.ids)}\nLattice="{SIDE} 0 0 0 {SIDE} 0 0 0 {SIDE}" Properties=type:I:1:pos:R:3:velo:R:3 '
        f"step={frame.step}\n{frame.format_rows('type x y z vx vy vz')}"
        for frame in frames
    )


def format_gro(frames, decimals=3):
    def format_row(atom_id, atom_type, position, velocity):
        numbers = [f"{x:{decimals + 5}.{decimals}f}" for x in position]
        numbers += [f"{v:{decimals + 5}.{decimals + 1}f}" for v in velocity]
        return f"{atom_id % 100_000:5}GAS  {atom_type:5}{atom_id % 100_000:5}{''.join(numbers)}\n"

    return "".join(
        f"A gas step= {frame.step}\n{len(frame.ids):5}\n"
        + "".join(map(format_row, frame.ids, frame.types, frame.positions, frame.velocities))
        + f"{SIDE:10.5f}" * 3
        + "\n"
        for frame in frames
    )


def format_table(frames, columns="step type x y z vx vy vz", separator=","):
    return columns.replace(" ", separator) + "\n" + "".join(frame.format_rows(columns, separator) for frame in frames)


FORMATTERS = {"dump": format_dump, "xyz": format_xyz, "gro": format_gro, "table": format_table}


def write_file(directory, text, name="input"):
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return directory / name


def assert_matches_frames(result, frames):
    """Asserts that a result made with `LJ_OPTIONS` has the steps, atom counts and temperatures of `frames`."""
    assert result.steps.tolist() == [frame.step for frame in frames]
    assert result["atoms"].tolist() == [len(frame.ids) for frame in frames]
    np.testing.assert_allclose(
        result["system_temperature"], [frame.compute_temperature() for frame in frames], rtol=1e-5
    )


def assert_centroids_match(result, frames):
    """Asserts that the neurons of a non-periodic system have the same centroid as the atoms."""
    centres = [np.average(x, axis=0, weights=n) for x, n in zip(result["position"], result["count"], strict=True)]
    np.testing.assert_allclose(centres, [frame.positions.mean(axis=0) for frame in frames], atol=1e-5)
