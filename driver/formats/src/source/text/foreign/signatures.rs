//! Unsupported formats that have a signature at a fixed offset.

use kohort_model::Result;

use super::advice::{
    ASE_ADVICE, CLOUD_COMPARE_ADVICE, CPPTRAJ_ADVICE, CSV_ADVICE, MESHIO_ADVICE, PCL_ADVICE,
    SURFACE_ADVICE, create_format_error,
};

struct SignedFormat {
    name: &'static str,
    /// The offset of the signature in the file.
    offset: usize,
    /// The alternative signatures.
    signatures: &'static [&'static [u8]],
    /// How to convert or use such a file.
    advice: &'static str,
}

const FORMATS: &[SignedFormat] = &[
    SignedFormat {
        name: "NetCDF, as AMBER writes it",
        offset: 0,
        signatures: &[b"CDF\x01", b"CDF\x02", b"CDF\x05"],
        advice: CPPTRAJ_ADVICE,
    },
    SignedFormat {
        name: "a LAMMPS binary dump",
        offset: 8,
        signatures: &[b"DUMPATOM", b"DUMPCUSTOM"],
        advice: "convert it with LAMMPS's tool `binary2txt`",
    },
    SignedFormat {
        name: "a LAMMPS restart file",
        offset: 0,
        signatures: &[b"LammpS RestartT"],
        advice: "convert it with `lmp -restart2dump FILE all atom out.dump`",
    },
    SignedFormat {
        name: "an ASE trajectory",
        offset: 0,
        signatures: &[b"- of Ulm", b"AFFormat"],
        advice: ASE_ADVICE,
    },
    SignedFormat {
        name: "a GROMACS TPR file",
        offset: 8,
        signatures: &[b"VERSION "],
        advice: "it can be the `input.topology` of a trajectory",
    },
    SignedFormat {
        name: "compressed by xz",
        offset: 0,
        signatures: &[b"\xfd7zXZ\0"],
        advice: "decompress it with `xz -d FILE`",
    },
    SignedFormat {
        name: "a ZIP archive, such as XLSX or NPZ",
        offset: 0,
        signatures: &[b"PK\x03\x04"],
        advice: CSV_ADVICE,
    },
    SignedFormat {
        name: "a NumPy array",
        offset: 0,
        signatures: &[b"\x93NUMPY"],
        advice: CSV_ADVICE,
    },
    SignedFormat {
        name: "a Parquet table",
        offset: 0,
        signatures: &[b"PAR1\x15"],
        advice: CSV_ADVICE,
    },
    SignedFormat {
        name: "an E57 scan",
        offset: 0,
        signatures: &[b"ASTM-E57"],
        advice: CLOUD_COMPARE_ADVICE,
    },
    SignedFormat {
        name: "a LAS scan",
        offset: 0,
        signatures: &[b"LASF"],
        advice: SURFACE_ADVICE,
    },
    SignedFormat {
        name: "PLY",
        offset: 0,
        signatures: &[b"ply\n", b"ply\r"],
        advice: SURFACE_ADVICE,
    },
    SignedFormat {
        name: "VTK",
        offset: 0,
        signatures: &[b"# vtk DataFile"],
        advice: MESHIO_ADVICE,
    },
    SignedFormat {
        name: "a PCD point cloud",
        offset: 0,
        signatures: &[b"# .PCD"],
        advice: PCL_ADVICE,
    },
];

impl SignedFormat {
    fn matches(&self, prefix: &[u8]) -> bool {
        let Some((preceding_bytes, bytes)) = prefix.split_at_checked(self.offset) else {
            return false;
        };
        // A signature after the start could also be words in a title, unless binary data
        // precede it.
        let may_be_title =
            self.offset > 0 && !preceding_bytes.iter().any(|byte| matches!(byte, 0 | 0xff));
        !may_be_title
            && self
                .signatures
                .iter()
                .any(|signature| bytes.starts_with(signature))
    }
}

/// Fails if a file that begins with `prefix` has the signature of an unsupported format.
pub fn reject_signature(prefix: &[u8]) -> Result<()> {
    match FORMATS.iter().find(|format| format.matches(prefix)) {
        Some(format) => Err(create_format_error(format.name, format.advice)),
        None => Ok(()),
    }
}
