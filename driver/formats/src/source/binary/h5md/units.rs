//! The units of an H5MD file.

use hdf5::Group;
use kohort_model::unit_labels::{MOMENTUM, convert_to_si};
use kohort_model::units::{UnitStyle, Units};
use kohort_model::{Context, Result};

use crate::hdf;

/// Reads the unit style that Kohort stores in its own files.
pub(super) fn read_unit_style(root: &Group) -> Option<UnitStyle> {
    let parameters = root.group("parameters/kohort").ok()?;
    UnitStyle::try_from(hdf::read_text_attribute(&parameters, "unit_style")?).ok()
}

/// Sets `units.velocity` for momenta with the unit `label`, and returns the factor that converts
/// them to mass times that velocity.
pub(super) fn resolve_momentum_factor(
    units: &mut Units,
    label: Option<String>,
    configured_style: Option<UnitStyle>,
) -> Result<f64> {
    // Without a known label, the velocities have no unit unless `input.units` sets one.
    let Some(label) = label else {
        return Ok(1.0);
    };
    if convert_to_si(&label, MOMENTUM).is_none() || configured_style == Some(UnitStyle::LJ) {
        return Ok(1.0);
    }
    if configured_style.is_none() {
        let time = units.time.as_deref().unwrap_or("ps");
        units.velocity = units
            .length
            .as_ref()
            .map(|length| format!("{length} {time}-1"));
    }
    let factor = units.resolve(configured_style)?.momentum_factor(&label);
    factor.with_context(|| {
        format!(
            "momenta in `{label}` need units of length and mass, but the file's are: {units}; set \
             `input.units`"
        )
    })
}
