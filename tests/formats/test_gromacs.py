"""TRR and XTC, against the reader in MDAnalysis."""

import struct

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile, XTCFile

from support.program import DATA_DIRECTORY
from support.reference_files import QUICK_OPTIONS, assert_results_match, copy_with_patch, generate_gas, run_reference

EDGES = np.array([[10, 0, 0], [2, 10, 0], [-1, 3, 10]], np.float32)


def pack_trr_frame(step, real_type, x=None, v=None, f=None, edges=EDGES, atom_count=None):
    arrays = [b"" if array is None else np.asarray(array, real_type).tobytes() for array in (edges, x, v, f)]
    atom_count = atom_count or next(len(array) for array in (x, v, f) if array is not None)
    sizes = [0, 0, len(arrays[0]), 0, 0, 0, 0, *map(len, arrays[1:]), atom_count, step, 0]
    header = struct.pack(">3i12s13i", 1993, 13, 12, b"GMX_trn_file", *sizes)
    return header + np.array([step / 4, 0], real_type).tobytes() + b"".join(arrays)


@pytest.mark.parametrize(("real_type", "dtype"), [(">f4", np.float32), (">f8", np.float64)])
def test_trr_matches_reference_in_either_precision(kohort, real_type, dtype):
    position, velocity = generate_gas(40_000, dtype=dtype)
    path = kohort.directory / "a.trr"
    path.write_bytes(
        b"".join(pack_trr_frame(8 * index, real_type, position[index], velocity[index]) for index in range(3))
    )
    with TRRFile(str(path)) as file:
        np.testing.assert_allclose([frame.x for frame in file], position, rtol=1e-7)
    result = kohort.run(path, *QUICK_OPTIONS)
    assert_results_match(result, run_reference(kohort, position, velocity, [EDGES] * 3))
    assert result["particles/trajectory/position/time"].tolist() == [0, 2, 4]


def test_trr_frames_have_any_of_positions_velocities_and_forces(kohort):
    (x, *_), (v, f, _) = generate_gas()
    frame_arrays = [{"v": v}, {"x": x}, {"f": f}, {"x": x, "f": f}, {"x": x, "v": v, "f": f, "edges": None}]
    (kohort.directory / "a.trr").write_bytes(
        b"".join(pack_trr_frame(index, ">f4", **arrays) for index, arrays in enumerate(frame_arrays))
    )
    result = kohort.run("a.trr", *QUICK_OPTIONS, '--set=property=[{name="push", source="force[1]", reduce="sum"}]')
    assert result.steps.tolist() == [1, 3, 4]
    assert "without positions" in result.output
    np.testing.assert_allclose(result["push"].sum(1), [np.nan, f[:, 1].sum(), f[:, 1].sum()], atol=1e-3)
    assert np.isnan(result["velocity"]).all(axis=(1, 2)).tolist() == [True, True, False]


def test_corrupted_trr_error_names_frame(kohort):
    frame = pack_trr_frame(0, ">f4", generate_gas()[0][0])
    (kohort.directory / "a.trr").write_bytes(frame * 2 + b"\1" + frame[1:] + frame)
    assert "a.trr, frame 2: the file is damaged" in kohort.run_expecting_failure("run", "a.trr", *QUICK_OPTIONS)
    (kohort.directory / "b.trr").write_bytes(pack_trr_frame(0, ">f4", generate_gas()[0][0], atom_count=2**31 - 1))
    assert "2147483647 atoms" in kohort.run_expecting_failure("run", "b.trr")


def write_xtc(path, position, precision=1000.0):
    """Returns the positions as they are read back."""
    with XTCFile(str(path), "w") as file:
        for step, frame in enumerate(position):
            file.write(frame.astype(np.float32), np.zeros((3, 3)), step, step, precision)
    with XTCFile(str(path)) as file:
        return np.array([frame.x for frame in file])


def generate_chains(atom_count, side, bond_length, seed=0):
    """Returns two frames of molecules with varied atom counts and bond lengths."""
    rng = np.random.default_rng(seed)
    molecule = np.cumsum(rng.random(atom_count) < 0.25)
    displacements = (
        rng.normal(size=(2, atom_count, 3)) * bond_length * rng.choice([0.2, 1, 3], atom_count)[molecule, None]
    )
    return rng.uniform(-side, side, (2, atom_count + 1, 3))[:, molecule] + displacements


@pytest.mark.parametrize(
    ("atom_count", "side", "bond_length", "precision"),
    [
        (1, 1, 0.1, 1e3),
        (9, 1, 0.1, 1e3),
        (10, 1, 0.1, 1e3),
        (5000, 0.01, 0.001, 1e3),
        (5000, 5, 0.05, 1e2),
        (5000, 300, 0.1, 1e3),
        (5000, 6000, 0.1, 1e3),
        (5000, 6000, 200, 1e3),
        (5000, 500, 0.1, 1e5),
    ],
)
def test_xtc_matches_reference_for_every_encoding(kohort, atom_count, side, bond_length, precision):
    position = write_xtc(kohort.directory / "a.xtc", generate_chains(atom_count, side, bond_length), precision)
    assert_results_match(kohort.run("a.xtc", *QUICK_OPTIONS), run_reference(kohort, position))


@pytest.mark.mpi
def test_long_xtc_frame_is_split_among_ranks(kohort):
    position = write_xtc(kohort.directory / "a.xtc", generate_chains(500_000, 20, 0.05)[:1])
    assert (kohort.directory / "a.xtc").stat().st_size > 2**21
    assert_results_match(kohort.run("a.xtc", *QUICK_OPTIONS, ranks=3), run_reference(kohort, position))


def test_xtc_with_64_bit_lengths_is_read(kohort):
    data = (DATA_DIRECTORY / "water.xtc").read_bytes()
    end = 92 + (struct.unpack_from(">i", data, 88)[0] + 3) // 4 * 4
    (kohort.directory / "a.xtc").write_bytes(struct.pack(">i", 2023) + data[4:88] + bytes(4) + data[88:end])
    assert_results_match(
        kohort.run("a.xtc", *QUICK_OPTIONS), kohort.run(DATA_DIRECTORY / "water.xtc", *QUICK_OPTIONS, "--frames=:1")
    )


def test_corrupted_xtc_frame_is_an_error_unless_skipped(kohort):
    size = (DATA_DIRECTORY / "water.xtc").stat().st_size
    path = copy_with_patch(DATA_DIRECTORY / "water.xtc", kohort.directory / "a.xtc", size // 2, b"\xff" * 64)
    assert "a.xtc, frame 3: the compressed positions are damaged" in kohort.run_expecting_failure(
        "run", path, *QUICK_OPTIONS
    )
    assert kohort.run(path, *QUICK_OPTIONS, "--frames=::2").steps.tolist() == [0, 200, 400, 600]


def test_xtc_with_excessive_atom_count_is_rejected(kohort):
    path = kohort.directory / "a.xtc"
    copy_with_patch(
        copy_with_patch(DATA_DIRECTORY / "water.xtc", path, 4, b"\x7f\xff\xff\xff"), path, 52, b"\x7f\xff\xff\xff"
    )
    assert "claims 2147483647 atoms" in kohort.run_expecting_failure("run", path)
