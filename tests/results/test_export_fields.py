"""Tensors, derived fields and outliers in the exports and in `kohort info`."""

import csv

import gsd.hoomd
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.exports import EDGES, export_result
from support.program import Kohort, Result
from support.systems import Frame, sample_ball, write_h5md

SHEAR_RATE = 0.5
EXPANSION_RATE = 0.1
# A simple shear of x along z, and a uniform expansion.
GRADIENT = np.array([[0, 0, SHEAR_RATE], [0, 0, 0], [0, 0, 0]]) + EXPANSION_RATE * np.eye(3)
FAST_ATOMS = [5, 6]
TENSOR_COMPONENTS = ["xx", "yy", "zz", "xy", "xz", "yz"]


def generate_frames():
    """Yields frames of a droplet in a tilted cell. All but the first have fast atoms."""
    rng = np.random.default_rng(0)
    position = sample_ball(rng, 4000, 6) + EDGES.sum(axis=0) / 2
    for index in range(3):
        velocity = position @ GRADIENT.T + 0.01 * rng.normal(size=position.shape)
        velocity[FAST_ATOMS[:index]] += 100
        yield Frame(position, velocity, EDGES)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    kohort = Kohort(tmp_path_factory.mktemp("shear"))
    path = write_h5md(kohort.directory / "shear.h5md", generate_frames())
    return kohort.run(path, "--units=metal", "--masses=all=40", "--neurons=8")


def read_csv(path):
    with path.open(newline="") as file:
        headers, *rows = csv.reader(file)
    return dict(zip(headers, np.transpose(rows), strict=True))


def test_csv_has_tensor_components_and_flow_derivatives(kohort, result):
    columns = read_csv(export_result(kohort, result, "out.csv", "--frame=2"))
    for index, component in enumerate(TENSOR_COMPONENTS):
        actual = columns[f"covariance_{component} [Angstrom+2]"].astype("f4")
        assert_array_equal(actual, result["covariance"][2, :, index])
    expected_values = {
        "velocity_gradient_xz": SHEAR_RATE,
        "velocity_gradient_zx": 0,
        "shear_rate": SHEAR_RATE,
        "vorticity_x": 0,
        "vorticity_y": SHEAR_RATE,
        "divergence": 3 * EXPANSION_RATE,
    }
    for name, expected in expected_values.items():
        assert_allclose(columns[f"{name} [ps-1]"].astype(float), expected, atol=0.005, err_msg=name)
    assert_array_equal(columns["generation"].astype(int), result["generation"][2])


def test_gsd_rotates_tensors_with_the_cell_and_is_coloured_by_a_component(kohort, result):
    with gsd.hoomd.open(export_result(kohort, result, "out.gsd", "--frame=0", "--color=covariance_xy")) as frames:
        frame = frames[0]
    lx, ly, lz, xy, xz, yz = frame.configuration.box
    rotation = np.linalg.inv([[lx, 0, 0], [xy * ly, ly, 0], [xz * lz, yz * lz, lz]]) @ EDGES
    gradient = [[frame.log[f"particles/velocity_gradient_{i}{j}"] for j in "xyz"] for i in "xyz"]
    expected = rotation @ result["velocity_gradient"][0] @ rotation.T
    assert_allclose(np.moveaxis(gradient, -1, 0), expected, atol=1e-6)
    covariance = rotation @ result["covariance"][0][:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]] @ rotation.T
    assert_allclose(frame.log["particles/covariance_xz"], covariance[:, 0, 2], atol=1e-5)
    assert_allclose(frame.log["particles/vorticity"] @ rotation, [[0, SHEAR_RATE, 0]] * 8, atol=0.005)
    # The red channel of the default map rises with the value.
    assert frame.log["particles/Color"][:, 0].argmin() == result["covariance"][0, :, 3].argmin()


def test_vtk_and_extxyz_have_scalar_components(kohort, result):
    with h5py.File(export_result(kohort, result, "out.vtkhdf", "--frame=0")) as file:
        assert_array_equal(file["VTKHDF/PointData/covariance_yz"], result["covariance"][0, :, 5])
    comment = export_result(kohort, result, "out.extxyz").read_text().splitlines()[1]
    assert all(entry in comment for entry in [":covariance_yz:R:1", ":vorticity:R:3", ":generation:I:1"])


def test_h5md_keeps_tensors_and_outliers(kohort, result):
    assert sorted(result["outliers/id/value"][2]) == FAST_ATOMS
    assert Result(export_result(kohort, result, "all.h5md")).get_bytes() == result.get_bytes()

    later = Result(export_result(kohort, result, "later.h5md", "--frames=1:"))
    outlier_names = [f"outliers/{name}/value" for name in ["position", "velocity", "mass", "id", "neuron"]]
    for name in ["covariance", "velocity_gradient", *outlier_names]:
        assert_array_equal(later[name], result[name][1:], err_msg=name)
    neuron = result["outliers/neuron/value"][2, 0]
    single = Result(export_result(kohort, result, "single.h5md", "--frame=2", f"--neurons={neuron}"))
    is_selected = result["outliers/neuron/value"][2] == neuron
    assert_array_equal(single["outliers/id/value"][0, : is_selected.sum()], result["outliers/id/value"][2, is_selected])
    assert set(single["outliers/neuron/value"][0]) <= {neuron, -1}


def test_properties_keep_the_names_of_derived_fields(kohort, result):
    properties = "[{name='shear_rate',source='speed'},{name='covariance_xx',source='speed'}]"
    named = kohort.run(
        result.path.with_name("shear.h5md"), "--neurons=8", "--frames=:1", f"--set=property={properties}"
    )
    columns = {header.split()[0]: cells for header, cells in read_csv(export_result(kohort, named, "out.csv")).items()}
    for name in ["shear_rate", "covariance_xx"]:
        assert_array_equal(columns[name].astype("f4"), named[name][0])
    assert_array_equal(columns["covariance_xx_"].astype("f4"), named["covariance"][0, :, 0])


def test_info_and_summary_report_outliers_and_relocations(kohort, result):
    relocation_count = result["generation"][-1].sum()
    info = kohort.read_info(result.path)
    assert (info["max_outliers"], info["relocations"]) == (len(FAST_ATOMS), relocation_count)
    assert {"covariance", "velocity_gradient", "volume", "generation"} <= set(info["columns"])
    for text in [result.output, kohort("info", result.path).stdout]:
        rows = dict(line.split(maxsplit=1) for line in text.splitlines() if line.startswith("  "))
        assert rows["outliers"] == "up to 2 in a frame"
        assert rows["relocations"] == f"{relocation_count} in all frames"
