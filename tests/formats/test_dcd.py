"""DCD in the dialects of its writers."""

import struct

import numpy as np
import pytest
from MDAnalysis.coordinates.DCD import DCDReader
from MDAnalysis.lib.mdamath import triclinic_vectors

from support.program import DATA_DIRECTORY
from support.reference_files import QUICK_OPTIONS, assert_results_match, copy_with_patch, generate_gas, run_reference

CELL_WITH_DEGREES = [10.0, 80.0, 11.0, 95.0, 70.0, 12.0]
CELL_WITH_COSINES = [value if value < 20 else np.cos(np.radians(value)) for value in CELL_WITH_DEGREES]
EDGES = triclinic_vectors([10, 11, 12, 70, 95, 80], dtype=np.float64)


def write_dcd(
    path, position, cell=None, order="<", marker="i", version=24, free_indices=None, axes=3, header_frame_count=None
):
    def pack_record(data):
        return struct.pack(order + marker, len(data)) + data + struct.pack(order + marker, len(data))

    frame_count, atom_count, _ = position.shape
    fixed_count = 0 if free_indices is None else atom_count - len(free_indices)
    control = struct.pack(
        order + "9i",
        frame_count if header_frame_count is None else header_frame_count,
        500,
        50,
        0,
        0,
        0,
        0,
        0,
        fixed_count,
    )
    if version:
        control += struct.pack(order + "f10i", 0.002 / 0.0488882129, cell is not None, axes == 4, *[0] * 7, version)
    else:
        control += struct.pack(order + "d9i", 0.002 / 0.0488882129, *[0] * 9)
    records = [b"CORD" + control, struct.pack(order + "i80s", 1, b"REMARKS"), struct.pack(order + "i", atom_count)]
    if free_indices is not None:
        records.append((free_indices + 1).astype(order + "i4").tobytes())
    for index, frame in enumerate(position):
        rows = frame[free_indices] if index and free_indices is not None else frame
        records += [] if cell is None else [struct.pack(order + "6d", *cell)]
        records += [rows[:, axis % 3].astype(order + "f4").tobytes() for axis in range(axes)]
    path.write_bytes(b"".join(map(pack_record, records)))
    return path


@pytest.mark.parametrize(
    "dialect", [{}, {"order": ">"}, {"marker": "q"}, {"order": ">", "marker": "q"}, {"version": 0}, {"axes": 4}]
)
def test_every_dialect_matches_reference(kohort, dialect):
    position, _ = generate_gas(20_000)
    path = write_dcd(kohort.directory / "a.dcd", position, header_frame_count=0, **dialect)
    if not dialect.keys() & {"marker", "axes"}:
        np.testing.assert_array_equal([frame.positions.copy() for frame in DCDReader(str(path))], position)
    result = kohort.run(path, *QUICK_OPTIONS)
    assert_results_match(result, run_reference(kohort, position))
    assert result.steps.tolist() == [500, 550, 600]
    np.testing.assert_allclose(result["particles/trajectory/position/time"], [1, 1.1, 1.2], rtol=1e-6)
    assert " truncated" not in result.output


@pytest.mark.parametrize(
    ("cell", "version", "edges"),
    [
        (CELL_WITH_DEGREES, 24, EDGES),
        (CELL_WITH_COSINES, 24, EDGES),
        ([10, 90, 11, 90, 90, 12], 24, np.diag([10, 11, 12])),
        ([10, 0.5, 11, 0, 0.25, 12], 36, [[10, 0.5, 0], [0.5, 11, 0.25], [0, 0.25, 12]]),
        ([10, -2, 11, -3, -2.5, 12], 24, [[10, -2, -3], [-2, 11, -2.5], [-3, -2.5, 12]]),
    ],
)
def test_cell_conventions_yield_expected_edges(kohort, cell, version, edges):
    result = kohort.run(write_dcd(kohort.directory / "a.dcd", generate_gas()[0], cell, version=version), *QUICK_OPTIONS)
    np.testing.assert_allclose(result["box/edges"][-1], edges, rtol=1e-6)
    assert result.periodic.all()


@pytest.mark.parametrize("cell", [[0] * 6, [0, 90, 0, 90, 90, 0], [1, 0, 1, 0, 0, 1]])
def test_placeholder_cell_is_not_periodic(kohort, cell):
    assert not kohort.run(write_dcd(kohort.directory / "a.dcd", generate_gas()[0], cell), *QUICK_OPTIONS).periodic.any()


@pytest.mark.mpi
def test_fixed_atoms_keep_their_first_frame_positions(kohort):
    position, _ = generate_gas()
    is_free = np.random.default_rng(0).random(1000) < 0.6
    position[:, ~is_free] = position[0, ~is_free]
    path = write_dcd(kohort.directory / "a.dcd", position, free_indices=np.flatnonzero(is_free))
    assert_results_match(kohort.run(path, *QUICK_OPTIONS, "--frames=1:", ranks=3), run_reference(kohort, position[1:]))


def test_lammps_dcd_matches_h5md_of_same_run(kohort):
    dcd, h5md = (kohort.run(DATA_DIRECTORY / f"arxe_npt.{extension}", *QUICK_OPTIONS) for extension in ("dcd", "h5md"))
    assert_results_match(dcd, h5md, ["box/edges"], rtol=1e-6)
    assert kohort.read_info(DATA_DIRECTORY / "arxe_npt.dcd")["units"]["length"] is None
    assert kohort.read_info(DATA_DIRECTORY / "water_mdtraj.dcd")["units"]["length"] == "Angstrom"


def test_title_with_incorrect_record_marker_is_accepted(kohort):
    path = write_dcd(kohort.directory / "a.dcd", generate_gas()[0])
    copy_with_patch(copy_with_patch(path, path, 92, b"\4"), path, 180, b"\4")
    assert_results_match(kohort.run(path, *QUICK_OPTIONS), run_reference(kohort, generate_gas()[0]))


def test_corrupted_records_and_invalid_headers_are_rejected(kohort):
    sample = DATA_DIRECTORY / "arxe_npt.dcd"
    path = kohort.directory / "a.dcd"
    frame_bytes = 56 + 3 * (8 + 4 * 864)
    assert "frame 2: the file is damaged" in kohort.run_expecting_failure(
        "run", copy_with_patch(sample, path, 276 + 2 * frame_bytes, b"\1")
    )
    assert "claims 2147483647 atoms" in kohort.run_expecting_failure(
        "run", copy_with_patch(sample, path, 268, b"\xff\xff\xff\x7f")
    )
    assert "holds velocities" in kohort.run_expecting_failure("run", copy_with_patch(sample, path, 4, b"VELD"))


@pytest.mark.parametrize("femtoseconds", [0.5, 1.0])
def test_cp2k_stores_its_time_step_in_femtoseconds(kohort, femtoseconds):
    path = write_dcd(kohort.directory / "a.dcd", generate_gas()[0])
    copy_with_patch(path, path, 44, struct.pack("<f", femtoseconds))
    copy_with_patch(path, path, 100, b"REMARK CORD DCD file created by CP2K version 2025.1")
    expected = np.array([500, 550, 600]) * femtoseconds / 1000
    np.testing.assert_allclose(
        kohort.run(path, *QUICK_OPTIONS)["particles/trajectory/position/time"], expected, rtol=1e-6
    )
