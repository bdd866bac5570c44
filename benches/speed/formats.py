"""The trajectory formats, each with its writer and the peers that read it."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import chemfiles
import h5py
import ovito.io
import polars
from MDAnalysis.coordinates.core import get_reader_for

from speed import writers
from support.systems import Frame, write_h5md

# Reads the frame with the given index.
FrameReader = Callable[[int], object]
ReaderFactory = Callable[[Path], FrameReader]

REDUCED_UNIT_OPTIONS = ("--units=lj", "--masses=all=1")
# For formats that define their own units.
ARGON_MASS_OPTIONS = ("--masses=all=39.948",)


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    write_frames: Callable[[Path, Iterable[Frame]], object]
    peer_readers: Mapping[str, ReaderFactory]
    # The options that Kohort needs to compute temperatures if the format has velocities.
    options: Sequence[str] = REDUCED_UNIT_OPTIONS


def open_with_ovito(path: Path) -> FrameReader:
    return partial(ovito.io.import_file(path).compute)


def open_with_chemfiles(path: Path) -> FrameReader:
    return partial(chemfiles.Trajectory(str(path)).read_step)


def open_with_mdanalysis(path: Path) -> FrameReader:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        reader_class = get_reader_for(str(path))
        return partial(reader_class(str(path), convert_units=False).__getitem__)


def open_with_h5py(path: Path) -> FrameReader:
    file = h5py.File(path)
    return lambda frame_index: [dataset[frame_index] for dataset in file.values()]


def open_with_polars(path: Path) -> FrameReader:
    """Polars has no concept of frames, so the first frame is extracted in advance and parsed for every index."""
    header, rows = path.read_bytes().split(b"\n", 1)
    schema = dict.fromkeys(header.decode().split(","), polars.Float32) | {"frame": polars.Int32}
    first_frame = rows[: rows.index(b"\n1,")]
    return lambda _: polars.read_csv(first_frame, has_header=False, schema=schema)


# MDAnalysis reads text many times slower than these, no velocities from XYZ, and only one frame of GRO.
TEXT_READERS: dict[str, ReaderFactory] = {"OVITO": open_with_ovito, "chemfiles": open_with_chemfiles}
BINARY_READERS = TEXT_READERS | {"MDAnalysis": open_with_mdanalysis}

# In the H5MD rows the peers are charged no time for reading.
H5MD = Format("H5MD", "h5md", write_h5md, {}, ["--units=lj"])
DUMP = Format("LAMMPS dump", "lammpstrj", writers.DUMP_TEMPLATE.write_frames, TEXT_READERS)
XYZ = Format("extended XYZ", "xyz", writers.XYZ_TEMPLATE.write_frames, TEXT_READERS)
GRO = Format("GRO", "gro", writers.GRO_TEMPLATE.write_frames, TEXT_READERS, ARGON_MASS_OPTIONS)
CSV = Format("point table", "csv", writers.CSV_TEMPLATE.write_frames, {"Polars": open_with_polars})
TRR = Format("TRR", "trr", writers.write_trr, BINARY_READERS, ARGON_MASS_OPTIONS)
XTC = Format("XTC", "xtc", writers.write_xtc, BINARY_READERS, ARGON_MASS_OPTIONS)
DCD = Format("DCD", "dcd", writers.write_dcd, BINARY_READERS, ARGON_MASS_OPTIONS)
GSD = Format("GSD", "gsd", writers.write_gsd, {"OVITO": open_with_ovito, "MDAnalysis": open_with_mdanalysis})
MDTRAJ = Format("MDTraj, gzip", "h5", writers.write_mdtraj, {"h5py": open_with_h5py}, ARGON_MASS_OPTIONS)
