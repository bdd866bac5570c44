//! The parameters of a surface reconstruction.

use std::path::PathBuf;

use kohort_core::surface::{GcsParameters, GngParameters, GrowthMethod, GrowthParameters};
use kohort_formats::files::Overwrite;
use kohort_model::Result;

use super::cloud::CloudInput;
use crate::error::AnalysisError;
use crate::surface_method::{MethodParameter, SurfaceMethod};

const SAMPLES_PER_VERTEX: usize = 12;
const MAX_DEFAULT_VERTEX_COUNT: usize = 200_000;
/// The lower limit of the default vertex count, if there are that many points.
const MIN_DEFAULT_VERTEX_COUNT: usize = 1000;
const DEFAULT_POINTS_PER_VERTEX: usize = 10;
/// With a target error, the vertex count is only an upper limit, and so is larger.
const MIN_POINTS_PER_VERTEX: usize = 2;

/// What a reconstruction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// A triangle mesh.
    Mesh,
    /// The nodes and links of a Growing Neural Gas.
    Graph,
}

/// The parameters of [`reconstruct_surface`](super::reconstruct_surface). `None` selects a default.
#[derive(Clone, Debug)]
pub struct SurfaceOptions {
    /// The points.
    pub input: CloudInput,
    /// The output file. The default is the first input with the extension `.mesh.ply`.
    pub output_path: Option<PathBuf>,
    /// Whether a mesh or a graph is written.
    pub output_kind: OutputKind,
    /// The state file to write.
    pub save_path: Option<PathBuf>,
    /// The state file to continue from.
    pub resume_path: Option<PathBuf>,
    /// Whether existing outputs are replaced.
    pub overwrite: Overwrite,
    /// The algorithm. The default is that of the resumed state, if there is one.
    pub method: Option<SurfaceMethod>,
    /// The number of vertices at which growth ends.
    pub vertex_count: Option<usize>,
    /// The RMS distance at which growth ends, in input units.
    pub target_error: Option<f64>,
    /// The width of the largest hole to fill, in input units; for SGC and GNG.
    pub max_hole_width: Option<f64>,
    /// The number of samples drawn for each new vertex; for GCS and GNG.
    pub lambda: Option<u32>,
    /// The rounds of smoothing in each step; for GCS.
    pub smoothing_rounds: Option<u32>,
    /// The age at which a link is removed; for GNG.
    pub max_link_age: Option<u32>,
    /// The seed of all random draws.
    pub seed: u64,
}

impl SurfaceOptions {
    /// Returns `method` with its parameters. The parameters of another method are an error.
    pub(super) fn create_growth_method(&self, method: SurfaceMethod) -> Result<GrowthMethod> {
        use SurfaceMethod::{Gcs, Gng, Sgc};
        let parameters = [
            (MethodParameter::Lambda, self.lambda.is_some()),
            (
                MethodParameter::SmoothingRounds,
                self.smoothing_rounds.is_some(),
            ),
            (MethodParameter::MaxLinkAge, self.max_link_age.is_some()),
            (
                MethodParameter::GraphOutput,
                self.output_kind == OutputKind::Graph,
            ),
            (MethodParameter::MaxHoleWidth, self.max_hole_width.is_some()),
        ];
        for (parameter, is_set) in parameters {
            if is_set && !parameter.supported_methods().contains(&method) {
                return Err(AnalysisError::UnsupportedParameter { parameter, method }.into());
            }
        }
        let gcs_defaults = GcsParameters::default();
        let gng_defaults = GngParameters::default();
        Ok(match method {
            Sgc => GrowthMethod::Sgc,
            Gcs => GrowthMethod::Gcs(GcsParameters {
                lambda: self.lambda.unwrap_or(gcs_defaults.lambda),
                smoothing_rounds: self
                    .smoothing_rounds
                    .unwrap_or(gcs_defaults.smoothing_rounds),
            }),
            Gng => GrowthMethod::Gng(GngParameters {
                lambda: self.lambda.unwrap_or(gng_defaults.lambda),
                max_age: self.max_link_age.unwrap_or(gng_defaults.max_age),
            }),
        })
    }

    /// The maximum number of sampled points, which suffices for any default vertex count.
    pub(super) fn sample_capacity(&self) -> usize {
        SAMPLES_PER_VERTEX * self.vertex_count.unwrap_or(0).max(MAX_DEFAULT_VERTEX_COUNT)
    }

    /// Returns the requested vertex count, or the default for `point_count` points.
    pub(super) fn resolve_vertex_count(&self, point_count: usize) -> usize {
        let points_per_vertex = match self.target_error {
            Some(_) => MIN_POINTS_PER_VERTEX,
            None => DEFAULT_POINTS_PER_VERTEX,
        };
        let min_count =
            point_count.clamp(GrowthParameters::MIN_VERTEX_COUNT, MIN_DEFAULT_VERTEX_COUNT);
        let default_count =
            (point_count / points_per_vertex).clamp(min_count, MAX_DEFAULT_VERTEX_COUNT);
        self.vertex_count.unwrap_or(default_count)
    }
}
