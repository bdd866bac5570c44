"""Files that released versions stored open completely and continue. The files under `data/released` never change."""

import base64
import csv
import gzip
import json
import os
import re
import shutil

import gsd.hoomd
import h5py
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from support import reference
from support.browser import serve_result
from support.meshes import Mesh
from support.packets import fetch_packet, get_columns
from support.program import DATA_DIRECTORY, PROGRAM, Result

VERSION_1 = DATA_DIRECTORY / "released/v1"
STORED_FRAME_COUNT = 5
ATOM_COUNT = 300
DUMP_HEADER_LINE_COUNT = 9
MASS_BY_TYPE = np.array([np.nan, 39.948, 83.798])
SCALAR_FIELDS = ["count", "radius", "spread", "thermal_speed", "mass", "temperature", "temperature_error", "charge"]

# The last is a journal of two frames that extends a result of three.
on_result_and_journal = pytest.mark.parametrize(
    "name", ["finished.h5md", "interrupted.h5md.partial", "extended.h5md.partial"]
)


@pytest.fixture(autouse=True)
def _copy_released_files(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def expected():
    """The stored frames as h5py reads them. The journal holds the same frames."""
    return Result(VERSION_1 / "finished.h5md")


def read_dump_frames():
    """For each frame, the rows `id type x y z vx vy vz q`."""
    frames = (VERSION_1 / "gas.dump").read_text().split("ITEM: TIMESTEP")[1:]
    return [np.loadtxt(frame.splitlines()[DUMP_HEADER_LINE_COUNT:]) for frame in frames]


def check_against_dump(result, frame_count):
    assert list(result["input_step"]) == list(range(0, 100 * frame_count, 100))
    for index, rows in enumerate(read_dump_frames()[:frame_count]):
        position = rows[:, 2:5]
        masses = MASS_BY_TYPE[rows[:, 1].astype(int)]
        reference.check_frame(
            result, index, position, rows[:, 5:8], masses, kelvin_factor=reference.METAL_KELVIN_FACTOR
        )
        winners = reference.find_winners(result, index, position)
        charge = winners.sum(rows[:, 8]) / winners.sum(np.ones(ATOM_COUNT))
        assert_allclose(result["charge"][index][winners.is_unambiguous], charge[winners.is_unambiguous], atol=1e-6)


def check_stored_frames(result, expected):
    """Every dataset of `expected` is in `result`, with the same bits in the stored frames."""
    for name, values in expected.datasets.items():
        assert result[name][: len(values)].tobytes() == values.tobytes(), name
    assert_array_equal(result.periodic, expected.periodic)


def test_stored_frames_match_float64_reference(expected):
    check_against_dump(expected, STORED_FRAME_COUNT)


@on_result_and_journal
def test_info_describes_stored_run(kohort, name):
    info = kohort.read_info(name)
    assert info["kind"] == ("journal" if name.endswith(".partial") else "result")
    assert (info["frames"], info["first_step"], info["last_step"]) == (STORED_FRAME_COUNT, 0, 400)
    assert (info["atoms"], info["grid"], info["dimension"]) == (ATOM_COUNT, [3, 2, 2], 3)
    assert info["cell"] == {"edges": (12 * np.eye(3)).tolist(), "origin": [0, 0, 0], "periodic": [True] * 3}
    assert set(info["columns"]) == {"position", "site", "velocity", *SCALAR_FIELDS}
    assert (info["units"]["style"], info["masses"], info["missing"]) == ("metal", "1 = 39.948, 2 = 83.798", [])


@on_result_and_journal
def test_h5md_export_has_every_stored_dataset(kohort, tmp_path, expected, name):
    kohort("export", name, "out.h5md")
    exported = Result(tmp_path / "out.h5md")
    assert len(exported.steps) == STORED_FRAME_COUNT
    check_stored_frames(exported, expected)


@on_result_and_journal
def test_other_exports_have_stored_values(kohort, tmp_path, expected, name):
    for extension in ("csv", "gsd", "extxyz", "vtkhdf", "html", "ply"):
        kohort("export", name, f"out.{extension}")
    with (tmp_path / "out.csv").open(newline="") as file:
        table = {header.split(" [")[0]: cells for header, *cells in zip(*csv.reader(file), strict=True)}
    for field in SCALAR_FIELDS:
        assert_array_equal(np.float32(table[field]), expected[field].ravel())
    with gsd.hoomd.open(tmp_path / "out.gsd") as frames:
        assert_allclose([frame.particles.diameter / 2 for frame in frames], expected["radius"], rtol=1e-6)
    rows = [line.split()[1:4] for line in (tmp_path / "out.extxyz").read_text().splitlines() if "=" not in line]
    assert_array_equal(np.float32([row for row in rows if row]), expected["position"].reshape(-1, 3))
    with h5py.File(tmp_path / "out.vtkhdf") as file:
        assert_array_equal(file["VTKHDF/Points"], expected["position"].reshape(-1, 3))
    run_packet = re.search('data-route="run">(.*?)<', (tmp_path / "out.html").read_text())[1]
    run, _ = json.JSONDecoder().raw_decode(gzip.decompress(base64.b64decode(run_packet))[8:].decode("latin-1"))
    assert [frame["temperature"] for frame in run["timeline"]] == list(expected["system_temperature"])
    assert trimesh.load_mesh(tmp_path / "out.ply", process=False).volume == pytest.approx(12**3, rel=0.35)


@on_result_and_journal
def test_atom_export_has_trajectory_atoms_and_their_neurons(kohort, tmp_path, expected, name):
    kohort("export", name, "atoms.h5md", "--atoms", "--frames=:")
    atoms = Result(tmp_path / "atoms.h5md")
    for index, rows in enumerate(read_dump_frames()[:STORED_FRAME_COUNT]):
        assert_array_equal(atoms["velocity"][index], np.float32(rows[:, 5:8]))
        assert_array_equal(atoms["neuron"][index], reference.find_winners(expected, index, rows[:, 2:5]).neuron)


@on_result_and_journal
def test_viewer_serves_stored_frames_and_zooms(tmp_path, expected, name):
    with serve_result(PROGRAM, tmp_path / name) as (url, _):
        assert fetch_packet(url, "status")["frames"] == STORED_FRAME_COUNT
        for index in range(STORED_FRAME_COUNT):
            frame = fetch_packet(url, f"frame/{index}")
            assert_array_equal(frame["position"], expected["position"][index].ravel())
            for field in [*SCALAR_FIELDS, "velocity"]:
                assert_array_equal(get_columns(frame)[field], expected[field][index].ravel())
        inside = (read_dump_frames()[4][:, 2:5] % 12 < 6).all(axis=1)
        assert fetch_packet(url, "zoom/4?min=0,0,0&max=6,6,6")["atoms"] == inside.sum()


@pytest.mark.parametrize("result_time", [999, 1000, 1001])
def test_viewer_keeps_named_journal_until_the_result_changes(tmp_path, result_time):
    """Copying gives the two files modification times in any order."""
    journal, result = tmp_path / "extended.h5md.partial", tmp_path / "extended.h5md"
    os.utime(journal, (1000, 1000))
    os.utime(result, (result_time, result_time))
    with serve_result(PROGRAM, journal) as (url, _):
        status = fetch_packet(url, "status")
        assert (status["frames"], status["growing"]) == (STORED_FRAME_COUNT, True)
        os.utime(tmp_path / "finished.h5md", (2000, 2000))
        (tmp_path / "finished.h5md").replace(result)
        status = fetch_packet(url, "status")
        assert (status["frames"], status["growing"]) == (STORED_FRAME_COUNT, False)


@pytest.mark.mpi
@pytest.mark.parametrize(("name", "ranks"), [("finished.h5md", None), ("interrupted.h5md", 2), ("extended.h5md", None)])
def test_resume_keeps_stored_frames_and_maps_the_rest(kohort, tmp_path, expected, name, ranks):
    process = kohort("run", "job.toml", "-o", name, "--resume", "--json", ranks=ranks)
    assert process.stderr.count("has format version 1, and keeps that version's fields") == 1
    summary = json.loads(process.stdout)
    assert (summary["frames"], summary["frames_mapped"]) == (8, 3)
    result = Result(tmp_path / name)
    assert result.format_version == 1
    assert set(result.datasets) == set(expected.datasets)
    check_stored_frames(result, expected)
    check_against_dump(result, 8)
    assert [path.name for path in tmp_path.glob(f"{name}*")] == [name]


def test_resume_rejects_keys_that_need_version_2(kohort):
    arguments = ["run", "job.toml", "-o=finished.h5md", "--resume"]
    for setting in ("track.refine=true", "output.outliers=5", 'input.virial=["q","q","q","q","q","q"]'):
        key = setting.split("=")[0]
        assert f"`{key}` was not set" in kohort.run_expecting_failure(*arguments, f"--set={setting}")
    kohort(*arguments, "--set=track.refine=false")


def test_journal_of_forced_run_replaces_result_but_no_other_file(kohort, tmp_path):
    """Version 0.1.0 did not record `--force`."""
    path = tmp_path / "interrupted.h5md"
    path.write_text("precious")
    assert "is not part of the run" in kohort.run_expecting_failure("run", "job.toml", "-o", path, "--resume")
    kohort.run("job.toml", "--seed=5").path.replace(path)
    kohort("run", "job.toml", "-o", path, "--resume")
    check_against_dump(Result(path), 8)


def test_extending_journal_is_not_joined_to_another_result(kohort, tmp_path):
    kohort.run("job.toml", "--seed=5", "--frames=:3").path.replace(tmp_path / "extended.h5md")
    assert "lacks its first 3 frames" in kohort.run_expecting_failure("run", "job.toml", "-o=extended.h5md", "--resume")


@pytest.mark.parametrize("method", ["sgc", "gcs", "gng"])
def test_surface_state_continues(kohort, tmp_path, method):
    kohort("surface", "torus.csv", "--vertices=300", "--method", method, "--from", f"torus-{method}.state")
    mesh = Mesh(tmp_path / "torus.mesh.ply")
    assert len(mesh.vertices) == pytest.approx(300, rel=0.02)
    # The points lie on a torus with the radii 2 and 0.7. `gcs` stays a sphere, and so spans the hole.
    x, y, z = mesh.vertices.T
    assert np.median(np.abs(np.hypot(np.hypot(x, y) - 2, z) - 0.7)) < 0.05
    assert mesh.topology == {"pieces": 1, "genus": 0 if method == "gcs" else 1, "rims": 0}


def read_node_positions(state_path):
    _, header_line, body = state_path.read_bytes().split(b"\n", 2)
    header = json.loads(header_line)
    nodes = np.frombuffer(body, "<f4", 4 * header["nodes"]).reshape(-1, 4)
    return header["frame"]["origin"] + header["frame"]["unit"] * nodes[:, :3]


@pytest.mark.parametrize("method", ["gcs", "gng"])
def test_surface_state_is_the_starting_network(kohort, tmp_path, method):
    """With no vertex left to add, the nodes that are saved again are the stored ones, whatever the seed."""
    state_path = tmp_path / f"torus-{method}.state"
    kohort("surface", "torus.csv", "--vertices=200", "--seed=5", "--from", state_path, "--save=again.state")
    assert_allclose(read_node_positions(tmp_path / "again.state"), read_node_positions(state_path), atol=1e-5)


def test_continued_result_keeps_the_degrees_of_freedom_that_it_began_with(kohort):
    actual = kohort("run", "rigid_bodies.gsd", "--units=lj", "-o=rigid_bodies.h5md", "--resume")
    assert "version 0.1.0 began this result" in actual.stderr
    with gsd.hoomd.open(VERSION_1 / "rigid_bodies.gsd") as frames:
        expected = [frame.particles.velocity.var(0, float, ddof=1).mean() for frame in frames]
    assert_allclose(Result(kohort.directory / "rigid_bodies.h5md")["system_temperature"], expected, rtol=1e-6)
