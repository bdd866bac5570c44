"""H5MD in its legal forms, written by h5py, and MDTraj's HDF5."""

import shutil

import h5py
import numpy as np
import pytest
from MDAnalysis.lib.mdamath import triclinic_vectors

from support.program import DATA_DIRECTORY
from support.reference_files import (
    QUICK_OPTIONS,
    assert_results_match,
    compute_reduced_temperature,
    copy_with_patch,
    create_particle_group,
    generate_gas,
    run_reference,
    write_element,
)

KELVIN_PER_DA_M_S = 1.66053906660e-27 / 1.380649e-23
GZIP_OPTIONS = {"compression": "gzip", "compression_opts": 1}
FILTERS = [
    {},
    GZIP_OPTIONS,
    GZIP_OPTIONS | {"shuffle": True},
    {"shuffle": True},
    {"compression": "lzf"},
    {"compression": "lzf", "shuffle": True},
    GZIP_OPTIONS | {"fletcher32": True},
]


def write_trajectory(path, position, velocity, **storage):
    with create_particle_group(path) as group:
        write_element(group, "position", position, **storage)
        write_element(group, "velocity", velocity, **storage)
    return path


def generate_quantized_gas(*shape, **options):
    """Returns values with few significant bits, which every filter can compress."""
    return (np.round(array * 16) / 16 for array in generate_gas(*shape, **options))


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_any_chunk_shape_type_and_byte_order_matches_reference(kohort, filters):
    position, velocity = generate_quantized_gas(3000, 5)
    expected = run_reference(kohort, position, velocity)
    shapes = [(1, 3000, 3), (5, 3000, 3), (2, 700, 1), (3, 1024, 2), (4, 64, 3)]
    for index, chunks in enumerate(shapes * 2):
        dtype = ["<f4", ">f4", "<f8", ">f8"][index % 4]
        path = write_trajectory(kohort.directory / "a.h5md", position, velocity, chunks=chunks, dtype=dtype, **filters)
        assert_results_match(kohort.run(path, *QUICK_OPTIONS), expected)
    odd_frame_result = run_reference(kohort, position[1::2], velocity[1::2])
    assert_results_match(kohort.run(path, *QUICK_OPTIONS, "--frames=1::2"), odd_frame_result)


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("filters", "frames", "dtype"), [(FILTERS[2], 1, ">f8"), (FILTERS[1], 3, "<f4"), (FILTERS[5], 3, "<f4")], ids=str
)
def test_chunks_larger_than_cache_match_reference(kohort, filters, frames, dtype):
    position, velocity = generate_quantized_gas(400_000, frames)
    path = write_trajectory(
        kohort.directory / "a.h5md", position, velocity, chunks=position.shape, dtype=dtype, **filters
    )
    assert_results_match(
        kohort.run(path, *QUICK_OPTIONS, ranks=2 if frames > 1 else None), run_reference(kohort, position, velocity)
    )


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<u4", ">i8", "<f2"])
def test_integer_and_half_precision_types_match_reference(kohort, dtype):
    position, velocity = (np.abs(np.round(10 * array)) for array in generate_gas())
    path = write_trajectory(kohort.directory / "a.h5md", position, velocity, dtype=dtype)
    assert_results_match(kohort.run(path, *QUICK_OPTIONS), run_reference(kohort, position, velocity))


def test_fixed_interval_elements_are_matched_by_step(kohort):
    position, velocity = generate_gas(frame_count=4)
    with create_particle_group(kohort.directory / "a.h5md", root="runs/first") as group:
        for name, values, interval, offset in (("position", position, 10, 100), ("velocity", velocity, 15, 85)):
            group[f"{name}/value"] = values
            group[f"{name}/step"] = interval
            group[f"{name}/time"] = interval / 4
            group[f"{name}/step"].attrs["offset"] = offset
            group[f"{name}/time"].attrs["offset"] = offset / 4
        write_element(group, "mass", np.repeat([[2.0], [3.0]], 1000, 1), [100, 125])
    result = kohort.run("a.h5md", *QUICK_OPTIONS, "--units=lj")
    assert result.steps.tolist() == [100, 110, 120, 130]
    assert result["particles/trajectory/position/time"].tolist() == [25, 27.5, 30, 32.5]
    expected = [
        compute_reduced_temperature(velocity[1], 2),
        np.nan,
        np.nan,
        compute_reduced_temperature(velocity[3], 3),
    ]
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)
    assert not result.periodic.any()


def test_time_independent_two_dimensional_frame_is_read(kohort):
    position, velocity = generate_gas(dimension=2)
    with create_particle_group(kohort.directory / "a.h5md") as group:
        group.update({"position": position[0], "velocity": velocity[0], "box/edges": [[10.0, 0], [2, 10]]})
        group["box"].attrs["boundary"] = np.array(["periodic", "none"], "S8")
    result = kohort.run("a.h5md", *QUICK_OPTIONS, "--units=lj")
    np.testing.assert_allclose(result["system_temperature"], [compute_reduced_temperature(velocity[0])], rtol=1e-5)
    assert result.periodic.tolist() == [True, False, False]


def test_several_particle_groups_require_group_setting(kohort):
    position, _ = generate_gas()
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", position)
        write_element(group.parent.create_group("solute"), "position", position[:, :70])
    assert "all, solute; choose one with `input.group" in kohort.run_expecting_failure("run", "a.h5md")
    assert kohort.run("a.h5md", *QUICK_OPTIONS, "--set=input.group=solute")["atoms"].tolist() == [70] * 3


def test_image_flags_do_not_change_result(kohort):
    position, velocity = generate_gas()
    with create_particle_group(kohort.directory / "a.h5md", [[10] * 3] * 3) as group:
        write_element(group, "position", position)
        write_element(group, "image", np.round(velocity).astype(np.int32))
    assert_results_match(kohort.run("a.h5md", *QUICK_OPTIONS), run_reference(kohort, position, edges=[[10] * 3] * 3))


@pytest.mark.parametrize(
    ("name", "label", "metres_per_second"),
    [
        ("velocity", "nm ps-1", 1e3),
        ("velocity", np.bytes_("Angstrom fs-1"), 1e5),
        ("velocity", "10+3 m s-1", 1e3),
        ("momentum", "u nm ps-1", 1e3),
        ("momentum", "u Angstrom fs-1", 1e5),
    ],
)
def test_velocity_and_momentum_unit_labels_are_applied(kohort, name, label, metres_per_second):
    position, velocity = generate_gas()
    mass = np.linspace(12, 200, 1000)
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", position).attrs["unit"] = "nm"
        write_element(group, name, velocity * (mass[:, None] if name == "momentum" else 1)).attrs["unit"] = label
        group.create_dataset("position/time", data=[0.0, 1, 2]).attrs["unit"] = "ps"
        group.create_dataset("mass", data=mass).attrs["unit"] = "u"
    expected = [
        KELVIN_PER_DA_M_S * metres_per_second**2 * compute_reduced_temperature(frame, mass) for frame in velocity
    ]
    np.testing.assert_allclose(kohort.run("a.h5md", *QUICK_OPTIONS)["system_temperature"], expected, rtol=1e-5)


def test_unknown_momentum_unit_gives_no_temperature_except_for_znh5md(kohort):
    position, velocity = generate_gas()
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", position).attrs["unit"] = "Angstrom"
        write_element(group, "momentum", 64 * velocity).attrs["unit"] = "eV/fs"
        group.update({"mass": np.full(1000, 64.0), "species": np.full(1000, 29)})
    unknown_unit_result = kohort.run("a.h5md", *QUICK_OPTIONS)
    assert "temperature" not in unknown_unit_result
    assert "input.units" in unknown_unit_result.output
    with h5py.File(kohort.directory / "a.h5md", "r+") as file:
        file.create_group("h5md/creator").attrs["name"] = "ZnH5MD"
    expected = [1.602176634e-19 / 1.380649e-23 * compute_reduced_temperature(frame, 64) for frame in velocity]
    np.testing.assert_allclose(kohort.run("a.h5md", *QUICK_OPTIONS)["system_temperature"], expected, rtol=1e-5)


@pytest.mark.mpi
@pytest.mark.parametrize(("id_fill", "fill"), [(-1, None), (2**31 - 1, 1e30), (0, None), (None, np.nan)])
def test_padding_rows_and_their_unwritten_chunks_are_ignored(kohort, id_fill, fill):
    position, velocity = generate_gas(frame_count=4)
    counts = [1000, 0, 130, 640]
    species = np.where(np.arange(1000) % 3, 7, 20_000_001)
    arrays = {"position": (position, fill), "velocity": (velocity, fill), "species": ([species] * 4, -(2**31))}
    if id_fill is not None:
        arrays["id"] = ([np.arange(1, 1001)] * 4, id_fill)
    with create_particle_group(kohort.directory / "a.h5md") as group:
        for name, (values, fillvalue) in arrays.items():
            values = np.asarray(values)
            layout = {"shape": values.shape, "dtype": values.dtype, "chunks": (1, 300, *values.shape[2:])}
            dataset = write_element(group, name, None, np.arange(4), fillvalue=fillvalue, **layout)
            for frame, count in enumerate(counts):
                dataset[frame, :count] = values[frame, :count]
    mass = np.where(species == 7, 1, 3)
    arguments = ["a.h5md", *QUICK_OPTIONS, "--units=lj", "--set=input.masses={7=1, 20000001=3}"]
    result = kohort.run(*arguments, ranks=2 if id_fill == -1 else None)
    assert result["atoms"].tolist() == counts
    expected = [
        compute_reduced_temperature(v[:n], mass[:n]) if n else np.nan for v, n in zip(velocity, counts, strict=True)
    ]
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)
    assert "HDF5" not in result.output


def test_enum_species_names_select_masses(kohort):
    position, velocity = generate_gas()
    species = (np.arange(1000) % 2 - 1).astype(h5py.enum_dtype({"Ar": -1, "Xe": 0}, "i1"))
    options = ["--units=lj", "--set=input.masses={Ar=1, Xe=3}"]
    result = run_reference(kohort, position, velocity, options=options, species=species)
    np.testing.assert_allclose(
        result["system_temperature"][0], compute_reduced_temperature(velocity[0], 3 + 2 * species), 1e-5
    )


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 500, 3)}, {"chunks": (4, 500, 3), **GZIP_OPTIONS}], ids=str)
@pytest.mark.parametrize("steps", [[0, 5, 10, 0, 0, 0], [0, 5, 10]], ids=["zeros", "short"])
def test_frames_that_were_allocated_and_never_written_end_the_file(kohort, storage, steps):
    position, _ = generate_gas()
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", None, steps, shape=(6, 1000, 3), dtype="f4", **storage)[:3] = position
    result = kohort.run("a.h5md", *QUICK_OPTIONS)
    assert_results_match(result, run_reference(kohort, position))
    assert " truncated, so its incomplete frame 3 is" in result.output


@pytest.mark.parametrize("chunks", [(1, 500, 3), (1, 100, 3)])
def test_unwritten_chunk_is_not_read_as_zeros(kohort, chunks):
    position, velocity = generate_gas()
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", position)
        dataset = write_element(group, "velocity", None, np.arange(3), shape=velocity.shape, dtype="f4", chunks=chunks)
        dataset[::2] = velocity[::2]
        dataset[1, :500] = velocity[1, :500]
    message = kohort.run_expecting_failure("run", "a.h5md", *QUICK_OPTIONS)
    assert "frame 1: /particles/all/velocity/value was never written for atom 500" in message


@pytest.mark.parametrize("filters", [FILTERS[1], FILTERS[2], FILTERS[4], FILTERS[6]], ids=str)
def test_corrupted_chunk_is_an_error_unless_skipped(kohort, filters):
    path = write_trajectory(kohort.directory / "a.h5md", *generate_quantized_gas(), chunks=(1, 1000, 3), **filters)
    with h5py.File(path) as file:
        chunk = file["particles/all/velocity/value"].id.get_chunk_info(1)
    copy_with_patch(path, path, chunk.byte_offset + chunk.size // 2, b"\xff" * 32)
    assert "frame 1: cannot read /particles/all/velocity/value" in kohort.run_expecting_failure(
        "run", path, *QUICK_OPTIONS
    )
    assert kohort.run(path, *QUICK_OPTIONS, "--frames=::2").steps.tolist() == [0, 2]


@pytest.mark.parametrize("atom_count", [10**10, 10**15])
def test_excessive_atom_count_is_rejected(kohort, atom_count):
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", None, [0], shape=(1, atom_count, 3), dtype="f4", chunks=(1, 1000, 3))[0, 0] = 1
    assert f"claims {atom_count} atoms" in kohort.run_expecting_failure("run", "a.h5md")


def test_excessive_frame_count_is_rejected(kohort):
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", None, 1, shape=(2 * 10**8, 10, 3), dtype="f4", chunks=(1, 10, 3))[0] = 1
    assert "claims 200000000 frames" in kohort.run_expecting_failure("run", "a.h5md")


def test_unwritten_velocity_dataset_is_rejected(kohort):
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", generate_gas()[0])
        write_element(group, "velocity", None, np.arange(3), shape=(3, 1000, 3), dtype="f4")
    assert "velocity/value was never written" in kohort.run_expecting_failure("run", "a.h5md")


def test_mdtraj_file_is_read_with_tilted_cell_or_only_positions(kohort):
    with h5py.File(shutil.copy(DATA_DIRECTORY / "water_mdtraj.h5", kohort.directory / "tilted.h5"), "r+") as file:
        file["cell_angles"][:] = [70, 95, 80]
        position = file["coordinates"][:]
    result = kohort.run("tilted.h5", *QUICK_OPTIONS, "--set=input.types=H")
    np.testing.assert_allclose(result["box/edges"][-1], triclinic_vectors([2.3, 2.3, 2.3, 70, 95, 80]), atol=1e-5)
    assert result["atoms"].tolist() == [784] * 4
    with h5py.File(kohort.directory / "bare.h5", "w") as file:
        file["coordinates"] = position
    assert_results_match(kohort.run("bare.h5", *QUICK_OPTIONS), run_reference(kohort, position))


def test_mdtraj_water_needs_its_degrees_of_freedom(kohort):
    (missing,) = kohort.read_info(DATA_DIRECTORY / "water_mdtraj.h5")["missing"]
    assert "input.dof_per_atom" in missing


def test_box_in_another_unit_is_converted_to_that_of_the_positions(kohort):
    path = kohort.directory / "a.h5md"
    with create_particle_group(path, edges=[[1, 2, 3]], origin=[[0.5, 0, 0]]) as group:
        write_element(group, "position", generate_gas(frame_count=1)[0]).attrs["unit"] = "Angstrom"
        for name in ("edges", "origin"):
            group[f"box/{name}/value"].attrs["unit"] = "nm"
    cell = kohort.read_info(path)["cell"]
    np.testing.assert_allclose([*np.diag(cell["edges"]), *cell["origin"]], [10, 20, 30, 5, 0, 0], rtol=1e-12)


@pytest.mark.parametrize(
    ("boundary", "expected"), [("periodic", [True] * 3), ([True, False, True], [True, False, True])]
)
def test_boundary_is_read_from_one_string_or_booleans(kohort, boundary, expected):
    with create_particle_group(kohort.directory / "a.h5md", edges=[[10] * 3]) as group:
        write_element(group, "position", generate_gas(frame_count=1)[0])
        group["box"].attrs["boundary"] = boundary
    assert kohort.read_info("a.h5md")["cell"]["periodic"] == expected


def test_virtual_dataset_with_a_missing_source_is_rejected(kohort):
    position, _ = generate_gas(frame_count=2)
    directory = kohort.directory / "data"
    directory.mkdir()
    layout = h5py.VirtualLayout(position.shape, position.dtype)
    for index, frame in enumerate(position):
        with h5py.File(directory / f"part{index}.h5", "w") as file:
            file["x"] = frame
        layout[index] = h5py.VirtualSource(f"part{index}.h5", "x", frame.shape)
    with create_particle_group(directory / "a.h5md") as group:
        group.create_group("position").create_virtual_dataset("value", layout)
    assert_results_match(kohort.run("data/a.h5md", *QUICK_OPTIONS), run_reference(kohort, position))
    (directory / "part1.h5").unlink()
    assert "part1.h5: the file is missing" in kohort.run_expecting_failure("run", "data/a.h5md")


def test_dataset_that_the_library_cannot_open_names_the_hdf5_version(kohort):
    with create_particle_group(kohort.directory / "a.h5md") as group:
        write_element(group, "position", generate_gas()[0])
        header_offset = h5py.h5o.get_info(group["position/value"].id).addr
    # The first byte of an object header is its version.
    assert "HDF5 version" in kohort.run_expecting_failure(
        "run", copy_with_patch(kohort.directory / "a.h5md", kohort.directory / "b.h5md", header_offset, b"\x09")
    )
