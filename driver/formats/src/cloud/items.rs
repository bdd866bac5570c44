//! The options, items and column lookup that all point cloud readers share.

use kohort_core::Point;
use kohort_model::execution::SimdLevel;
use kohort_model::{Context, Result};

/// The selection of data to read from a point cloud file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The column with each point's weight.
    pub weight_column: Option<String>,
    /// The frame of a trajectory; a negative number counts from its end.
    pub frame: i64,
    /// Whether to read the faces as well as the points.
    pub reads_faces: bool,
    /// The vector instructions with which text is parsed.
    pub simd: SimdLevel,
}

/// A point or a face of a file.
pub enum CloudItem<'a> {
    /// A position, and its weight.
    Point(Point<f64>, f32),
    /// A polygon, as indices of points.
    Face(&'a [i64]),
}

/// The weight of a point without a weight column.
pub(super) const DEFAULT_WEIGHT: f32 = 1.0;

pub(super) type ItemVisitor<'a> = dyn FnMut(CloudItem) -> Result<()> + 'a;

/// Finds `name` among `columns`, ignoring case if there is no exact match.
pub(super) fn find_column<'a>(
    name: &str,
    columns: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str> {
    let matches = columns
        .clone()
        .filter(|column| column.eq_ignore_ascii_case(name));
    let best_match = matches.min_by_key(|&column| column != name);
    best_match.with_context(|| {
        let names: Vec<_> = columns.collect();
        format!("its points have no `{name}`, only: {}", names.join(", "))
    })
}
