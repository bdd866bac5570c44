//! A triangle mesh or a graph, and its files.

mod data;
mod format;
mod ply;
mod precision;
mod stl;
mod text;

pub use self::data::MeshData;
pub use self::format::MeshFormat;
pub use self::ply::write_ply_mesh;
