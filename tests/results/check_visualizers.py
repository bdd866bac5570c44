"""Exports, read back with VTK and OVITO themselves. They are large, so only `make test-visualizers` runs this."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ovito.io import import_file
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFeatureEdges
from vtkmodules.vtkIOHDF import vtkHDFReader
from vtkmodules.vtkIOPLY import vtkPLYReader

from support.exports import ATOM_COUNT, EDGES, FRAME_COUNT, check_links, export_result, run_tilted_slabs
from support.program import DATA_DIRECTORY, Kohort


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run_tilted_slabs(Kohort(tmp_path_factory.mktemp("tilted")))


def read_vtk_steps(path):
    """Yields the time and the data of each step."""
    reader = vtkHDFReader(file_name=str(path))
    reader.UpdateInformation()
    for step in range(reader.GetNumberOfSteps()):
        reader.SetStep(step)
        reader.Update()
        data = reader.GetOutputDataObject(0)
        yield reader.GetTimeValue(), data.GetPartition(0) if data.IsA("vtkPartitionedDataSet") else data


def test_vtk_reads_every_frame(kohort, result):
    times = []
    for frame, (time, data) in enumerate(read_vtk_steps(export_result(kohort, result, "out.vtkhdf"))):
        times.append(time)
        alive_indices = np.flatnonzero(result["count"][frame])
        assert_array_equal(vtk_to_numpy(data.GetPoints().GetData()), result["position"][frame, alive_indices])
        assert_array_equal(vtk_to_numpy(data.GetVerts().GetConnectivityArray()), range(len(alive_indices)))
        for name in ["count", "radius", "velocity", "temperature"]:
            assert_array_equal(vtk_to_numpy(data.GetPointData().GetArray(name)), result[name][frame, alive_indices])
        check_links(result, frame, alive_indices[vtk_to_numpy(data.GetLines().GetConnectivityArray()).reshape(-1, 2)])
    assert times == [0, 0.5, 1]


def test_vtk_reads_atoms(kohort, result):
    [(_, data)] = read_vtk_steps(export_result(kohort, result, "atoms.vtkhdf", "--atoms"))
    assert_array_equal(
        np.bincount(vtk_to_numpy(data.GetPointData().GetArray("neuron")), minlength=80), result["count"][-1]
    )


def test_vtk_finds_the_surface_closed(kohort, result):
    reader = vtkPLYReader(file_name=str(export_result(kohort, result, "out.ply")))
    reader.Update()
    edges = vtkFeatureEdges(boundary_edges=True, feature_edges=False, non_manifold_edges=False)
    edges.SetInputData(reader.GetOutput())
    edges.Update()
    assert reader.GetOutput().GetNumberOfPolys() > 100
    assert edges.GetOutput().GetNumberOfCells() == 0


@pytest.mark.parametrize("extension", ["gsd", "extxyz"])
def test_ovito_gets_radius_and_colour(kohort, result, extension):
    pipeline = import_file(export_result(kohort, result, f"out.{extension}"))
    assert pipeline.num_frames == FRAME_COUNT
    for frame, data in enumerate(pipeline.frames):
        alive_indices = np.flatnonzero(result["count"][frame])
        particles = data.particles
        cell = data.cell[...].T
        fractions = (particles.positions - cell[3]) @ np.linalg.inv(cell[:3])
        assert_allclose(
            fractions @ EDGES + result["box/origin"][frame], result["position"][frame, alive_indices], atol=1e-4
        )
        assert_allclose(particles["Radius"], result["radius"][frame, alive_indices], rtol=1e-6)
        assert_allclose(particles["temperature"], result["temperature"][frame, alive_indices], rtol=1e-6)
        speeds = np.linalg.norm(result["velocity"][frame, alive_indices], axis=1)
        assert_allclose(np.linalg.norm(particles["Velocity"], axis=1), speeds, rtol=1e-5)
        # The default map runs from blue to yellow.
        coldest, hottest = (
            particles["Color"][find_index(particles["temperature"])] for find_index in (np.nanargmin, np.nanargmax)
        )
        assert (np.argmax(coldest), np.argmin(hottest)) == (2, 2)
        if extension == "gsd":
            check_links(result, frame, alive_indices[particles.bonds.topology])


@pytest.mark.parametrize("extension", ["gsd", "extxyz"])
def test_ovito_reads_atoms(kohort, result, extension):
    particles = import_file(export_result(kohort, result, f"atoms.{extension}", "--atoms")).compute().particles
    assert particles.count == ATOM_COUNT
    assert_array_equal(np.bincount(particles["neuron"], minlength=80), result["count"][-1])
    water = export_result(kohort, kohort.run(DATA_DIRECTORY / "water.gro"), f"water.{extension}", "--atoms")
    assert {kind.name for kind in import_file(water).compute().particles.particle_types.types} == {"OW", "HW1", "HW2"}
