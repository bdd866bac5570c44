//! The per-atom values that a `[[property]]` can take from LAMMPS.

use std::ffi::CString;

use kohort_model::config::Config;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::{Context, Result};
use rayon::prelude::*;

use super::atoms::AtomArrays;
use super::simulation::{Provider, Simulation};

/// A source such as `c_stress[2]`.
struct Reference<'a> {
    provider: Provider,
    id: &'a str,
    column: Option<usize>,
}

fn parse_reference(source: &str) -> Option<Reference<'_>> {
    let (prefix, rest) = source.split_once('_')?;
    let provider = match prefix {
        "c" => Provider::Compute,
        "f" => Provider::Fix,
        "v" => Provider::Variable,
        _ => return None,
    };
    let (id, column) = match rest.split_once('[') {
        Some((id, index)) => (id, Some(index.strip_suffix(']')?.parse().ok()?)),
        None => (rest, None),
    };
    let is_valid_id = id
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_valid_id.then_some(Reference {
        provider,
        id,
        column,
    })
}

/// Returns one component of an attribute, or `None` if the atom style lacks the attribute.
type AttributeReader = fn(&AtomArrays, usize, usize) -> Option<f64>;

/// Returns the reader and the axis of an attribute, by its name in `dump custom`.
fn parse_attribute(source: &str) -> Option<(AttributeReader, usize)> {
    let reader: AttributeReader = match source {
        "id" => |atoms, atom, _| Some(atoms.ids.get(atom)? as f64),
        "mol" => |atoms, atom, _| Some(atoms.molecules.get(atom)? as f64),
        "type" => |atoms, atom, _| Some(atoms.types[atom].into()),
        "mass" => |atoms, atom, _| Some(atoms.get_mass(atom)),
        "q" => |atoms, atom, _| atoms.charges.get(atom).copied(),
        "radius" => |atoms, atom, _| atoms.radii.get(atom).copied(),
        "x" | "y" | "z" => |atoms, atom, axis| Some(atoms.positions[atom][axis]),
        "xu" | "yu" | "zu" => {
            |atoms, atom, axis| Some(atoms.unwrap_position(atom, atoms.images.get(atom)?)[axis])
        }
        "ix" | "iy" | "iz" => {
            |atoms, atom, axis| Some(atoms.decode_image(atoms.images.get(atom)?)[axis])
        }
        "vx" | "vy" | "vz" => |atoms, atom, axis| Some(atoms.velocities[atom][axis]),
        "fx" | "fy" | "fz" => |atoms, atom, axis| Some(atoms.forces[atom][axis]),
        _ => return None,
    };
    Some((
        reader,
        ['x', 'y', 'z']
            .iter()
            .position(|&axis| source.contains(axis))
            .unwrap_or_default(),
    ))
}

/// Returns the sources of the configured properties and stress that LAMMPS might have.
pub fn list_sources(config: &Config) -> Vec<String> {
    let is_known =
        |source: &&str| parse_reference(source).is_some() || parse_attribute(source).is_some();
    config
        .property
        .iter()
        .map(|property| property.source())
        .chain(config.input.stress_columns().iter().map(String::as_str))
        .filter(is_known)
        .map(String::from)
        .collect()
}

/// Whether `source` may invoke a compute, whose energy or virial must have been tallied during the
/// step.
pub fn needs_tallies(source: &str) -> bool {
    parse_reference(source).is_some_and(|reference| reference.provider != Provider::Fix)
}

/// Whether the deck currently defines `source`. All ranks get the same answer.
pub fn is_defined(simulation: &Simulation, source: &str) -> bool {
    let Some(reference) = parse_reference(source) else {
        return match source {
            "q" => simulation.get_setting(c"q_flag") == 1,
            "mol" => simulation.get_setting(c"molecule_flag") == 1,
            "radius" => simulation.get_setting(c"radius_flag") == 1,
            _ => true,
        };
    };
    let category = match reference.provider {
        Provider::Compute => c"compute",
        Provider::Fix => c"fix",
        Provider::Variable => c"variable",
    };
    CString::new(reference.id).is_ok_and(|id| simulation.has_id(category, &id))
}

/// Reads a defined `source` for the local atoms. Collective, but it may fail on some ranks only.
pub fn read_values(simulation: &mut Simulation, source: &str) -> Result<Vec<f32>> {
    if let Some(Reference {
        provider,
        id,
        column,
    }) = parse_reference(source)
    {
        return simulation
            .evaluate_column(provider, id, column)
            .with_context(|| format!("property source {source}"));
    }
    let (reader, axis) =
        parse_attribute(source).with_context(|| format!("unknown property source {source}"))?;
    let atoms = simulation.get_atoms();
    let indices = (0..atoms.local_count)
        .into_par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK);
    Ok(indices
        .map(|atom| reader(&atoms, atom, axis).unwrap_or(f64::NAN) as f32)
        .collect())
}
