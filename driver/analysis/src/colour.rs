//! Colour maps, and the ranges of values that they cover.

use colorous::Gradient;
use kohort_model::field_schema::FieldId;
use rayon::prelude::*;

use crate::column::{COUNT_COLUMN, Column, NEURON_COLUMN};
use crate::statistics::compute_weighted_median;
use crate::table::FrameTable;

/// The perceptually uniform colour maps. The first is the default.
const SEQUENTIAL_MAPS: [(&str, Gradient); 5] = [
    ("plasma", colorous::PLASMA),
    ("inferno", colorous::INFERNO),
    ("magma", colorous::MAGMA),
    ("viridis", colorous::VIRIDIS),
    ("cividis", colorous::CIVIDIS),
];
const COLOURS_PER_MAP: usize = 256;
/// The colour of a row whose value is NaN.
const MISSING_VALUE_COLOUR: [f32; 3] = [0.55; 3];
/// The columns to colour by, in order of preference.
const DEFAULT_COLUMNS: [&str; 4] = [
    FieldId::Temperature.name(),
    FieldId::GranularTemperature.name(),
    FieldId::ThermalSpeed.name(),
    COUNT_COLUMN,
];

/// A range ignores neurons whose count is below this fraction of the median count.
const MIN_COUNT_FRACTION: f64 = 0.25;
/// It never ignores one with this many atoms, since refinement makes those at a peak the smallest.
const SUFFICIENT_COUNT: f64 = 25.0;
/// A range ignores, at each end, one atom in this number.
const ATOMS_PER_OUTLIER: usize = 500;
/// A range spans at least this multiple of the median standard error, so that noise does not look
/// like structure.
const MIN_RANGE_IN_ERRORS: f64 = 10.0;

/// Returns the name of each colour map and its colours, from low to high. The last map is
/// diverging, for signed values.
pub fn sample_colour_maps() -> impl Iterator<Item = (&'static str, Vec<[u8; 3]>)> {
    let sample = |gradient: Gradient| {
        (0..COLOURS_PER_MAP)
            .map(move |index| gradient.eval_rational(index, COLOURS_PER_MAP).into_array())
    };
    let diverging_map = ("blue to red", sample(colorous::RED_BLUE).rev().collect());
    SEQUENTIAL_MAPS
        .into_iter()
        .map(move |(name, gradient)| (name, sample(gradient).collect()))
        .chain([diverging_map])
}

/// Returns the name of the most informative column that has a finite value.
pub fn select_default_column(table: &FrameTable) -> &str {
    let has_range = |name: &&str| {
        let column = table.column(name);
        column.is_some_and(|column| compute_frame_range(table, column).is_some())
    };
    DEFAULT_COLUMNS
        .into_iter()
        .find(has_range)
        .unwrap_or(NEURON_COLUMN)
}

/// Computes the colour range of `column` in one frame.
pub fn compute_frame_range(table: &FrameTable, column: &Column) -> Option<[f64; 2]> {
    match table.column(COUNT_COLUMN) {
        Some(counts) => compute_neuron_range(table, column, counts),
        None => compute_atom_range(table, column),
    }
}

/// Computes the range of `column` without the outliers among measured values.
fn compute_atom_range(table: &FrameTable, column: &Column) -> Option<[f64; 2]> {
    let mut values: Vec<_> = (0..table.row_count())
        .map(|row| column.scalar_value(row))
        .filter(|value| value.is_finite())
        .collect();
    let outlier_count = if column.is_integer() {
        0
    } else {
        values.len() / ATOMS_PER_OUTLIER
    };
    let ranks = [outlier_count, values.len().checked_sub(outlier_count + 1)?];
    Some(ranks.map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1))
}

/// Computes the range of `column` without neurons of low count. Each value is moved inwards by its
/// standard error.
fn compute_neuron_range(table: &FrameTable, column: &Column, counts: &Column) -> Option<[f64; 2]> {
    let get_count = |row| counts.scalar_value(row);
    let finite_rows = (0..table.row_count()).filter(|&row| column.scalar_value(row).is_finite());
    let weighted_counts = finite_rows
        .clone()
        .map(|row| (get_count(row), get_count(row) as u64));
    let median_count = compute_weighted_median(weighted_counts)?;
    let min_count = if column.is_integer() {
        1.0
    } else {
        SUFFICIENT_COUNT.min(MIN_COUNT_FRACTION * median_count)
    };
    let errors = table.column(&format!("{}_error", column.name));
    let get_error = |row| errors.map_or(0.0, |errors| errors.scalar_value(row).max(0.0));
    let rows = finite_rows.filter(|&row| get_count(row) >= min_count);
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    for row in rows.clone() {
        low = low.min(column.scalar_value(row) + get_error(row));
        high = high.max(column.scalar_value(row) - get_error(row));
    }
    let median_error =
        compute_weighted_median(rows.map(|row| (get_error(row), 1))).unwrap_or_default();
    let margin = 0.5 * (MIN_RANGE_IN_ERRORS * median_error - (high - low)).max(0.0);
    // The margin must not make a temperature negative.
    Some([(low - margin).max(low.min(0.0)), high + margin])
}

/// Computes the colour range of a column over several frames. It takes the quartiles of their
/// limits, so that one extreme frame does not compress the colours of all others.
pub fn compute_global_range(tables: &[FrameTable], column_name: &str) -> Option<[f64; 2]> {
    let (mut lows, mut highs): (Vec<_>, Vec<_>) = tables
        .par_iter()
        .filter_map(|table| compute_frame_range(table, table.column(column_name)?))
        .map(|[low, high]| (low, high))
        .unzip();
    lows.sort_unstable_by(f64::total_cmp);
    highs.sort_unstable_by(|a, b| b.total_cmp(a));
    Some([*lows.get(lows.len() / 4)?, *highs.get(highs.len() / 4)?])
}

/// Returns the RGB colour of each row in the default map, with components in `0..=1`.
pub(crate) fn map_colours(
    table: &FrameTable,
    column_name: &str,
    [low, high]: [f64; 2],
) -> Vec<[f32; 3]> {
    let (_, gradient) = SEQUENTIAL_MAPS[0];
    let column = table.column(column_name);
    let map_row = |row| {
        let value = column.map_or(f64::NAN, |column| column.scalar_value(row));
        if value.is_nan() {
            return MISSING_VALUE_COLOUR;
        }
        let fraction = if high > low {
            (value - low) / (high - low)
        } else {
            0.5
        };
        let colour = gradient.eval_continuous(fraction.clamp(0.0, 1.0));
        colour
            .into_array()
            .map(|channel| f32::from(channel) / 255.0)
    };
    (0..table.row_count()).map(map_row).collect()
}
