//! The columns of a line of `Atoms`, which depend on the atom style.

use std::f64::consts::FRAC_PI_6;

use kohort_model::Result;

use super::atom_types::AtomTypes;
use super::words::parse_number;
use crate::source::topology::data::check_mass;

/// The columns, from 0, that hold the type in some style.
pub const TYPE_COLUMNS: [usize; 3] = [1, 2, 4];
/// The id, the type and three coordinates.
pub const MIN_COLUMN_COUNT: usize = 5;

/// Returns the columns that can hold the type on a line with `words`. `style` is `None` if the file
/// does not name it.
pub fn list_type_columns(
    style: Option<&str>,
    words: &[&str],
    types: &AtomTypes,
) -> &'static [usize] {
    // Each style has two column counts, since three image flags are optional.
    match style.unwrap_or_default() {
        // Early versions of this style had no molecule id.
        "dielectric" if matches!(words.len(), 14 | 17) => &[1],
        "atomic" | "body" | "charge" | "dipole" | "dpd" | "edpd" | "electron" | "ellipsoid"
        | "hybrid" | "mdpd" | "peri" | "smd" | "sph" | "sphere" | "spin" | "tdpd"
        | "wavepacket" => &[1],
        "amoeba" | "angle" | "bond" | "bpm/sphere" | "dielectric" | "full" | "line"
        | "molecular" | "tri" => &[2],
        "template" => &[4],
        _ => infer_type_columns(words, types),
    }
}

/// Infers the columns that can hold the type from the number of `words`.
fn infer_type_columns(words: &[&str], types: &AtomTypes) -> &'static [usize] {
    let may_be_template = words[..MIN_COLUMN_COUNT]
        .iter()
        .all(|word| word.parse::<u64>().is_ok());
    match words.len() {
        8 if may_be_template => &[1, 4],
        // `atomic`, without and with image flags.
        5 | 8 => &[1],
        // `full`, since `sphere` has no masses by type.
        7 | 10 if types.has_first_mass() => &[2],
        11 if may_be_template => &[1, 2, 4],
        _ => &[1, 2],
    }
}

/// Computes an atom's mass from its diameter and density, if `style` has those.
pub fn parse_sphere_mass(style: Option<&str>, words: &[&str]) -> Result<Option<f32>> {
    let diameter_column = match style {
        Some("sphere") => 2,
        Some("bpm/sphere") => 3,
        _ => return Ok(None),
    };
    let diameter: f64 = parse_number(words[diameter_column])?;
    let density: f64 = parse_number(words[diameter_column + 1])?;
    // For a point particle, the density column holds the mass.
    let volume = if diameter == 0.0 {
        1.0
    } else {
        FRAC_PI_6 * diameter.powi(3)
    };
    let mass = (density * volume) as f32;
    check_mass(mass)?;
    Ok(Some(mass))
}
