//! Unsupported text formats, which are recognised by their first lines.

use kohort_model::Result;

use super::advice::{
    ASE_ADVICE, CLOUD_COMPARE_ADVICE, CPPTRAJ_ADVICE, MESHIO_ADVICE, OPEN_BABEL_ADVICE, PCL_ADVICE,
    SURFACE_ADVICE, create_format_error,
};
use super::first_lines::{FirstLines, is_integer, is_number};

struct ForeignTextFormat {
    name: &'static str,
    matches: fn(&FirstLines) -> bool,
    /// How to convert or use such a file.
    advice: &'static str,
}

/// The formats in order of detection.
const FORMATS: &[ForeignTextFormat] = &[
    ForeignTextFormat {
        name: "a LAMMPS data file",
        matches: |lines| {
            lines.any_ends_with("atoms")
                && (lines.any_ends_with("atom types") || lines.any_ends_with("xlo xhi"))
        },
        advice: "it can be the `input.topology` of a trajectory, or `write_dump` converts it",
    },
    ForeignTextFormat {
        name: "a LAMMPS log",
        matches: |lines| lines.first_starts_with("LAMMPS ("),
        advice: "name the dump that the run wrote",
    },
    ForeignTextFormat {
        name: "VTK",
        matches: |lines| lines.any_starts_with("<VTKFile") || lines.any_starts_with("DATASET "),
        advice: MESHIO_ADVICE,
    },
    ForeignTextFormat {
        name: "a PCD point cloud",
        matches: |lines| lines.any_starts_with("FIELDS ") && lines.any_starts_with("DATA "),
        advice: PCL_ADVICE,
    },
    ForeignTextFormat {
        name: "a PTX scan",
        matches: |lines| lines.has_number_counts(0, &[1, 1, 3, 3, 3, 3, 4, 4, 4, 4]),
        advice: CLOUD_COMPARE_ADVICE,
    },
    ForeignTextFormat {
        name: "VASP's XDATCAR",
        matches: |lines| is_vasp(lines) && lines.any_starts_with("Direct configuration"),
        advice: "convert it with `ase convert -i vasp-xdatcar FILE out.extxyz`",
    },
    ForeignTextFormat {
        name: "VASP's POSCAR",
        matches: is_vasp,
        advice: "convert it with `ase convert -i vasp FILE out.extxyz`",
    },
    ForeignTextFormat {
        name: "a Tinker XYZ or ARC file",
        matches: is_tinker,
        advice: "convert it with `mdconvert -t TOPOLOGY.pdb -o out.dcd FILE`",
    },
    ForeignTextFormat {
        name: "an AMBER restart file",
        matches: is_amber_restart,
        advice: CPPTRAJ_ADVICE,
    },
    ForeignTextFormat {
        name: "an AMBER text trajectory",
        matches: |lines| (1..3).all(|line| has_fixed_numbers(lines.line(line), 8, 3, 10)),
        advice: CPPTRAJ_ADVICE,
    },
    ForeignTextFormat {
        name: "an AMBER topology",
        matches: |lines| lines.first_starts_with("%VERSION"),
        advice: "save it as PDB for `input.topology`",
    },
    ForeignTextFormat {
        name: "PDB",
        matches: is_pdb,
        advice: "it can be the `input.topology` of a trajectory, or \
                 `ase convert FILE out.extxyz` converts it",
    },
    ForeignTextFormat {
        name: "GROMOS-96",
        matches: |lines| lines.first_starts_with("TITLE") && lines.any_starts_with("POSITION"),
        advice: ASE_ADVICE,
    },
    ForeignTextFormat {
        name: "CIF",
        matches: |lines| lines.any_starts_with("loop_") && lines.any_starts_with("data_"),
        advice: ASE_ADVICE,
    },
    ForeignTextFormat {
        name: "MOL2",
        matches: |lines| lines.any_starts_with("@<TRIPOS>"),
        advice: OPEN_BABEL_ADVICE,
    },
    ForeignTextFormat {
        name: "an SDF or MOL file",
        matches: |lines| lines.line(3).ends_with("V2000") || lines.line(3).ends_with("V3000"),
        advice: OPEN_BABEL_ADVICE,
    },
    ForeignTextFormat {
        name: "XSF",
        matches: |lines| lines.any_starts_with("PRIMCOORD") || lines.any_starts_with("ANIMSTEPS"),
        advice: ASE_ADVICE,
    },
    ForeignTextFormat {
        name: "AtomEye's CFG",
        matches: |lines| lines.first_starts_with("Number of particles ="),
        advice: ASE_ADVICE,
    },
    ForeignTextFormat {
        name: "a Gaussian cube",
        matches: is_cube,
        advice: ASE_ADVICE,
    },
    ForeignTextFormat {
        name: "an ESRI grid",
        matches: |lines| lines.line(0).to_lowercase().starts_with("ncols "),
        advice: "use `gdal_translate -of XYZ`",
    },
    ForeignTextFormat {
        name: "a Gmsh mesh",
        matches: |lines| lines.first_starts_with("$MeshFormat"),
        advice: MESHIO_ADVICE,
    },
    ForeignTextFormat {
        name: "OFF",
        matches: |lines| ["OFF", "COFF", "NOFF"].contains(&lines.line(0)),
        advice: SURFACE_ADVICE,
    },
    ForeignTextFormat {
        name: "an XVG plot",
        matches: |lines| lines.any_starts_with("@TYPE"),
        advice: "name the trajectory that it was made from",
    },
];

/// Fails if `lines`, the first of a file, are those of an unsupported text format.
pub fn reject_text(lines: &[&[u8]]) -> Result<()> {
    let lines = FirstLines::new(lines);
    match FORMATS.iter().find(|format| (format.matches)(&lines)) {
        Some(format) => Err(create_format_error(format.name, format.advice)),
        None => Ok(()),
    }
}

/// A title, a scale, three cell vectors, the species and their counts, and then the kind of
/// coordinates.
fn is_vasp(lines: &FirstLines) -> bool {
    let is_mode = |index| {
        let line = lines.line(index).trim_start().to_lowercase();
        ["direct", "cart", "selective"]
            .iter()
            .any(|mode| line.starts_with(mode))
    };
    lines.has_number_counts(1, &[1, 3, 3, 3]) && (is_mode(6) || is_mode(7))
}

/// A count, an optional cell, and then rows of a serial number, a name, a position and a type.
fn is_tinker(lines: &FirstLines) -> bool {
    let is_atom = |index, serial| match lines.words(index)[..] {
        [first, name, x, y, z, kind, ..] => {
            first == serial
                && !is_number(name)
                && [x, y, z].into_iter().all(is_number)
                && is_integer(kind)
        }
        _ => false,
    };
    let first_atom = if lines.has_number_counts(1, &[6]) {
        2
    } else {
        1
    };
    let has_count = lines.words(0).first().is_some_and(|word| is_integer(word));
    has_count && is_atom(first_atom, "1") && is_atom(first_atom + 1, "2")
}

/// A title, a count with an optional time, and then two atoms to a line.
fn is_amber_restart(lines: &FirstLines) -> bool {
    let has_count = matches!(lines.words(1)[..], [count] | [count, _] if is_integer(count));
    has_count && has_fixed_numbers(lines.line(2), 12, 7, 6)
}

/// Whether `line` has `count` fields in Fortran's format `F<width>.<decimals>`.
fn has_fixed_numbers(line: &str, width: usize, decimals: usize, count: usize) -> bool {
    line.len() == width * count
        && line
            .as_bytes()
            .chunks(width)
            .all(|field| field[width - decimals - 1] == b'.')
}

fn is_pdb(lines: &FirstLines) -> bool {
    let is_atom = |line: &str| {
        let has_position = line
            .get(30..54)
            .is_some_and(|position| has_fixed_numbers(position, 8, 3, 3));
        (line.starts_with("ATOM") || line.starts_with("HETATM")) && has_position
    };
    lines.iter().any(is_atom) || lines.first_starts_with("HEADER    ")
}

/// Two titles, the atom count and origin, three axes of the grid, and then atoms with a number and
/// a charge.
fn is_cube(lines: &FirstLines) -> bool {
    !lines.has_number_counts(1, &[4]) && lines.has_number_counts(2, &[4, 4, 4, 4, 5])
}
