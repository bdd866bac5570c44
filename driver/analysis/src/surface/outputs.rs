//! The output files of a surface reconstruction.

use std::path::PathBuf;

use kohort_formats::files::{Destination, Overwrite, append_suffix, find_unused_path};
use kohort_formats::mesh::MeshFormat;
use kohort_model::{Result, usage};

use super::options::{OutputKind, SurfaceOptions};

/// The destinations, which are validated before any computation.
pub(super) struct SurfaceOutputs {
    pub mesh_path: PathBuf,
    pub mesh_format: MeshFormat,
    pub mesh: Destination,
    pub state: Option<Destination>,
}

impl SurfaceOutputs {
    pub fn from_options(options: &SurfaceOptions) -> Result<Self> {
        let point_paths = &options.input.paths[..];
        let Some(first_path) = point_paths.first() else {
            return Err(usage!("a surface needs at least one file of points"));
        };
        let default_path = || first_path.with_extension("mesh.ply");
        let mesh_path = options.output_path.clone().unwrap_or_else(default_path);
        let mesh_format = MeshFormat::from_path(&mesh_path)?;
        let supports_graphs = matches!(mesh_format, MeshFormat::Ply | MeshFormat::Obj);
        if options.output_kind == OutputKind::Graph && !supports_graphs {
            return Err(usage!("a graph can be written only as .ply or .obj"));
        }
        let input_paths = [point_paths, options.resume_path.as_slice()].concat();
        let mesh = Destination::new(&mesh_path, &input_paths, options.overwrite)?;
        let state = match &options.save_path {
            Some(path) => Some(Destination::new(path, point_paths, options.overwrite)?),
            None => None,
        };
        if state
            .as_ref()
            .is_some_and(|state| state.path() == mesh.path())
        {
            return Err(usage!(
                "the mesh and the saved state cannot both be {}",
                mesh_path.display()
            ));
        }
        Ok(Self {
            mesh_path,
            mesh_format,
            mesh,
            state,
        })
    }

    /// Returns the state file of a stopped run without `save_path`: `MESH.state`, or that name with
    /// the next unused number.
    pub fn find_default_state(&self, options: &SurfaceOptions) -> Result<Destination> {
        let path = append_suffix(&self.mesh_path, ".state");
        Destination::new(&path, &options.input.paths, options.overwrite).or_else(|_| {
            let path = find_unused_path(&self.mesh_path, |number| format!(".state{number}"));
            Destination::new(&path, &[], Overwrite::Deny)
        })
    }
}
