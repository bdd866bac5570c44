//! Inferring the origin of a cell whose input states only its edges.

use kohort_core::Cell;
use kohort_core::point::{add, dot, magnitude, scale, sub};
use kohort_model::record::CellGeometry;

/// An atom is inside the cell up to this fraction of an edge beyond a face.
const FACE_TOLERANCE: f64 = 1e-6;
/// One in this many atoms may be outside the cell, since a simulation wraps them only at intervals.
const OUTSIDE_TOLERANCE_DIVISOR: usize = 64;
/// An origin that moves by less than this fraction of the cell's size differs only by rounding.
const ROUNDING_TOLERANCE: f64 = 1e-12;

/// Infers the origin for which the cell with `edges` contains `sample`.
///
/// On each axis, the cell keeps its `previous` position, else starts at zero or is centred there.
/// If none of those contains the atoms, it is fitted to them.
pub(super) fn infer_origin(
    edges: [[f64; 3]; 3],
    sample: &[[f64; 3]],
    previous: Option<&CellGeometry>,
) -> [f64; 3] {
    let has_edge = edges.map(|edge| edge != [0.0; 3]);
    let Ok(cell) = Cell::<f32>::new([0.0; 3], edges, has_edge) else {
        return [0.0; 3];
    };
    let starts = std::array::from_fn(|axis| {
        let to_fraction = |point| cell.to_fractional(point)[axis];
        let fractions = sample.iter().copied().map(to_fraction).collect();
        let previous_start = previous.map(|previous| {
            // A cell whose size changes either starts at zero or keeps its centre.
            if to_fraction(previous.origin) == 0.0 {
                0.0
            } else {
                to_fraction(compute_centre(previous)) - 0.5
            }
        });
        choose_start(fractions, previous_start)
    });
    let origin = cell.combine_edges(starts);

    // An unchanged cell must keep a bit-identical origin, although the computation rounds.
    if let Some(previous) = previous {
        let displacement = sub(origin, previous.origin);
        let distance = dot(displacement, displacement).sqrt();
        if distance < ROUNDING_TOLERANCE * magnitude(cell.edge_lengths()) {
            return previous.origin;
        }
    }
    origin
}

fn compute_centre(geometry: &CellGeometry) -> [f64; 3] {
    let add_half_edge = |point, &edge| add(point, scale(edge, 0.5));
    geometry.edges.iter().fold(geometry.origin, add_half_edge)
}

/// Chooses the start of the unit interval that contains the atoms' fractional coordinates on one
/// axis.
fn choose_start(mut fractions: Vec<f64>, previous_start: Option<f64>) -> f64 {
    let max_outside_count = fractions.len() / OUTSIDE_TOLERANCE_DIVISOR;
    if let Some(start) = previous_start
        && count_outside(&fractions, start) <= max_outside_count
    {
        return start;
    }
    let is_centred = count_outside(&fractions, -0.5) < count_outside(&fractions, 0.0);
    let default_start = if is_centred { -0.5 } else { 0.0 };
    let default_outside_count = count_outside(&fractions, default_start);
    if default_outside_count <= max_outside_count {
        return default_start;
    }

    fractions.sort_unstable_by(f64::total_cmp);
    let inside = find_densest_unit_interval(&fractions);
    let outside_count = fractions.len() - inside.len();
    // Atoms that fit in no cell are unwrapped. They do not determine the origin, but the first
    // frame needs one.
    match previous_start {
        Some(start) if outside_count > max_outside_count => start,
        _ if outside_count + max_outside_count >= default_outside_count => default_start,
        _ => (inside[0] + inside[inside.len() - 1] - 1.0) / 2.0,
    }
}

/// Counts the `fractions` outside the unit interval that begins at `start`.
fn count_outside(fractions: &[f64], start: f64) -> usize {
    let low = start - FACE_TOLERANCE;
    let high = start + 1.0 + FACE_TOLERANCE;
    fractions
        .iter()
        .filter(|&&fraction| fraction < low || fraction > high)
        .count()
}

/// Returns the longest slice of `sorted_fractions` that fits in a unit interval.
fn find_densest_unit_interval(sorted_fractions: &[f64]) -> &[f64] {
    let get_interval = |first: usize| {
        let high = sorted_fractions[first] + 1.0;
        &sorted_fractions[first..sorted_fractions.partition_point(|&fraction| fraction <= high)]
    };
    (0..sorted_fractions.len())
        .map(get_interval)
        .max_by_key(|interval| interval.len())
        .unwrap_or_default()
}
