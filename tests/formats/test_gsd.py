"""GSD, against the `gsd` package."""

import struct

import gsd.fl
import gsd.hoomd
import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.reference_files import (
    QUICK_OPTIONS,
    assert_results_match,
    compute_reduced_temperature,
    copy_with_patch,
    generate_gas,
    run_reference,
)

BOX = np.array([12, 14, 16, 0.25, -0.125, 0.5], np.float32)
EDGES = np.array([[12, 0, 0], [3.5, 14, 0], [-2, 8, 16]])


def write_gsd(path, frames, application="test"):
    """Writes exactly the chunks in `frames`, without defaults."""
    with gsd.fl.open(path, "w", application=application, schema="hoomd", schema_version=[1, 4]) as file:
        for chunks in frames:
            for name, values in chunks.items():
                group = (
                    "" if "/" in name else "configuration/" if name in ("step", "box", "dimensions") else "particles/"
                )
                file.write_chunk(group + name, np.atleast_1d(values))
            file.end_frame()
    return path


def encode_type_names(*types):
    return np.array(types, "S4").view(np.int8).reshape(-1, 4)


def convert_to_version_1(path):
    """Rewrites the name list in the layout of version 1, with 64 bytes per name."""
    data = bytearray(path.read_bytes())
    (start,) = struct.unpack_from("<Q", data, 24)
    chunk_names = bytes(data[start:]).split(b"\0\0")[0].split(b"\0")
    struct.pack_into("<QQ", data, 24, len(data), len(chunk_names) + 1)
    struct.pack_into("<I", data, 44, 1 << 16)
    path.write_bytes(data + b"".join(name.ljust(64, b"\0") for name in [*chunk_names, b""]))


@pytest.mark.parametrize(("version", "dtype"), [(1, np.float32), (2, np.float32), (2, np.float64)])
def test_tilted_box_is_read_after_index_relocation(kohort, version, dtype):
    position, velocity = generate_gas(300, 60, dtype=dtype)
    position -= 5
    frames = [
        {"step": np.uint64(2**33 + index), "position": position[index], "velocity": velocity[index]}
        for index in range(60)
    ]
    frames[0] |= {"N": np.uint32(300), "box": BOX}
    path = write_gsd(kohort.directory / "a.gsd", frames)
    if version == 1:
        convert_to_version_1(path)
        with gsd.fl.open(path, "r") as file:
            assert file.gsd_version == (1, 0)
            np.testing.assert_array_equal(file.read_chunk(59, "particles/position"), position[59])
    result = kohort.run(path, *QUICK_OPTIONS)
    assert_results_match(result, run_reference(kohort, position, velocity, [EDGES] * 60, [-EDGES.sum(0) / 2] * 60))
    assert result.steps.tolist() == list(range(2**33, 2**33 + 60))


def test_missing_chunks_come_from_frame_0_or_defaults(kohort):
    position, velocity = generate_gas(frame_count=4)
    type_ids = (np.arange(1000) % 2).astype(np.uint32)
    first = {"N": np.uint32(1000), "box": BOX * 2, "types": encode_type_names("A", "B"), "typeid": type_ids}
    frames = [
        first | {"velocity": velocity[0], "mass": (1 + type_ids).astype(np.float32)},
        {
            "position": position[1],
            "velocity": velocity[1],
            "mass": np.full(1000, 7, np.float32),
            "typeid": 0 * type_ids,
        },
        {"position": position[2]},
        {"N": np.uint32(400), "position": position[3, :400], "velocity": velocity[3, :400]},
    ]
    path = write_gsd(kohort.directory / "a.gsd", frames)
    with gsd.hoomd.open(path) as file:
        expected_particles = [frame.particles for frame in file]
    result = kohort.run(path, *QUICK_OPTIONS, "--units=lj")
    expected = [compute_reduced_temperature(particles.velocity, particles.mass) for particles in expected_particles]
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)
    assert result["error"][0] == 0
    assert kohort.run(path, *QUICK_OPTIONS, "--set=input.types=B")["atoms"].tolist() == [500, 0, 500, 0]


def test_hoomd_first_frame_velocities_are_not_reused(kohort):
    position, velocity = generate_gas()
    first = {"N": np.uint32(1000), "box": BOX * 2, "position": position[0], "velocity": velocity[0]}
    path = write_gsd(kohort.directory / "a.gsd", [first, {"position": position[1]}], "HOOMD-blue v4.0.0")
    result = kohort.run(path, *QUICK_OPTIONS, "--units=lj")
    np.testing.assert_allclose(
        result["system_temperature"], [compute_reduced_temperature(velocity[0]), np.nan], rtol=1e-5
    )
    assert "momentum" in result.output


@pytest.mark.parametrize("height", [0, 1])
def test_two_dimensional_frame_has_planar_temperature(kohort, height):
    position, velocity = (array[0] * np.float32([1, 1, 0]) for array in generate_gas())
    box = np.float32([30, 30, height, 0, 0, 0])
    frame = {"N": np.uint32(1000), "dimensions": np.uint8(2), "box": box, "position": position, "velocity": velocity}
    result = kohort.run(write_gsd(kohort.directory / "a.gsd", [frame]), *QUICK_OPTIONS, "--units=lj")
    np.testing.assert_allclose(result["system_temperature"], compute_reduced_temperature(velocity[:, :2]), rtol=1e-5)
    assert result.periodic.tolist() == [True, True, False]


def test_logged_and_standard_columns_are_property_sources(kohort):
    position, force = generate_gas()
    energy = position[0, :, 0].astype(np.float64)
    logs = {"log/particles/energy": energy, "log/particles/force": force[0], "log/pressure": 1.0}
    frames = [{"N": np.uint32(1000), "box": BOX * 2, "position": position[0]}, logs]
    path = write_gsd(kohort.directory / "a.gsd", frames)
    assert "log/pressure" not in kohort.read_info(path)["columns"]
    sources = {"e": "log/particles/energy", "f": "log/particles/force[2]", "d": "diameter"}
    tables = ",".join(f'{{name="{name}", source="{source}", reduce="sum"}}' for name, source in sources.items())
    result = kohort.run(path, *QUICK_OPTIONS, f"--set=property=[{tables}]")
    expected = [[np.nan, energy.sum()], [np.nan, force[0, :, 2].sum()], [1000, 1000]]
    np.testing.assert_allclose([result[name].sum(1) for name in sources], expected, atol=1e-2)


def test_invalid_counts_and_corrupted_index_are_rejected(kohort):
    path = kohort.directory / "a.gsd"
    for count in (np.uint32(2**32 - 1), np.uint64(10**15)):
        assert f"claims {count} atoms" in kohort.run_expecting_failure("run", write_gsd(path, [{"N": count}]))
    frames = [{"N": np.uint32(1000), "position": generate_gas()[0][0]}, {"position": generate_gas(999)[0][0]}]
    assert "frame 1: particles/position has 999 rows" in kohort.run_expecting_failure(
        "run", write_gsd(path, frames), *QUICK_OPTIONS
    )
    for rows in (struct.pack("<Q", 10**6), struct.pack("<Q", 10**15)):
        assert "index is damaged" in kohort.run_expecting_failure(
            "run", copy_with_patch(DATA_DIRECTORY / "slab.gsd", path, 256 + 8, rows), "--force"
        )
