"""Metadata in text files: type labels, fixed atoms, boundaries and the unit of velocity."""

import numpy as np
import pytest

from support.reference_files import create_particle_group, write_element
from support.text_fixtures import LJ_OPTIONS, format_dump, generate_frames, write_file

[FRAME] = generate_frames([0])
KELVIN_PER_DA_ANGSTROM_PS = 1.66053906660e-27 * 1e4 / 1.380649e-23
ARGON_MASS = 39.948
LATTICE = 'Lattice="10 0 0 0 10 0 0 0 10"'
PROPERTIES = "Properties=species:S:1:pos:R:3:vel:R:3"
ROWS = FRAME.format_rows("element x y z vx vy vz")
ARGON_ROWS = ROWS.replace("Xe", "Ar")

TEXT_BY_FORMAT = {
    "extended XYZ": f'200\nTimestep=0 Time=0 pbc="T T T" {LATTICE} {PROPERTIES}\n{ROWS}',
    "plain XYZ": f"200\n\n{FRAME.format_rows('element x y z')}",
    "dump": format_dump([FRAME], "id element x y z vx vy vz"),
    "table": f"element x y z vx vy vz\n{ROWS}",
}


def compute_argon_temperature(velocities, dof):
    """Returns the temperature in kelvin, for `velocities` in Å/ps."""
    thermal = velocities - velocities.mean(axis=0)
    return KELVIN_PER_DA_ANGSTROM_PS * ARGON_MASS * (thermal**2).sum() / (dof - 3)


@pytest.mark.parametrize("text", TEXT_BY_FORMAT.values(), ids=TEXT_BY_FORMAT)
@pytest.mark.parametrize(("first", "second"), [("ca", "os"), ("CA", "OS"), ("W", "P4")])
def test_type_labels_give_no_masses(kohort, text, first, second):
    path = write_file(kohort.directory, text.replace("Ar", first).replace("Xe", second))
    info = kohort.read_info(path, "--units=metal")
    assert info["masses"] == "unknown"
    assert all(f"{label} = …" in " ".join(info["missing"]) for label in (first, second))


@pytest.mark.mpi
def test_type_labels_take_configured_masses(kohort):
    path = write_file(kohort.directory, TEXT_BY_FORMAT["extended XYZ"].replace("Ar", "ca").replace("Xe", "os"))
    result = kohort.run(path, "--units=lj", "--masses=ca=1,os=3", ranks=2)
    np.testing.assert_allclose(result["system_temperature"], FRAME.compute_temperature(), rtol=1e-5)


def test_elements_beside_a_dummy_site_keep_their_masses(kohort):
    path = write_file(kohort.directory, TEXT_BY_FORMAT["plain XYZ"].replace("Xe", "X"))
    result = kohort.run(path, "--units=metal", "--masses=X=0")
    np.testing.assert_allclose(result["mass"].sum(), 100 * ARGON_MASS, rtol=1e-6)


@pytest.mark.mpi
@pytest.mark.parametrize("axis_count", [1, 3])
@pytest.mark.parametrize("container", ["extended XYZ", "H5MD"])
def test_move_mask_sets_the_degrees_of_freedom(kohort, container, axis_count):
    mask = np.ones((200, 3), bool)
    mask[:60] = False
    mask[60:100, 2] = axis_count == 1
    velocities = FRAME.velocities * mask
    # ASE keeps the momenta that an atom had before it was fixed.
    velocities[:30] = 50.0
    if container == "H5MD":
        path = kohort.directory / "input"
        with create_particle_group(path) as group:
            write_element(group, "position", [FRAME.positions])
            write_element(group, "velocity", [velocities])
            write_element(group, "move_mask", [mask if axis_count == 3 else mask[:, 0].astype(float)])
    else:
        flags = np.where(mask[:, :axis_count], "T", "F")
        rows = [
            " ".join(["Ar", *x, *f, *v])
            for x, f, v in zip(FRAME.positions.astype(str), flags, velocities.astype(str), strict=True)
        ]
        comment = f"Properties=species:S:1:pos:R:3:move_mask:L:{axis_count}:vel:R:3"
        path = write_file(kohort.directory, "\n".join(["200", comment, *rows, ""]))
    result = kohort.run(path, "--units=metal", f"--masses=all={ARGON_MASS}", ranks=2)
    assert result["atoms"].tolist() == [200]
    expected = compute_argon_temperature(velocities[60:], mask.sum())
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)


def test_gpumd_states_its_units(kohort):
    comment = f'Time=10.0 pbc="T T T" {LATTICE} energy=-1.0 virial="{"0 " * 9}" stress="{"0 " * 9}" {PROPERTIES}'
    path = write_file(kohort.directory, f"200\n{comment}\n{ARGON_ROWS}")
    expected = compute_argon_temperature(1000 * FRAME.velocities, 600)
    np.testing.assert_allclose(kohort.run(path)["system_temperature"], expected, rtol=1e-5)
    assert "Angstrom fs-1" in kohort.run_expecting_failure("run", path, "--units=metal", status=2)


def test_note_on_unknown_units_gives_each_unit_of_velocity(kohort):
    assert (
        '"metal" (Å/ps), "real" (Å/fs)'
        in kohort.run(write_file(kohort.directory, TEXT_BY_FORMAT["extended XYZ"])).output
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("oo rr pp", [False, False, True]), ("ao pp ss", [False, True, False]), ("p f p", [True, False, True])],
)
def test_only_p_makes_a_boundary_periodic(kohort, flags, expected):
    assert (
        kohort.run(write_file(kohort.directory, format_dump([FRAME], boundary=flags)), *LJ_OPTIONS).periodic.tolist()
        == expected
    )


def test_unknown_boundary_flags_need_a_setting(kohort):
    path = write_file(kohort.directory, format_dump([FRAME], boundary="xx yy zz"))
    assert "input.periodic" in kohort.run_expecting_failure("run", path)
    assert kohort.run(path, "--set=input.periodic=true").periodic.all()
