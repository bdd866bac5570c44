//! The file formats in which a mesh can be written.

use std::path::Path;

use kohort_model::{Result, usage};

use crate::files::get_lowercase_extension;

/// A file format for meshes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeshFormat {
    /// Binary PLY.
    Ply,
    /// Wavefront OBJ.
    Obj,
    /// STL: binary, or text where single precision is not enough.
    Stl,
    /// Geomview's Object File Format.
    Off,
}

impl MeshFormat {
    /// Selects the format by the extension of `path`.
    pub fn from_path(path: &Path) -> Result<Self> {
        match get_lowercase_extension(path).as_str() {
            "ply" => Ok(Self::Ply),
            "obj" => Ok(Self::Obj),
            "stl" => Ok(Self::Stl),
            "off" => Ok(Self::Off),
            _ => Err(usage!(
                "{} must end in .ply, .obj, .stl or .off",
                path.display()
            )),
        }
    }
}
