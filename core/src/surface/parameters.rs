//! The parameters of growth and of each algorithm.

/// The parameters of [`Network::grow`](super::Network::grow).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrowthParameters {
    /// The algorithm, with its own parameters.
    pub method: GrowthMethod,
    /// The number of vertices at which growth stops.
    pub vertex_count: usize,
    /// The RMS distance of the samples from the mesh at which growth stops earlier.
    pub target_error: Option<f32>,
    /// The maximum width of a hole that is filled. The default is 1/50 of the cloud's diagonal.
    pub max_hole_width: Option<f32>,
    /// The seed of the random draws. Smart Growing Cells makes none.
    pub seed: u64,
}

impl GrowthParameters {
    /// The minimum number of vertices, and of distinct samples: those of a tetrahedron.
    pub const MIN_VERTEX_COUNT: usize = 4;

    /// Creates the default parameters for a mesh of `vertex_count` vertices.
    pub fn new(vertex_count: usize) -> Self {
        Self {
            method: GrowthMethod::default(),
            vertex_count,
            target_error: None,
            max_hole_width: None,
            seed: 0,
        }
    }
}

/// The choice of algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GrowthMethod {
    /// Smart Growing Cells: any genus, boundaries and number of components, with sharp creases and
    /// a vertex density that adapts to curvature.
    #[default]
    Sgc,
    /// Growing Cell Structures: always one closed surface of genus zero.
    Gcs(GcsParameters),
    /// Growing Neural Gas: a graph of any dimension, from which a mesh is extracted.
    Gng(GngParameters),
}

/// The parameters of Growing Cell Structures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GcsParameters {
    /// λ: the number of samples drawn per vertex split.
    pub lambda: u32,
    /// The number of rounds in which the winner's neighbours are smoothed. If it is zero, they move
    /// towards the sample instead.
    pub smoothing_rounds: u32,
}

impl Default for GcsParameters {
    fn default() -> Self {
        Self {
            lambda: 100,
            smoothing_rounds: 1,
        }
    }
}

/// The parameters of Growing Neural Gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GngParameters {
    /// λ: the number of samples drawn per node insertion.
    pub lambda: u32,
    /// `a_max`: a link is removed when its [age](super::NetworkLink::age) exceeds this value.
    pub max_age: u32,
}

impl Default for GngParameters {
    fn default() -> Self {
        Self {
            lambda: 100,
            max_age: 88,
        }
    }
}
