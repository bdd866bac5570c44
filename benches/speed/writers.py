"""Writers for the trajectory formats other than H5MD."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import gsd.hoomd
import h5py
import numpy as np
from MDAnalysis.lib.formats.libdcd import DCDFile
from MDAnalysis.lib.formats.libmdaxdr import TRRFile, XTCFile

from support.systems import SIDE, Array, Frame

MDTRAJ_ATOMS_PER_CHUNK = 43690
# The atom and residue numbers of GRO have five digits.
GRO_ID_MODULUS = 100_000
STEP_PLACEHOLDER = "@"


def get_cell_matrix(frame: Frame) -> Array:
    return np.zeros((3, 3)) if frame.edges is None else np.diag(frame.edges)


def write_trr(path: Path, frames: Iterable[Frame]) -> None:
    with TRRFile(str(path), "w") as file:
        for step, frame in enumerate(frames):
            file.write(frame.position, frame.velocity, None, get_cell_matrix(frame), step, step, 0, len(frame.position))


def write_xtc(path: Path, frames: Iterable[Frame]) -> None:
    with XTCFile(str(path), "w") as file:
        for step, frame in enumerate(frames):
            file.write(frame.position, get_cell_matrix(frame), step, step)


def write_dcd(path: Path, frames: Iterable[Frame]) -> None:
    with DCDFile(str(path), "w") as file:
        for step, frame in enumerate(frames):
            if step == 0:
                file.write_header(remarks="", natoms=len(frame.position), istart=0, nsavc=1, delta=1.0, is_periodic=1)
            file.write(frame.position, [SIDE, 90, SIDE, 90, 90, SIDE])


def write_gsd(path: Path, frames: Iterable[Frame]) -> None:
    with gsd.hoomd.open(path, "w") as file:
        for step, frame in enumerate(frames):
            gsd_frame = gsd.hoomd.Frame()
            gsd_frame.configuration.step = step
            gsd_frame.configuration.box = [SIDE, SIDE, SIDE, 0, 0, 0]
            gsd_frame.particles.N = len(frame.position)
            gsd_frame.particles.position = frame.position - SIDE / 2
            gsd_frame.particles.velocity = frame.velocity
            file.append(gsd_frame)


def write_mdtraj(path: Path, frames: Iterable[Frame]) -> None:
    """Writes with the chunk shape and the filters that MDTraj uses."""
    frame_list = list(frames)
    chunk_shape = (1, min(len(frame_list[0].position), MDTRAJ_ATOMS_PER_CHUNK), 3)
    storage = {"chunks": chunk_shape, "compression": 1, "shuffle": True}
    with h5py.File(path, "w") as file:
        file.create_dataset("coordinates", data=[frame.position for frame in frame_list], **storage)
        file.create_dataset("velocities", data=[frame.velocity for frame in frame_list], **storage)


@dataclass(frozen=True)
class TextTemplate:
    """The layout of a text format. `STEP_PLACEHOLDER` stands for the step anywhere in a frame."""

    # Formatted with the atom's id, that id modulo GRO_ID_MODULUS, its position and its velocity.
    row: str
    # Formatted with `atom_count`.
    frame_header: str = ""
    frame_trailer: str = ""
    file_header: str = ""

    def format_frame(self, frame: Frame) -> str:
        assert frame.velocity is not None
        table = np.hstack([frame.position, frame.velocity]).tolist()
        rows = (self.row.format(atom_id, atom_id % GRO_ID_MODULUS, *values) for atom_id, values in enumerate(table, 1))
        return self.frame_header.format(atom_count=len(table)) + "".join(rows) + self.frame_trailer

    def write_frames(self, path: Path, frames: Iterable[Frame]) -> None:
        """Repeats the rows of the first frame in all frames, because formatting takes longer than the benchmark."""
        frame_text = ""
        with path.open("wb") as file:
            file.write(self.file_header.encode())
            for step, frame in enumerate(frames):
                if step == 0:
                    frame_text = self.format_frame(frame)
                file.write(frame_text.replace(STEP_PLACEHOLDER, str(step)).encode())


DUMP_TEMPLATE = TextTemplate(
    frame_header=(
        "ITEM: TIMESTEP\n@\n"
        "ITEM: NUMBER OF ATOMS\n{atom_count}\n"
        f"ITEM: BOX BOUNDS pp pp pp\n0 {SIDE}\n0 {SIDE}\n0 {SIDE}\n"
        "ITEM: ATOMS id type x y z vx vy vz\n"
    ),
    row="{0} 1 {2:g} {3:g} {4:g} {5:g} {6:g} {7:g}\n",
)
XYZ_TEMPLATE = TextTemplate(
    frame_header=(
        f'{{atom_count}}\nLattice="{SIDE} 0 0 0 {SIDE} 0 0 0 {SIDE}" Properties=species:S:1:pos:R:3:velo:R:3 step=@\n'
    ),
    row="Ar {2:16.8f} {3:16.8f} {4:16.8f} {5:16.8f} {6:16.8f} {7:16.8f}\n",
)
GRO_TEMPLATE = TextTemplate(
    frame_header="Argon step= @\n{atom_count}\n",
    row="{1:5}AR      AR{1:5}{2:8.3f}{3:8.3f}{4:8.3f}{5:8.4f}{6:8.4f}{7:8.4f}\n",
    frame_trailer=f"{SIDE:10.5f}" * 3 + "\n",
)
CSV_TEMPLATE = TextTemplate(file_header="frame,x,y,z,vx,vy,vz\n", row="@,{2:g},{3:g},{4:g},{5:g},{6:g},{7:g}\n")
