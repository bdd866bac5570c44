//! The notes on fields that a run lacks or replaces. Each is logged once.

use std::collections::BTreeSet;

use kohort_model::execution::ExecutionContext;
use kohort_model::field_schema::FieldRequirement;
use kohort_model::record::Record;

use crate::fields::KnownQuantities;
use crate::pipeline::Pipeline;

/// The notes that a session has logged.
#[derive(Default)]
pub(super) struct FieldNotes(BTreeSet<String>);

impl FieldNotes {
    /// Logs the new notes for `record`, the latest of `pipeline`.
    pub fn log_new_notes(
        &mut self,
        context: &ExecutionContext,
        pipeline: &Pipeline,
        record: &Record,
    ) {
        for note in list_notes(pipeline, record) {
            if !self.0.contains(&note) {
                context.warn(&note);
                self.0.insert(note);
            }
        }
    }
}

fn list_notes(pipeline: &Pipeline, record: &Record) -> Vec<String> {
    let (Some(known), Some(run_metadata), Some(resolution)) = (
        pipeline.known_quantities(),
        pipeline.run_metadata(),
        &record.input_state.mass_resolution,
    ) else {
        return Vec::new();
    };
    let mut notes = Vec::new();
    if known.has_velocities {
        for missing in &resolution.missing_settings {
            notes.push(format!("no temperature, since {missing}"));
        }
    }
    if known.satisfies(FieldRequirement::GranularTemperature) {
        notes.push(
            "the particles are grains, far heavier than molecules, so the result has \
             `granular_temperature` (a squared speed) and no temperature in kelvin"
                .into(),
        );
    }
    if pipeline.has_virial() && !known.satisfies(FieldRequirement::Virial) {
        let has_unit = run_metadata.units.pressure_unit().is_some();
        let cause = if has_unit {
            describe_missing_stress_input(&known)
        } else {
            "the unit of the virial is unknown: set `input.units`"
        };
        notes.push(format!("no stress or pressure, since {cause}"));
    }
    for name in known.list_replaced_fields(&run_metadata.config.property) {
        notes.push(format!(
            "the built-in field `{name}` is left out, since a property has that name; change its \
             `property.name` to have both"
        ));
    }
    notes
}

fn describe_missing_stress_input(known: &KnownQuantities) -> &'static str {
    if !known.has_masses {
        "masses are unknown: set `input.masses`"
    } else if !known.has_velocities {
        "a frame has no velocities, which the kinetic part needs"
    } else {
        "a frame has no virial"
    }
}
