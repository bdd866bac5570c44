"""`input.topology`"""

import gzip
import json
import struct

import MDAnalysis
import numpy as np
import pytest

from support.program import DATA_DIRECTORY
from support.reference_files import (
    QUICK_OPTIONS,
    compute_reduced_temperature,
    copy_with_patch,
    create_particle_group,
    generate_gas,
    run_reference,
    write_element,
    write_uncompressed,
)

POSITION, VELOCITY = generate_gas(60)
TYPES = np.arange(60) % 3 + 1
MASSES = np.array([12.0, 40.0, 131.0])[TYPES - 1]
SHUFFLED_ORDER = np.random.default_rng(0).permutation(60)
LINE_FORMAT_BY_STYLE = {
    "atomic": "{id} {type} 0 0 0",
    "charge": "{id} {type} -0.5 0 0 0",
    "molecular": "{id} {id} {type} 0 0 0 0 0 0",
    "full": "{id} 1 {type} 0.5 0 0 0 0 0 1",
}


def format_data_file(
    line=LINE_FORMAT_BY_STYLE["atomic"], hint="", masses="1 12\n2 40.0 # argon\n3 131", labels=(), ids=None
):
    names = labels or (1, 2, 3)
    rows = [
        line.format(id=atom + 1 if ids is None else ids[atom], type=names[TYPES[atom] - 1]) for atom in SHUFFLED_ORDER
    ]
    sections = {
        "Atom Type Labels": "\n".join(f"{number} {label}" for number, label in enumerate(labels, 1)),
        "Masses": masses,
        "Pair Coeffs # lj/cut": "1 1 1\n2 1 1\n3 1 1",
        f"Atoms {hint}": "\n".join(rows),
        "Velocities": "1 0 0 0",
    }
    body = "".join(f"\n{title}\n\n{lines}\n" for title, lines in sections.items() if lines)
    return f"9 atoms in a title\n\n60 atoms # all\n3 atom types\n0 10 xlo xhi\n{body}"


def run_with_topology(kohort, topology, *options, order=slice(None), **static_elements):
    (kohort.directory / "topology").write_text(topology)
    options = ["--set=input.topology=topology", *options]
    return run_reference(kohort, POSITION[:, order], VELOCITY[:, order], options=options, **static_elements)


def assert_masses(result, masses=MASSES, factor=1.0):
    expected = [factor * compute_reduced_temperature(velocity, masses) for velocity in VELOCITY]
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)


@pytest.mark.parametrize("style", LINE_FORMAT_BY_STYLE)
@pytest.mark.parametrize("is_named", [True, False])
def test_lammps_data_is_matched_in_id_order(kohort, style, is_named):
    assert_masses(
        run_with_topology(kohort, format_data_file(LINE_FORMAT_BY_STYLE[style], f"# {style}" * is_named), "--units=lj")
    )


def test_lammps_data_with_windows_encoding_is_read(kohort):
    assert_masses(
        run_with_topology(
            kohort, "\ufeff" + format_data_file().replace("\n", "\r\n").replace(" 0", "\t0"), "--units=lj"
        )
    )


def test_trajectory_with_types_needs_only_their_masses(kohort):
    assert_masses(
        run_with_topology(
            kohort,
            format_data_file().split("Atoms")[0],
            "--units=lj",
            order=SHUFFLED_ORDER,
            species=TYPES[SHUFFLED_ORDER],
        )
    )


def test_type_labels_give_masses_and_select_atoms(kohort):
    topology = format_data_file(labels=("C", "Ar", "Xe"), masses="Xe 131\nC 12\nAr 40")
    assert_masses(run_with_topology(kohort, topology, "--units=lj"))
    for static_elements in ({}, {"species": TYPES}):
        assert (
            run_with_topology(kohort, topology, '--set=input.types=["Ar", 3]', **static_elements)["atoms"].tolist()
            == [40] * 3
        )


@pytest.mark.mpi
@pytest.mark.parametrize("ids", [np.arange(1, 61), np.arange(60) * 7 + 3])
def test_reordered_atoms_are_matched_by_id_across_ranks(kohort, ids):
    orders = [np.random.default_rng(seed).permutation(60) for seed in range(3)]
    with create_particle_group(kohort.directory / "a.h5md") as group:
        for name, values in (("position", POSITION), ("velocity", VELOCITY), ("id", [ids] * 3)):
            write_element(group, name, [frame[order] for frame, order in zip(values, orders, strict=True)])
    (kohort.directory / "topology").write_text(format_data_file(ids=ids))
    assert_masses(kohort.run("a.h5md", *QUICK_OPTIONS, "--units=lj", "--set=input.topology=topology", ranks=2))


@pytest.mark.mpi
@pytest.mark.parametrize("compress", [bytes, lambda text: gzip.compress(text, 1)])
def test_atoms_are_matched_by_order_when_partitions_shift(kohort, compress):
    # More atoms than one message holds. Long rows at either end shift the partition boundaries far.
    atom_count = 70_000
    positions, velocities = generate_gas(atom_count)
    types = np.random.default_rng(0).integers(1, 3, atom_count)
    rows = "".join(f"{atom} {atom_type} 0 0 0\n" for atom, atom_type in enumerate(types, 1))
    header = f"title\n\n{atom_count} atoms\n2 atom types\n\nMasses\n\n1 1\n2 50\n\nAtoms # atomic\n\n"
    (kohort.directory / "data").write_text(header + rows)
    text = ""
    for position, velocity, padded_indices in zip(
        positions, velocities, [(), range(20_000), range(50_000, atom_count)], strict=True
    ):
        rows = (" ".join(map(str, row)) for row in np.column_stack([position, velocity]).tolist())
        text += f"{atom_count}\nProperties=pos:R:3:velo:R:3\n"
        text += "".join(" " * 200 * (atom in padded_indices) + row + "\n" for atom, row in enumerate(rows))
    (kohort.directory / "a.xyz").write_bytes(compress(text.encode()))
    result = kohort.run("a.xyz", *QUICK_OPTIONS, "--units=lj", "--set=input.topology=data", ranks=3)
    expected = [compute_reduced_temperature(velocity, np.where(types == 1, 1, 50)) for velocity in velocities]
    np.testing.assert_allclose(result["system_temperature"], expected, rtol=1e-5)


def write_dump(path, columns):
    values = {"id": np.arange(1, 61), "type": TYPES}
    with path.open("w") as file:
        for step, (position, velocity) in enumerate(zip(POSITION, VELOCITY, strict=True)):
            box = "ITEM: BOX BOUNDS pp pp pp" + "\n0 10" * 3
            header = f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n60\n{box}\nITEM: ATOMS x y z vx vy vz {columns}"
            rows = np.column_stack([position, velocity, *(values[name] for name in columns.split())])
            np.savetxt(file, np.random.default_rng(step).permutation(rows), "%.9g", header=header, comments="")
    return path


@pytest.mark.mpi
@pytest.mark.parametrize("columns", ["id", "type", "id type"])
def test_unsorted_dump_is_matched_to_compressed_data_file(kohort, columns):
    (kohort.directory / "data.gz").write_bytes(gzip.compress(format_data_file().rstrip().encode()))
    dump_path = write_dump(kohort.directory / "a.dump", columns)
    assert_masses(kohort.run(dump_path, *QUICK_OPTIONS, "--units=lj", "--set=input.topology=data.gz", ranks=2))


def test_truncated_stream_yields_its_complete_frames(kohort):
    (kohort.directory / "data").write_text(format_data_file())
    compressed = gzip.compress(write_dump(kohort.directory / "a.dump", "id").read_bytes())
    (kohort.directory / "a.gz").write_bytes(compressed[:-900])
    result = kohort.run("a.gz", *QUICK_OPTIONS, "--set=input.topology=data")
    assert result.steps.tolist() == [0, 1]
    assert result.output.count(" truncated") == 1


def test_dump_without_ids_and_types_cannot_be_matched(kohort):
    (kohort.directory / "data").write_text(format_data_file())
    dump_path = write_dump(kohort.directory / "a.dump", "")
    assert "needs the column `id`" in kohort.run_expecting_failure("run", dump_path, "--set=input.topology=data")


def test_numbers_in_a_gro_trajectory_are_no_ids(kohort):
    lines = (DATA_DIRECTORY / "water.gro").read_text().splitlines(keepends=True)
    (kohort.directory / "a.gro").write_text(
        "".join([*lines[:2], *(f"{line[:15]}    1{line[20:]}" for line in lines[2:-1]), lines[-1]])
    )
    result = kohort.run(
        "a.gro", *QUICK_OPTIONS, f"--set=input.topology={DATA_DIRECTORY / 'water.tpr'}", "--set=input.types=O"
    )
    assert result["atoms"].tolist() == [392]


def test_hybrid_style_may_have_other_masses_than_those_of_its_types(kohort):
    result = run_with_topology(kohort, format_data_file("{id} {type} 0 0 0 1 1.5 7.0", "# hybrid"), "--units=lj")
    assert "temperature" not in result
    assert "input.masses = { 1 = " in result.output


def test_sphere_masses_follow_from_density_and_diameter(kohort):
    topology = format_data_file("{id} {type} {type} {id} 0 0 0", "# sphere", masses="")
    masses = np.pi / 6 * TYPES**3 * np.arange(1, 61)
    result = run_with_topology(
        kohort, topology, "--units=lj", order=SHUFFLED_ORDER, species=TYPES[SHUFFLED_ORDER], id=SHUFFLED_ORDER + 1
    )
    assert_masses(result, masses)


def test_configured_and_trajectory_masses_override_topology(kohort):
    assert_masses(
        run_with_topology(kohort, format_data_file(), "--units=lj", "--set=input.masses={2=5}"),
        np.where(TYPES == 2, 5, MASSES),
    )
    assert_masses(run_with_topology(kohort, format_data_file(), "--units=lj", mass=np.full(60, 2.0)), 2)


@pytest.mark.parametrize("light_mass", [1.008, 3.024, 0])
def test_hydrogen_and_massless_sites_need_degrees_of_freedom(kohort, light_mass):
    result = run_with_topology(kohort, format_data_file(masses=f"1 16\n2 {light_mass}\n3 12"), "--units=real")
    assert "temperature" not in result
    assert "input.dof_per_atom" in result.output


@pytest.mark.parametrize(
    ("topology", "static_elements", "message"),
    [
        (format_data_file("{id} 1 {type} 0 0 0"), {}, "name the atom style"),
        (
            format_data_file().replace("60 atoms", "1000000000000000 atoms"),
            {},
            "claims 1000000000000000 atoms, but lists 60",
        ),
        (format_data_file(masses="1 12\n2 x"), {}, "line 10: `x` is not"),
        (format_data_file(masses="1 12\n3 5"), {}, "lacks the type 2"),
        (format_data_file(ids=[1] * 60), {}, "two atoms have the id 1"),
        (format_data_file(), {"species": TYPES + 1}, "no atom type 4"),
        (format_data_file(), {"id": np.arange(2, 62)}, "no atom with the id 61"),
        ((DATA_DIRECTORY / "water.gro").read_text(), {}, "it has 1176 atoms, but the frame has 60"),
        ((DATA_DIRECTORY / "water.gro").read_text()[:5000], {}, "it is truncated"),
        ("x,y,z\n1,2,3\n", {}, "not a topology"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_mismatched_topology_is_rejected(kohort, topology, static_elements, message):
    (kohort.directory / "topology").write_text(topology)
    path = write_uncompressed(kohort.directory / "a.h5md", POSITION, **static_elements)
    assert message in kohort.run_expecting_failure("run", path, "--set=input.topology=topology")


def format_pdb(elements):
    line = "HETATM{:5} CA   RES A   1       0.000   0.000   0.000  1.00  0.00          {:>2}\n"
    model = "".join(line.format(atom + 1, elements[atom_type - 1]) for atom, atom_type in enumerate(TYPES))
    return f"REMARK\nMODEL 1\n{model}ENDMDL\nMODEL 2\n{model}ENDMDL\nEND\n"


def test_pdb_gives_masses_by_its_elements_and_never_by_names(kohort):
    masses = np.array([12.011, 40.078, 32.06])[TYPES - 1]
    assert_masses(
        run_with_topology(kohort, format_pdb(["C", "CA", "S"]), "--units=metal"),
        masses,
        1.66053906660e-23 / 1.380649e-23,
    )
    result_without_elements = run_with_topology(kohort, format_pdb([""] * 3), "--units=metal")
    assert "temperature" not in result_without_elements
    assert "input.masses = { CA = " in result_without_elements.output


def test_tpr_gives_the_masses_of_the_run(kohort):
    arguments = [DATA_DIRECTORY / "water.trr", *QUICK_OPTIONS, f"--set=input.topology={DATA_DIRECTORY / 'water.tpr'}"]
    (sample,) = (
        entry
        for entry in json.loads((DATA_DIRECTORY / "binary_samples.json").read_text())
        if entry["file"] == "water.trr"
    )
    result = kohort.run(*arguments)
    np.testing.assert_allclose(result["system_temperature"], np.array(sample["temperature"], float), rtol=1e-5)
    total_mass = MDAnalysis.Universe(DATA_DIRECTORY / "water.tpr").atoms.masses.sum()
    np.testing.assert_allclose(result["mass"].sum(1), total_mass, rtol=1e-6)


@pytest.mark.parametrize("offset", [0x40, 0xE4, 0xE8, 0x200, 0x300])
def test_corrupted_tpr_is_rejected(kohort, offset):
    path = copy_with_patch(DATA_DIRECTORY / "water.tpr", kohort.directory / "a.tpr", offset, b"\xff" * 64)
    assert "a.tpr: this TPR file" in kohort.run_expecting_failure(
        "run", DATA_DIRECTORY / "water.xtc", f"--set=input.topology={path}"
    )


def test_massless_site_has_no_element_whatever_its_atomic_number(kohort):
    # Each hydrogen becomes a massless carbon. Its atomic number is 28 bytes after its mass.
    tpr = bytearray((DATA_DIRECTORY / "water.tpr").read_bytes())
    first = tpr.index(struct.pack(">2f", 1.008, 0.4238))
    for offset in (first, first + 32):
        tpr[offset : offset + 4] = bytes(4)
        tpr[offset + 28 : offset + 32] = struct.pack(">i", 6)
    (kohort.directory / "a.tpr").write_bytes(tpr)
    assert "no atoms that" in kohort.run_expecting_failure(
        "run", DATA_DIRECTORY / "water.trr", "--topology=a.tpr", "--set=input.types=C", "-o=r"
    )


@pytest.mark.parametrize(
    ("style", "line"),
    [("dielectric", "{id} 1 {type} 0 0 0 0 0 0 1 1 1 1 1 0"), ("template", "{id} 1 1 1 {type} 0 0 0")],
)
def test_lammps_data_has_the_type_in_the_column_of_its_style(kohort, style, line):
    assert_masses(run_with_topology(kohort, format_data_file(line, f"# {style}"), "--units=lj"))


def test_lammps_data_is_read_without_blank_lines_before_sections(kohort):
    assert_masses(
        run_with_topology(
            kohort, format_data_file().replace("\n\nAtoms", "\nAtoms").replace("\n\nVel", "\nVel"), "--units=lj"
        )
    )
