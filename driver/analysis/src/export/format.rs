//! The export formats and their extensions.

use std::path::Path;

use kohort_model::{Result, usage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ExportFormat {
    Html,
    Vtkhdf,
    Gsd,
    Extxyz,
    Csv,
    Ply,
    H5md,
}

const EXTENSIONS: [(&str, ExportFormat); 8] = [
    ("html", ExportFormat::Html),
    ("vtkhdf", ExportFormat::Vtkhdf),
    ("gsd", ExportFormat::Gsd),
    ("extxyz", ExportFormat::Extxyz),
    ("xyz", ExportFormat::Extxyz),
    ("csv", ExportFormat::Csv),
    ("ply", ExportFormat::Ply),
    ("h5md", ExportFormat::H5md),
];

impl ExportFormat {
    /// Returns the format that the extension of `path` names.
    pub fn from_path(path: &Path) -> Result<Self> {
        let actual_extension = path.extension().unwrap_or_default();
        for (extension, format) in EXTENSIONS {
            if actual_extension.eq_ignore_ascii_case(extension) {
                return Ok(format);
            }
        }
        let extensions = EXTENSIONS.map(|(extension, _)| extension).join(" .");
        Err(usage!(
            "{} must end in one of .{extensions}",
            path.display()
        ))
    }
}
