//! A summary of what a frame states about the atoms of each kind.

use std::ops::Range;

use kohort_model::Result;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{AtomKind, Particles, UNSTATED_DOF};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Large, since each task has its own table of flags.
const ATOMS_PER_TASK: usize = 1 << 16;
/// The maximum number of kinds that a message lists.
const MAX_LISTED_COUNT: usize = 12;

/// A lower mass is hydrogen's, even after repartitioning.
const MAX_HYDROGEN_DALTONS: f64 = 3.99;
/// Hydrogen's mass after repartitioning by a factor of four, which excludes helium's 4.003 Da.
const QUADRUPLED_HYDROGEN_DALTONS: Range<f64> = 4.02..4.05;

const PRESENT_FLAG: u8 = 1;
const LIGHT_FLAG: u8 = 2;
const UNSTATED_DOF_FLAG: u8 = 4;
const CONSTRAINED_FLAG: u8 = 8;
const UNKNOWN_DOF_FLAG: u8 = 16;

/// What a frame states about the atoms of one kind.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct KindSummary {
    pub kind: AtomKind,
    /// Whether the input has their masses.
    pub has_input_masses: bool,
    flags: u8,
}

impl KindSummary {
    /// Whether one of the input's masses is zero or hydrogen's.
    pub fn has_light_atom(&self) -> bool {
        self.flags & LIGHT_FLAG != 0
    }

    /// Whether the input does not state the constraints of one of the atoms.
    pub fn has_unstated_dof(&self) -> bool {
        self.flags & UNSTATED_DOF_FLAG != 0
    }

    /// Whether the input states that one of the atoms is constrained or held.
    pub fn has_constrained_atom(&self) -> bool {
        self.flags & CONSTRAINED_FLAG != 0
    }

    /// Whether one of the atoms has constraints that cannot be counted.
    pub fn has_unknown_dof(&self) -> bool {
        self.flags & UNKNOWN_DOF_FLAG != 0
    }
}

/// Whether every atom on every rank has a kind. Collective.
pub(crate) fn has_kinds(context: &ExecutionContext, particles: &Particles) -> bool {
    !context
        .communicator
        .any(particles.kinds.len() < particles.len())
}

/// Whether the `local_kinds` of all ranks include two different ones. Collective.
pub(super) fn has_several_kinds<'a>(
    context: &ExecutionContext,
    mut local_kinds: impl Iterator<Item = &'a AtomKind>,
) -> Result<bool> {
    let first = local_kinds.next();
    let second = local_kinds.find(|&kind| Some(kind) != first);
    let examples = first.into_iter().chain(second).cloned();
    let kinds = context.communicator.all_gather(examples)?;
    Ok(kinds.iter().any(|kind| *kind != kinds[0]))
}

/// Summarizes each entry of `particles.kind_table`; `None` if no atom has that kind.
///
/// `stated_dof` is `particles.dof`, or empty to ignore that. `dalton` is one dalton in the input's
/// unit of mass.
pub(super) fn summarize_kinds(
    particles: &Particles,
    stated_dof: &[f32],
    dalton: Option<f64>,
    dimension: u8,
) -> Vec<Option<KindSummary>> {
    let kind_count = particles.kind_table.len().max(1);
    let accumulate_flags = |mut kind_flags: Vec<u8>, atoms: Range<usize>| {
        for atom in atoms {
            let mut flags = PRESENT_FLAG;
            if let Some(&mass) = particles.masses.get(atom)
                && is_light_mass(mass.into(), dalton)
            {
                flags |= LIGHT_FLAG;
            }
            flags |= match stated_dof.get(atom).copied() {
                None | Some(UNSTATED_DOF) => UNSTATED_DOF_FLAG,
                Some(dof) if dof == f32::from(dimension) => 0,
                Some(dof) if dof.is_nan() => CONSTRAINED_FLAG | UNKNOWN_DOF_FLAG,
                Some(_) => CONSTRAINED_FLAG,
            };
            // An unconditional store would make each atom wait for the previous one.
            let entry = &mut kind_flags[particles.kind_index(atom)];
            if *entry & flags != flags {
                *entry |= flags;
            }
        }
        kind_flags
    };
    let kind_flags = (0..particles.len())
        .into_par_iter()
        .step_by(ATOMS_PER_TASK)
        .map(|start| start..particles.len().min(start + ATOMS_PER_TASK))
        .fold(|| vec![0; kind_count], accumulate_flags)
        .reduce(
            || vec![0; kind_count],
            |left, right| left.iter().zip(right).map(|(a, b)| a | b).collect(),
        );
    let create_summary = |(index, flags): (usize, u8)| {
        if flags & PRESENT_FLAG == 0 {
            return None;
        }
        Some(KindSummary {
            kind: particles.kind_table.get(index).cloned().unwrap_or_default(),
            has_input_masses: !particles.masses.is_empty(),
            flags,
        })
    };
    kind_flags
        .into_iter()
        .enumerate()
        .map(create_summary)
        .collect()
}

/// Whether `mass` is zero or hydrogen's. `dalton` is one dalton in its unit.
pub(super) fn is_light_mass(mass: f64, dalton: Option<f64>) -> bool {
    let is_hydrogen = |dalton: f64| {
        let Range { start, end } = QUADRUPLED_HYDROGEN_DALTONS;
        mass < MAX_HYDROGEN_DALTONS * dalton || (start * dalton..end * dalton).contains(&mass)
    };
    mass == 0.0 || dalton.is_some_and(is_hydrogen)
}

/// Joins the first [`MAX_LISTED_COUNT`] distinct items with commas.
pub(super) fn format_list(items: impl Iterator<Item = String>) -> String {
    let mut listed = Vec::new();
    for item in items {
        if listed.contains(&item) {
            continue;
        }
        if listed.len() == MAX_LISTED_COUNT {
            listed.push("…".into());
            break;
        }
        listed.push(item);
    }
    listed.join(", ")
}
