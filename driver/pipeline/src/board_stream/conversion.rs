//! Converting a board's frame, in either scalar type, to run metadata and a record.

use kohort_core::point::Bounds;
use kohort_core::wire::WireHeader;
use kohort_core::{Neuron, Point, Scalar, Settings, TemperatureEstimate, Training, Wide};
use kohort_model::config::Config;
use kohort_model::record::{CellGeometry, InputState, Record, RunMetadata};
use kohort_model::units::{UnitStyle, Units};
use kohort_model::{Error, FormatVersion, MassResolution, Result};

use crate::fields::{KnownQuantities, MappedFrame, TemperatureScale};

/// Creates the metadata of the run that sent `header`.
pub(super) fn create_run_metadata<S: Scalar>(header: &WireHeader<S>) -> Result<RunMetadata> {
    let style = parse_unit_style(&header.unit_style)?;
    let settings = to_f32_settings(&header.settings);
    settings.validate()?;
    let lattice = settings.shape.to_lattice()?;
    Ok(RunMetadata {
        program: env!("CARGO_PKG_VERSION").into(),
        format_version: FormatVersion::V1,
        config: Config::default().with_settings(&settings, &lattice),
        requested_neuron_count: None,
        is_grid_requested: true,
        grid: lattice.grid(),
        units: Units::default().resolve(style)?,
        dimension: Some(settings.dimension),
        shift: [0.0; 3],
        first_digest: 0,
        first_fingerprint: None,
    })
}

/// Creates the record of the frame with `header` and `neurons`.
pub(super) fn create_record<S: Scalar>(
    header: &WireHeader<S>,
    neurons: &[Neuron<f32>],
    units: &Units,
) -> Record {
    let temperature_factor = units.temperature_factor();
    let known = KnownQuantities {
        format_version: FormatVersion::V1,
        has_velocities: header.has_moving_atoms,
        has_masses: temperature_factor.is_some(),
        temperature_scale: temperature_factor.map(TemperatureScale::Thermal),
        pressure_factor: None,
    };
    MappedFrame {
        neurons,
        neuron_fields: &[],
        properties: Default::default(),
        outliers: Default::default(),
        outlier_count: 0,
        shift: [0.0; 3],
        known,
        step: header.frame_index as i64,
        time: None,
        geometry: create_geometry(header),
        bounds: Bounds {
            low: to_f32_point(header.bounds.low),
            high: to_f32_point(header.bounds.high),
        },
        atom_count: neurons.iter().map(|neuron| neuron.count).sum(),
        rms_error: header.rms_error.to_f64(),
        system_temperature: header
            .system_temperature
            .map(|estimate| estimate.temperature.to_f64()),
        mean_grain_mass: None,
        input_state: InputState {
            dimension: Some(header.settings.dimension),
            mass_resolution: Some(create_mass_resolution(units)),
            digest: 0,
            is_refined: false,
        },
    }
    .into_record()
}

/// Parses the name of a unit style, which is padded with NUL bytes and may be empty.
fn parse_unit_style(padded_name: &[u8]) -> Result<Option<UnitStyle>> {
    let padded_name = String::from_utf8_lossy(padded_name);
    let name = padded_name.trim_end_matches('\0');
    if name.is_empty() {
        return Ok(None);
    }
    let style = UnitStyle::try_from(name.to_owned()).map_err(Error::InvalidData)?;
    Ok(Some(style))
}

/// Returns the frame's cell, if any axis is periodic.
fn create_geometry<S: Scalar>(header: &WireHeader<S>) -> Option<CellGeometry> {
    if !header.periodic.contains(&true) {
        return None;
    }
    let [origin, edges @ ..] = header.cell.map(|vector| vector.map(Wide::to_f64));
    Some(CellGeometry {
        edges,
        origin,
        periodic: header.periodic,
    })
}

fn create_mass_resolution(units: &Units) -> MassResolution {
    let has_units = units.temperature_factor().is_some();
    let mut missing_settings = Vec::new();
    if !has_units {
        missing_settings.push("the firmware names no unit style".into());
    }
    MassResolution {
        unit_mass_kind: None,
        has_masses: has_units,
        mass_summary: "as the firmware gives them".into(),
        dof_summary: "as the firmware gives them".into(),
        missing_settings,
        uses_constraints: true,
        is_granular: false,
    }
}

fn to_f32<S: Scalar>(value: S) -> f32 {
    value.widen().to_f64() as f32
}

fn to_f32_point<S: Scalar>(point: Point<S>) -> Point<f32> {
    point.map(to_f32)
}

pub(super) fn to_f32_neuron<S: Scalar>(neuron: &Neuron<S>) -> Neuron<f32> {
    Neuron {
        site: to_f32_point(neuron.site),
        position: to_f32_point(neuron.position),
        count: neuron.count,
        spread: to_f32(neuron.spread),
        mass: neuron.mass.to_f64(),
        velocity: to_f32_point(neuron.velocity),
        thermal_speed: to_f32(neuron.thermal_speed),
        temperature_estimate: neuron
            .temperature_estimate
            .map(|estimate| TemperatureEstimate {
                temperature: estimate.temperature.to_f64(),
                dof: estimate.dof.to_f64(),
            }),
    }
}

fn to_f32_settings<S: Scalar>(settings: &Settings<S>) -> Settings<f32> {
    Settings {
        shape: settings.shape,
        seed: settings.seed,
        dimension: settings.dimension,
        training: to_f32_training(&settings.training),
        samples: settings.samples,
        alpha: to_f32(settings.alpha),
        settle: settings.settle,
        revive: settings.revive,
    }
}

fn to_f32_training<S: Scalar>(training: &Training<S>) -> Training<f32> {
    Training {
        init: training.init,
        iterations: training.iterations,
        alpha: training.alpha.map(to_f32),
        phi: training.phi.map(to_f32),
        alpha_interval: training.alpha_interval,
        radius: training.radius,
        radius_interval: training.radius_interval,
    }
}
