//! The per-atom values that a frame reduces: the `[[property]]` tables and the virial.

use kohort_core::fields::MAX_STEERING_PROPERTY_COUNT;
use kohort_model::Result;
use kohort_model::config::Config;
use kohort_model::frame::SourceDescription;

use super::kept_atoms::find_kept_atoms;
use super::property_source::{PropertyInput, PropertySource, fill_buffer};
use super::reductions::{FrameReductions, RangedValues};
use super::virial::VirialSource;
use crate::engine::PropertyControls;

/// One `[[property]]` table.
struct Property {
    source: PropertySource,
    /// The minimum and the maximum of the values that are included.
    range: (f32, f32),
    keep_count: usize,
    /// The latest frame's values, if they are computed.
    buffer: Vec<f32>,
}

/// The configured properties of a run, and its virial.
pub(crate) struct Properties {
    properties: Vec<Property>,
    /// The indices of the properties that steer refinement.
    steering_indices: Vec<usize>,
    /// The latest frame's finite values of those.
    steering_buffers: [Vec<f32>; MAX_STEERING_PROPERTY_COUNT],
    virial: Option<VirialSource>,
    columns: Vec<String>,
}

impl Properties {
    /// Resolves the properties and the virial of `config` for a source with `description`.
    pub fn new(config: &Config, description: &SourceDescription) -> Result<Self> {
        let mut columns = Vec::new();
        let mut properties = Vec::new();
        let mut steering_indices = Vec::new();
        for (index, table) in config.property.iter().enumerate() {
            let min = table.above.unwrap_or(f64::NEG_INFINITY) as f32;
            let max = table.below.unwrap_or(f64::INFINITY) as f32;
            properties.push(Property {
                source: PropertySource::parse(table.source(), &description.columns, &mut columns)?,
                range: (min, max),
                keep_count: table.keep as usize,
                buffer: Vec::new(),
            });
            if table.refine {
                steering_indices.push(index);
            }
        }
        Ok(Self {
            properties,
            steering_indices,
            steering_buffers: Default::default(),
            virial: VirialSource::resolve(&config.input, description, &mut columns)?,
            columns,
        })
    }

    /// The columns to request from the source.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Whether frames can have a virial.
    pub fn has_virial(&self) -> bool {
        self.virial.is_some()
    }

    /// Returns the factor from m·v² / volume to a pressure, if `input` has all that a stress needs.
    /// Collective.
    pub fn find_pressure_factor(&self, input: &PropertyInput) -> Option<f64> {
        self.virial.as_ref()?.find_pressure_factor(input)
    }

    /// Evaluates the properties of a frame, and its virial if it has a `pressure_factor`.
    /// Collective.
    pub fn evaluate<'a>(
        &'a mut self,
        input: &PropertyInput<'a, '_>,
        pressure_factor: Option<f64>,
    ) -> Result<(FrameReductions<'a>, PropertyControls<'a>)> {
        let mut controls = PropertyControls::default();
        let mut value_sets = Vec::new();
        for property in &mut self.properties {
            let values = property.source.evaluate(input, &mut property.buffer)?;
            value_sets.push((values, property.range));
            if property.keep_count > 0 {
                let kept = find_kept_atoms(input, (values, property.range), property.keep_count);
                controls.kept_indices.extend(kept.local_indices);
                controls.has_kept_atoms |= kept.total_count > 0;
            }
        }
        controls.kept_indices.sort_unstable();
        controls.kept_indices.dedup();

        let buffers = self.steering_buffers.iter_mut();
        let outputs = buffers.zip(&mut controls.steering_values);
        for (&index, (buffer, values)) in self.steering_indices.iter().zip(outputs) {
            fill_steering_values(value_sets[index], buffer);
            *values = buffer;
        }

        let virial = match (&mut self.virial, pressure_factor) {
            (Some(source), Some(factor)) => source.evaluate(input, factor).to_vec(),
            _ => Vec::new(),
        };
        let reductions = FrameReductions::new(input, value_sets, &virial);
        for &index in &self.steering_indices {
            controls
                .steering_bounds
                .push(reductions.max_magnitudes[index]);
        }
        Ok((reductions, controls))
    }
}

/// Copies the finite values in the range to `buffer`, and 0 for the others.
fn fill_steering_values((values, (min, max)): RangedValues, buffer: &mut Vec<f32>) {
    let range = min.max(f32::MIN)..=max.min(f32::MAX);
    fill_buffer(buffer, values.len(), |atom| {
        let value = values[atom];
        if range.contains(&value) {
            value.into()
        } else {
            0.0
        }
    });
}
