"""`kohort export`, read back with other programs. `check_visualizers.py` does the same with VTK and OVITO."""

import csv
import gzip
import shutil

import gsd.hoomd
import h5py
import MDAnalysis
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.exports import (
    ATOM_COUNT,
    EDGES,
    FRAME_COUNT,
    check_links,
    compute_minimum_image_lengths,
    export_result,
    read_atoms,
    run_tilted_slabs,
)
from support.program import DATA_DIRECTORY, Kohort, Result
from support.systems import Frame, generate_fluid, sample_ball, write_h5md


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run_tilted_slabs(Kohort(tmp_path_factory.mktemp("tilted")))


def read_csv(path):
    """Returns each column, keyed by its header."""
    with path.open(newline="") as file:
        headers, *rows = csv.reader(file)
    return {header: [row[index] for row in rows] for index, header in enumerate(headers)}


def parse_columns(columns, *names):
    """Returns the columns `names` as floats, one per array column. The names have no units."""
    cells_by_name = {header.split(" [")[0]: cells for header, cells in columns.items()}
    return np.array([[float(cell or "nan") for cell in cells_by_name[name]] for name in names]).T.squeeze()


def read_ply(path):
    header, body = path.read_bytes().split(b"end_header\n", 1)
    count = int(header.split(b"element vertex ")[1].split()[0])
    vertices = np.frombuffer(body, "<f8" if b"double" in header else "<f4", 3 * count).reshape(-1, 3)
    faces = np.frombuffer(body, [("corners", "u1"), ("indices", "<i4", 3)], offset=vertices.nbytes)
    return vertices.astype(float), faces["indices"]


def compute_volume(vertices, triangles):
    """Returns the volume of a mesh, and asserts that it is closed and consistently oriented."""
    edges = np.concatenate([triangles[:, [0, 1]], triangles[:, [1, 2]], triangles[:, [2, 0]]])
    assert sorted(map(tuple, edges)) == sorted(map(tuple, edges[:, ::-1]))
    return np.linalg.det((vertices - vertices.mean(axis=0))[triangles]).sum() / 6


def test_csv_has_every_number_exactly(kohort, result):
    columns = read_csv(export_result(kohort, result, "out.csv"))
    assert {"temperature [K]", "x [Angstrom]", "time [ps]"} <= set(columns)
    assert_array_equal(parse_columns(columns, "step"), np.repeat(result.steps, 80))
    for name, column_names in {"position": "xyz", "velocity": ["velocity_x", "velocity_y", "velocity_z"]}.items():
        assert_array_equal(parse_columns(columns, *column_names).astype("f4"), result[name].reshape(-1, 3))
    for name in ["count", "radius", "spread", "mass", "temperature", "temperature_error"]:
        assert_array_equal(parse_columns(columns, name).astype("f4"), result[name].ravel())


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 3])
def test_many_frames_are_exported_completely_in_order(kohort, threads):
    kohort("demo", "uniform", "--atoms=1000", "--frames=300", "--grid=6x6x6", "-o", "long.h5md")
    result = Result(kohort.directory / "long.h5md")
    option = f"--threads={threads}"
    position = result["position"]
    count = result["count"]
    columns = read_csv(export_result(kohort, result, "out.csv", option))
    assert_array_equal(parse_columns(columns, *"xyz").astype("f4"), position.reshape(-1, 3))
    with h5py.File(export_result(kohort, result, "out.h5md", "--frames=1:", option)) as file:
        assert_array_equal(file["particles/trajectory/position/value"], position[1:])
    with h5py.File(export_result(kohort, result, "out.vtkhdf", option)) as file:
        assert_array_equal(file["VTKHDF/Points"], position[count > 0])
        assert_array_equal(np.diff(file["VTKHDF/Steps/PointOffsets"]), (count[:-1] > 0).sum(axis=1))


def test_large_frame_is_exported_completely_in_order(kohort):
    frames = list(generate_fluid("uniform", 70_000, 2))
    result = kohort.run(write_h5md(kohort.directory / "large.h5md", frames), "--neurons=27")
    rows = np.loadtxt(export_result(kohort, result, "out.extxyz", "--atoms"), "f4", skiprows=2, usecols=(1, 2, 3))
    assert_array_equal(rows, frames[1].position)
    with h5py.File(export_result(kohort, result, "out.h5md", "--atoms", "--frames=:")) as file:
        assert_array_equal(file["particles/trajectory/velocity/value"], [frame.velocity for frame in frames])


def test_property_names_are_escaped(kohort):
    names = ['=HYPERLINK("x"),1', "x", "neuron", "color", "a b:R:1"]
    properties = ",".join(f"{{name='{name}',source='speed'}}" for name in names)
    result = kohort.run(DATA_DIRECTORY / "flow2d.h5md", f"--set=property=[{properties}]")
    columns = read_csv(export_result(kohort, result, "out.csv"))
    assert list(columns)[-5:] == ["'" + names[0], "x_", "neuron_", "color", names[4]]
    assert_array_equal(parse_columns(columns, "x_").astype("f4"), result["x"].ravel())
    _, comment, row, *_ = export_result(kohort, result, "out.extxyz").read_text().splitlines()
    declared = comment.split("Properties=")[1].split()[0].split(":")
    assert len(set(declared[::3])) == len(declared[::3])
    assert sum(map(int, declared[2::3])) == len(row.split())


def test_gsd_rotates_cell_with_its_contents(kohort, result):
    with gsd.hoomd.open(export_result(kohort, result, "out.gsd")) as frames:
        assert [frame.configuration.step for frame in frames] == list(result.steps)
        for index, frame in enumerate(frames):
            alive_indices = np.flatnonzero(result["count"][index])
            lx, ly, lz, xy, xz, yz = frame.configuration.box
            box = np.array([[lx, 0, 0], [xy * ly, ly, 0], [xz * lz, yz * lz, lz]])
            rotation = np.linalg.inv(box) @ EDGES
            assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-6)
            position = frame.particles.position @ rotation + frame.log["centre"]
            assert_allclose(position, result["position"][index, alive_indices], atol=1e-4)
            assert (np.abs(frame.particles.position @ np.linalg.inv(box)) <= 0.5 + 1e-6).all()
            assert_allclose(frame.particles.velocity @ rotation, result["velocity"][index, alive_indices], atol=1e-4)
            assert_array_equal(frame.particles.diameter, 2 * result["radius"][index, alive_indices])
            assert_array_equal(frame.log["particles/neuron"], alive_indices)
            assert_array_equal(frame.log["particles/temperature"], result["temperature"][index, alive_indices])
            check_links(result, index, alive_indices[frame.bonds.group])


def test_h5md_export_reproduces_result_or_selection(kohort, result):
    assert Result(export_result(kohort, result, "all.h5md")).get_bytes() == result.get_bytes()
    kohort("export", "all.h5md", "still-found.csv", "--atoms")
    universe = MDAnalysis.Universe.empty(2)
    universe.load_new(export_result(kohort, result, "part.h5md", "--frames=1:", "--neurons=0,79"))
    assert len(universe.trajectory) == FRAME_COUNT - 1
    for frame in universe.trajectory:
        assert_allclose(frame.positions, result["position"][1 + frame.frame, [0, 79]], rtol=1e-6)
        assert_array_equal(frame.data["count"], result["count"][1 + frame.frame, [0, 79]])


def test_exported_atoms_have_their_winning_neuron(kohort, result):
    columns = read_csv(export_result(kohort, result, "atoms.csv", "--atoms", "--frame=1"))
    position, velocity = read_atoms(result.path.parent / "tilted.h5md", 1)
    neuron = parse_columns(columns, "neuron").astype(int)
    assert_array_equal(parse_columns(columns, "atom"), np.arange(ATOM_COUNT))
    assert_array_equal(np.bincount(neuron, minlength=80), result["count"][1])
    assert compute_minimum_image_lengths(parse_columns(columns, *"xyz") - position, EDGES).max() < 1e-4
    assert_array_equal(parse_columns(columns, "velocity_x").astype("f4"), velocity[:, 0])
    distances = compute_minimum_image_lengths(position[:, None] - result["site"][1], EDGES)
    assert_allclose(distances[np.arange(ATOM_COUNT), neuron], distances.min(axis=1), atol=1e-4)

    hottest = np.nanargmax(result["temperature"][1])
    with gsd.hoomd.open(
        export_result(kohort, result, "hot.gsd", "--atoms", "--frame=1", f"--neurons={hottest}")
    ) as frames:
        assert_array_equal(frames[0].log["particles/atom"], np.flatnonzero(neuron == hottest))
    universe = MDAnalysis.Universe.empty(ATOM_COUNT).load_new(
        export_result(kohort, result, "a.h5md", "--atoms", "--frames=1:")
    )
    assert_array_equal(universe.trajectory[0].data["neuron"], neuron)


@pytest.mark.parametrize(
    "arguments",
    [
        ["arxe_npt.h5md", "--set=input.types=[2]", "--frames=1::2"],
        ["arxe_unwrapped.h5md", "--set=input.region={min=[2,2,2],max=[20,20,14]}"],
        ["arxe_sparse_velocity.h5md"],
        ["flow2d.h5md"],
        ["water.trr"],
        ["slab.gsd"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_atoms_of_any_input_add_up_to_the_counts(kohort, arguments):
    result = kohort.run(DATA_DIRECTORY / arguments[0], *arguments[1:])
    with gsd.hoomd.open(export_result(kohort, result, "atoms.gsd", "--atoms", "--frames=:")) as frames:
        counts = [np.bincount(frame.log["particles/neuron"], minlength=result["count"].shape[1]) for frame in frames]
    assert_array_equal(counts, result["count"])


def test_atoms_of_a_dump_keep_their_ids_and_types(kohort):
    path = DATA_DIRECTORY / "text/arxe_npt.dump.gz"
    columns = read_csv(
        export_result(kohort, kohort.run(path, "--set=input.types=[2]"), "atoms.csv", "--atoms", "--frame=0")
    )
    rows = gzip.decompress(path.read_bytes()).decode().split("ITEM: ATOMS id type")[1].split("ITEM")[0].splitlines()[1:]
    expected = [(str(atom), *row.split()[:2]) for atom, row in enumerate(rows) if row.split()[1] == "2"]
    assert len(expected) > 10
    assert list(zip(columns["atom"], columns["id"], columns["kind"], strict=True)) == expected


@pytest.mark.slow
def test_html_export_omits_oversized_surfaces(kohort):
    kohort("demo", "uniform", "--default-method", "--atoms=5000", "--frames=30", "--grid=13x13x13", "-o", "fine.h5md")
    assert "no density surfaces" in kohort("export", "fine.h5md", "fine.html").stderr
    page = (kohort.directory / "fine.html").read_text()
    assert (page.count('data-route="frame/'), page.count('data-route="surface/')) == (30, 0)


def test_atoms_far_from_zero_keep_their_digits(kohort):
    position = 1e9 + np.random.default_rng(0).random((2000, 3))
    result = kohort.run(write_h5md(kohort.directory / "far.h5md", [Frame(position)], dtype=float))
    assert_allclose(
        parse_columns(read_csv(export_result(kohort, result, "a.csv", "--atoms")), *"xyz"), position, rtol=1e-15
    )
    assert compute_volume(*read_ply(export_result(kohort, result, "far.ply"))) == pytest.approx(1, rel=0.25)


def test_atom_export_rejects_changed_trajectory(kohort):
    first, second = generate_fluid("uniform", 1000, 2)
    path = write_h5md(kohort.directory / "atoms.h5md", [first, second])
    result = kohort.run(path)
    for frames in ([second, second], [first, next(generate_fluid("droplet", 1000, 1))]):
        write_h5md(path, frames)
        assert "has changed" in kohort.run_expecting_failure("export", result.path, "atoms.csv", "--atoms")
    write_h5md(path, [first])
    assert "ends before frame 1" in kohort.run_expecting_failure("export", result.path, "atoms.csv", "--atoms")
    path.unlink()
    assert "atoms.h5md" in kohort.run_expecting_failure("export", result.path, "atoms.csv", "--atoms")
    assert [file.name for file in kohort.directory.iterdir()] == [result.path.name]


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_surface_of_a_droplet_is_its_sphere(kohort, scale):
    rng = np.random.default_rng(1)
    position = scale * np.concatenate([sample_ball(rng, 50_000, 10), rng.uniform(-1000, 1000, (3, 3))])
    result = kohort.run(write_h5md(kohort.directory / "droplet.h5md", [Frame(position)]))
    vertices, triangles = read_ply(export_result(kohort, result, "droplet.ply", "--level=0.5"))
    assert_allclose(np.linalg.norm(vertices / scale, axis=1), 10, atol=np.median(result["spread"]) / scale)
    assert compute_volume(vertices / scale, triangles) == pytest.approx(4000 * np.pi / 3, rel=0.05)


def test_distant_droplets_each_keep_their_detail(kohort):
    centres = np.array([[0, 0, 0], [3000, 10, 0], [0, 3000, 3000]])
    position = sample_ball(np.random.default_rng(3), 60_000, 10) + np.repeat(centres, 20_000, axis=0)
    result = kohort.run(write_h5md(kohort.directory / "droplets.h5md", [Frame(position)]))
    assert compute_volume(*read_ply(export_result(kohort, result, "out.ply", "--level=0.5"))) == pytest.approx(
        4000 * np.pi, rel=0.1
    )


def test_surface_goes_through_periodic_faces_and_is_capped_there(kohort):
    position = sample_ball(np.random.default_rng(2), 50_000, 10) % 40
    result = kohort.run(write_h5md(kohort.directory / "corner.h5md", [Frame(position, edges=np.full(3, 40.0))]))
    vertices, triangles = read_ply(export_result(kohort, result, "corner.ply", "--level=0.5"))
    assert np.abs(vertices - 20).max() == pytest.approx(20, abs=0.1)
    assert compute_volume(vertices, triangles) == pytest.approx(4000 * np.pi / 3, rel=0.08)


@pytest.mark.parametrize("extension", ["html", "vtkhdf", "gsd", "extxyz", "csv", "ply", "h5md"])
def test_first_frame_without_atoms_or_velocities_is_exported(kohort, extension):
    frames = [Frame(np.full((200, 3), 500.0)), Frame(np.random.default_rng(0).random((200, 3)))]
    result = kohort.run(write_h5md(kohort.directory / "late.h5md", frames), "--set=input.region={min=[0,0],max=[1,1]}")
    assert list(result["atoms"]) == [0, 200]
    assert export_result(kohort, result, f"out.{extension}").stat().st_size > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["out.png"], ".vtkhdf"),
        (["out.csv", "--frame=3"], "0 to 2"),
        (["out.csv", "--frames=5:"], "0 to 2"),
        (["out.csv", "--neurons=80"], "0 to 79"),
        (["out.gsd", "--color=heat"], "temperature"),
        (["out.ply", "--frames=:"], "--frame"),
        (["out.ply", "--level=nan"], "level"),
        (["out.html", "--atoms"], ".extxyz"),
    ],
)
def test_usage_error_is_reported_and_writes_nothing(kohort, result, options, message):
    assert message in kohort.run_expecting_failure("export", result.path, *options, status=2)
    assert list(kohort.directory.iterdir()) == []


def test_existing_files_are_replaced_only_with_force(kohort, result):
    shutil.copytree(result.path.parent, kohort.directory, dirs_exist_ok=True)
    (kohort.directory / "out.csv").write_text("mine")
    assert "--force" in kohort.run_expecting_failure("export", result.path.name, "out.csv")
    for protected in [result.path.name, "tilted.h5md"]:
        assert "is the input" in kohort.run_expecting_failure("export", result.path.name, protected, "--force")
    assert "not a result" in kohort.run_expecting_failure("export", "tilted.h5md", "other.csv")
    assert (kohort.directory / "out.csv").read_text() == "mine"
    kohort("export", result.path.name, "out.csv", "--force")
    assert (kohort.directory / "out.csv").read_text().startswith("frame,")
