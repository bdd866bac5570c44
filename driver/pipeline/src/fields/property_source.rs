//! The per-atom values of a property: a column of the input, or a computed quantity.

use kohort_core::Atoms;
use kohort_core::point::{dot, widen};
use kohort_model::execution::{ExecutionContext, MIN_ATOMS_PER_TASK};
use kohort_model::frame::Particles;
use kohort_model::{Result, bail, ensure, find_closest_match, usage};
use rayon::prelude::*;

use crate::preprocess::{Preprocessor, UNKNOWN_MASS_MARK, has_kinds};

/// The values of `property.source` that are not columns, as an error message lists them.
const COMPUTED_SOURCE_NAMES: [&str; 3] = ["speed", "kinetic_energy", "type=N"];

/// The frame from which properties are computed.
pub(crate) struct PropertyInput<'a, 'b> {
    pub context: &'b ExecutionContext,
    pub particles: &'a Particles,
    /// The prepared form of `particles`.
    pub atoms: &'b Atoms<'b, f32>,
    pub preprocessor: &'a Preprocessor,
    /// The number of selected atoms on all ranks.
    pub atom_count: u64,
    /// The index among those of this rank's first atom.
    pub first_index: u64,
}

/// The parsed form of `property.source`.
pub(super) enum PropertySource {
    /// The input's column with this index among the requested ones.
    Column(usize),
    Speed,
    KineticEnergy,
    /// 1 for atoms with this label, and 0 for others.
    Type(String),
}

impl PropertySource {
    /// Parses `source`. If it is one of `available_columns`, that is added to `requested_columns`.
    pub fn parse(
        source: &str,
        available_columns: &[String],
        requested_columns: &mut Vec<String>,
    ) -> Result<Self> {
        match source {
            "speed" => return Ok(Self::Speed),
            "kinetic_energy" => return Ok(Self::KineticEnergy),
            _ => {}
        }
        if let Some((key, label)) = source.split_once('=')
            && key.trim() == "type"
        {
            return Ok(Self::Type(label.trim().into()));
        }
        request_column(
            source,
            "a property",
            &COMPUTED_SOURCE_NAMES,
            available_columns,
            requested_columns,
        )
        .map(Self::Column)
    }

    /// Returns the value of each local atom. Computed values are stored in `buffer`. Collective.
    pub fn evaluate<'a>(
        &self,
        input: &PropertyInput<'a, '_>,
        buffer: &'a mut Vec<f32>,
    ) -> Result<&'a [f32]> {
        let atoms = input.atoms;
        match self {
            Self::Column(index) => return Ok(&input.particles.columns[*index]),
            Self::Speed => {
                fill_buffer(buffer, atoms.len(), |atom| {
                    compute_squared_speed(atoms, atom).sqrt()
                });
            }
            Self::KineticEnergy => compute_kinetic_energies(input, buffer)?,
            Self::Type(label) => compute_type_indicators(input, label, buffer)?,
        }
        Ok(buffer)
    }
}

/// Finds the column `name`, ignoring case if there is no exact match.
fn find_column<'a>(name: &str, columns: &'a [String]) -> Option<&'a String> {
    let exact_match = columns.iter().find(|column| *column == name);
    exact_match.or_else(|| {
        columns
            .iter()
            .find(|column| column.eq_ignore_ascii_case(name))
    })
}

/// Adds the column `name` to `requested_columns` unless it is there, and returns its index. If it
/// is not available, the error states its `purpose` and also suggests `other_names`.
pub(super) fn request_column(
    name: &str,
    purpose: &str,
    other_names: &[&str],
    available_columns: &[String],
    requested_columns: &mut Vec<String>,
) -> Result<usize> {
    let Some(column) = find_column(name, available_columns) else {
        let mut names: Vec<_> = available_columns.iter().map(String::as_str).collect();
        names.extend(other_names);
        let Some(closest_name) = find_closest_match(name, names.clone()) else {
            return Err(usage!(
                "the input has no column `{name}` for {purpose}, nor any other"
            ));
        };
        return Err(usage!(
            "the input has no column `{name}` for {purpose}; did you mean `{closest_name}`? \
             It has {}",
            names.join(", ")
        ));
    };
    if let Some(index) = requested_columns.iter().position(|name| name == column) {
        return Ok(index);
    }
    requested_columns.push(column.clone());
    Ok(requested_columns.len() - 1)
}

/// Returns NaN if the atoms have no velocities.
#[inline]
fn compute_squared_speed(atoms: &Atoms<f32>, atom: usize) -> f64 {
    let Some(velocities) = atoms.velocities else {
        return f64::NAN;
    };
    let velocity = widen(velocities[atom]);
    dot(velocity, velocity)
}

/// Computes each atom's kinetic energy; NaN where its mass is unknown.
fn compute_kinetic_energies(input: &PropertyInput, energies: &mut Vec<f32>) -> Result<()> {
    let mass_resolver = input.preprocessor.mass_resolver();
    // A frame without atoms cannot determine whether the input has masses.
    let has_masses = mass_resolver.has_masses() || input.atom_count == 0;
    let energy_factor = match input.preprocessor.units().energy_unit() {
        Some((factor, _)) if has_masses => factor,
        _ => bail!("the property `kinetic_energy` needs `input.units` and `input.masses`"),
    };
    let unknown_marks = mass_resolver.unknown_marks().unwrap_or_default();
    let atoms = input.atoms;
    fill_buffer(energies, atoms.len(), |atom| {
        let mass = if unknown_marks.get(atom) == Some(&UNKNOWN_MASS_MARK) {
            f32::NAN
        } else {
            atoms.masses.get(atom)
        };
        0.5 * energy_factor * f64::from(mass) * compute_squared_speed(atoms, atom)
    });
    Ok(())
}

/// Computes 1 for each atom whose kind has `label`, and 0 for the others. Collective.
fn compute_type_indicators(
    input: &PropertyInput,
    label: &str,
    indicators: &mut Vec<f32>,
) -> Result<()> {
    let particles = input.particles;
    ensure!(
        has_kinds(input.context, particles),
        "the property `type={label}` needs types; name a file that has them in `input.topology`"
    );
    let kind_indicators: Vec<_> = particles
        .kind_table
        .iter()
        .map(|kind| f64::from(kind.has_label(label)))
        .collect();
    fill_buffer(indicators, input.atoms.len(), |atom| {
        kind_indicators[particles.kind_index(atom)]
    });
    Ok(())
}

/// Sets `buffer` to the result of `get_value` for each atom.
pub(super) fn fill_buffer(
    buffer: &mut Vec<f32>,
    atom_count: usize,
    get_value: impl Fn(usize) -> f64 + Sync,
) {
    (0..atom_count)
        .into_par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .map(|atom| get_value(atom) as f32)
        .collect_into_vec(buffer);
}
