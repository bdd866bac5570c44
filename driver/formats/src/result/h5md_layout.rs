//! The layout of a finished result: an H5MD file in which the neurons are the particles.

use hdf5::Dataset;
use kohort_model::field_schema::{
    FieldRequirement, SYSTEM_GRANULAR_TEMPERATURE_ELEMENT, SYSTEM_TEMPERATURE_ELEMENT, StoredType,
    find_unit_kind,
};
use kohort_model::record::{InputState, RunMetadata};
use kohort_model::{FormatVersion, Result};

use super::h5md_outliers::OutlierDatasets;
use crate::hdf::h5md::{H5mdWriter, PARTICLES, filter_mdanalysis_unit, open_element};

pub(super) const PARAMETERS_GROUP: &str = "parameters/kohort";
/// H5MD's `boundary` applies to an entire file. This element exists if the frames differ.
pub(super) const PERIODIC_ELEMENT: &str = "box/periodic";

/// The dataset of one entry of `Record::fields`.
pub(super) struct FieldDataset {
    pub name: String,
    pub width: usize,
    pub dataset: Dataset,
}

/// The `value` dataset of every element that records fill.
pub(super) struct RecordDatasets {
    pub position: Dataset,
    pub site: Dataset,
    pub count: Dataset,
    pub fields: Vec<FieldDataset>,
    pub edges: Dataset,
    pub origin: Dataset,
    pub atom_count: Dataset,
    pub error: Dataset,
    pub system_temperature: Option<Dataset>,
    pub system_granular_temperature: Option<Dataset>,
    /// `None` in format version 1.
    pub outliers: Option<OutlierDatasets>,
}

impl RecordDatasets {
    /// Creates the elements for records with `fields`, given by name and width, and with up to
    /// `max_outlier_count` outliers.
    pub fn create(
        file: &H5mdWriter,
        run_metadata: &RunMetadata,
        input_state: &InputState,
        fields: &[(String, usize)],
        max_outlier_count: usize,
    ) -> Result<Self> {
        let neuron_count = run_metadata.neuron_count();
        let length_unit = filter_mdanalysis_unit(run_metadata.units.length.as_deref());
        let create_points = |name| {
            let path = format_particles_path(name);
            if run_metadata.shift == [0.0; 3] {
                file.create_element::<f32>(&path, &[neuron_count, 3], length_unit)
            } else {
                file.create_element::<f64>(&path, &[neuron_count, 3], length_unit)
            }
        };
        let create_box_element = |name, shape: &[usize]| {
            file.create_element::<f64>(&format_particles_path(name), shape, length_unit)
        };
        let create_observable = |name| {
            // The unit is not that of a property which has the same name.
            let unit = find_unit_kind(name).and_then(|kind| {
                kind.find_label(&run_metadata.units, run_metadata.dimension.unwrap_or(3))
            });
            file.create_element::<f64>(&format!("observables/{name}"), &[], unit.as_deref())
        };
        let has_temperature = fields
            .iter()
            .filter_map(|(name, _)| run_metadata.find_descriptor(name))
            .any(|descriptor| descriptor.requirement == FieldRequirement::Temperature);
        let datasets = Self {
            position: create_points("position")?,
            site: create_points("site")?,
            count: file.create_element::<i64>(
                &format_particles_path("count"),
                &[neuron_count],
                None,
            )?,
            fields: fields
                .iter()
                .map(|(name, width)| create_field(file, run_metadata, name, *width))
                .collect::<Result<_>>()?,
            edges: create_box_element("box/edges", &[3, 3])?,
            origin: create_box_element("box/origin", &[3])?,
            atom_count: file.create_element::<i64>("observables/atoms", &[], None)?,
            error: create_observable("error")?,
            system_temperature: has_temperature
                .then(|| create_observable(SYSTEM_TEMPERATURE_ELEMENT))
                .transpose()?,
            system_granular_temperature: is_granular(run_metadata, input_state)
                .then(|| create_observable(SYSTEM_GRANULAR_TEMPERATURE_ELEMENT))
                .transpose()?,
            outliers: match run_metadata.format_version {
                FormatVersion::V1 => None,
                FormatVersion::V2 => Some(OutlierDatasets::create(
                    file,
                    run_metadata,
                    max_outlier_count,
                )?),
            },
        };
        link_scalar_fields(file, fields)?;
        Ok(datasets)
    }

    /// Opens the elements of a result with `fields`, given by name and width.
    pub fn open(
        file: &hdf5::File,
        run_metadata: &RunMetadata,
        input_state: &InputState,
        fields: Vec<(String, usize)>,
    ) -> Result<Self> {
        let open_element = |path: &str| open_element(file, path);
        let open_observable = |name: &str| open_element(&format!("observables/{name}"));
        let open_particles_element = |name: &str| open_element(&format_particles_path(name));
        let open_field = |(name, width): (String, usize)| {
            let dataset = open_particles_element(&name)?;
            Ok(FieldDataset {
                name,
                width,
                dataset,
            })
        };
        Ok(Self {
            position: open_particles_element("position")?,
            site: open_particles_element("site")?,
            count: open_particles_element("count")?,
            fields: fields.into_iter().map(open_field).collect::<Result<_>>()?,
            edges: open_particles_element("box/edges")?,
            origin: open_particles_element("box/origin")?,
            atom_count: open_observable("atoms")?,
            error: open_observable("error")?,
            system_temperature: open_observable(SYSTEM_TEMPERATURE_ELEMENT).ok(),
            system_granular_temperature: is_granular(run_metadata, input_state)
                .then(|| open_observable(SYSTEM_GRANULAR_TEMPERATURE_ELEMENT))
                .transpose()?,
            outliers: match run_metadata.format_version {
                FormatVersion::V1 => None,
                FormatVersion::V2 => Some(OutlierDatasets::open(file)?),
            },
        })
    }
}

/// Returns the path of `name` in the neurons' particle group.
pub(super) fn format_particles_path(name: &str) -> String {
    format!("{PARTICLES}/{name}")
}

/// Whether the run has a granular temperature.
fn is_granular(run_metadata: &RunMetadata, input_state: &InputState) -> bool {
    let resolution = input_state.mass_resolution.as_ref();
    run_metadata.format_version > FormatVersion::V1
        && resolution.is_some_and(|resolution| resolution.is_granular)
}

fn create_field(
    file: &H5mdWriter,
    run_metadata: &RunMetadata,
    name: &str,
    width: usize,
) -> Result<FieldDataset> {
    let descriptor = run_metadata.find_descriptor(name);
    let label = run_metadata.unit(name);
    let mut unit = label.as_deref();
    if descriptor.is_some_and(|descriptor| descriptor.has_parsed_unit) {
        unit = filter_mdanalysis_unit(unit);
    }
    let mut shape = vec![run_metadata.neuron_count()];
    match descriptor {
        Some(descriptor) if descriptor.shape.width() == width => {
            shape.extend(descriptor.shape.dimensions());
        }
        _ if width != 1 => shape.push(width),
        _ => {}
    }
    let path = format_particles_path(name);
    let dataset = match descriptor.map(|descriptor| descriptor.stored_type) {
        Some(StoredType::Integer) => file.create_element::<i32>(&path, &shape, unit)?,
        Some(StoredType::Float) | None => file.create_element::<f32>(&path, &shape, unit)?,
    };
    Ok(FieldDataset {
        name: name.into(),
        width,
        dataset,
    })
}

/// Links `count` and each scalar field into `observables`, unless that has the name.
fn link_scalar_fields(file: &H5mdWriter, fields: &[(String, usize)]) -> Result<()> {
    let scalar_names = fields
        .iter()
        .filter(|(_, width)| *width == 1)
        .map(|(name, _)| name.as_str());
    let observables = file.require_group("observables")?;
    for name in scalar_names.chain(["count"]) {
        if !observables.link_exists(name) {
            observables.link_hard(&format!("/{}", format_particles_path(name)), name)?;
        }
    }
    Ok(())
}
