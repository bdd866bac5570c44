//! Selecting the outliers that a record stores, from those of all ranks.

use kohort_core::fields::Outlier;
use kohort_core::point::{add, widen};
use kohort_model::Result;
use kohort_model::record::Outliers;
use serde::{Deserialize, Serialize};

use super::property_source::PropertyInput;
use crate::preprocess::UNKNOWN_MASS_MARK;

/// An outlier as the ranks exchange it. Its numbers are bits, since JSON has no NaN.
#[derive(Serialize, Deserialize)]
struct OutlierMessage {
    energy: u64,
    is_kept: bool,
    position: [u32; 3],
    velocity: [u32; 3],
    mass: u32,
    id: i64,
    neuron: u32,
}

/// Returns the kept atoms of all ranks and their `max_count` most energetic other outliers, in
/// order of energy and then of index. `local_outliers` are in the order of the atoms. Collective.
pub(crate) fn gather_outliers(
    input: &PropertyInput,
    mut local_outliers: Vec<Outlier>,
    max_count: usize,
) -> Result<Outliers> {
    retain_stored(&mut local_outliers, max_count, |outlier| {
        (outlier.energy, outlier.is_kept)
    });
    let indices: Vec<_> = local_outliers.iter().map(|outlier| outlier.index).collect();
    let ids = input.preprocessor.find_ids(input.particles, &indices);
    let local_messages = local_outliers
        .iter()
        .zip(ids)
        .map(|(outlier, id)| create_message(input, outlier, id));
    let mut messages = input.context.communicator.all_gather(local_messages)?;
    retain_stored(&mut messages, max_count, |message| {
        (f64::from_bits(message.energy), message.is_kept)
    });

    let mut outliers = Outliers::default();
    for message in messages {
        let position = widen(message.position.map(f32::from_bits));
        outliers
            .position
            .push(add(position, input.preprocessor.shift()));
        outliers.velocity.push(message.velocity.map(f32::from_bits));
        outliers.mass.push(f32::from_bits(message.mass));
        outliers.id.push(message.id);
        outliers.neuron.push(message.neuron);
    }
    Ok(outliers)
}

/// Sorts `outliers` by falling energy, and removes those that are not kept beyond `max_count`.
/// `describe` returns an outlier's energy, and whether it is kept.
fn retain_stored<T>(outliers: &mut Vec<T>, max_count: usize, describe: impl Fn(&T) -> (f64, bool)) {
    // The sort is stable, so equal energies stay in the order of their atoms.
    outliers.sort_by(|left, right| describe(right).0.total_cmp(&describe(left).0));
    let mut energetic_count = 0;
    outliers.retain(|outlier| {
        let (_, is_kept) = describe(outlier);
        energetic_count += usize::from(!is_kept);
        is_kept || energetic_count <= max_count
    });
}

fn create_message(input: &PropertyInput, outlier: &Outlier, id: i64) -> OutlierMessage {
    let mass_resolver = input.preprocessor.mass_resolver();
    let marks = mass_resolver.unknown_marks().unwrap_or_default();
    let has_mass =
        mass_resolver.has_masses() && marks.get(outlier.index) != Some(&UNKNOWN_MASS_MARK);
    let mass = if has_mass {
        outlier.atom.mass
    } else {
        f32::NAN
    };
    let velocity = match input.atoms.velocities {
        Some(_) => outlier.atom.velocity,
        None => [f32::NAN; 3],
    };
    OutlierMessage {
        energy: outlier.energy.to_bits(),
        is_kept: outlier.is_kept,
        position: outlier.atom.position.map(f32::to_bits),
        velocity: velocity.map(f32::to_bits),
        mass: mass.to_bits(),
        id,
        neuron: outlier.neuron_index,
    }
}
