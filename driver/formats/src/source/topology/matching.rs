//! Assigning a topology's kinds, masses and degrees of freedom to the atoms of a frame.

use std::ops::Range;

use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{Particles, resize_buffer};
use kohort_model::{Result, bail};
use rayon::prelude::*;

use super::data::{KindDof, Topology};
use super::partition::TopologyPartition;

/// Columns are `f32`, which represents integers exactly below this limit.
const ID_LIMIT: f32 = (1 << 24) as f32;

/// Replaces each kind of `particles` by the topology's kind with that number or label.
pub(super) fn match_by_type(topology: &Topology, particles: &mut Particles) -> Result<()> {
    let input_kinds = std::mem::replace(&mut particles.kind_table, topology.kinds.clone());
    let mut kind_indices = Vec::new();
    for input_kind in &input_kinds {
        let type_name = input_kind.type_name.as_deref();
        let index = type_name.and_then(|name| find_type_index(topology, name));
        if let Some(index) = index {
            particles.kind_table[index]
                .element
                .clone_from(&input_kind.element);
        }
        kind_indices.push(index);
    }
    let kinds = particles
        .kinds
        .par_iter_mut()
        .with_min_len(MIN_ATOMS_PER_TASK);
    let unknown_kind = kinds.find_map_first(|kind| {
        let Some(index) = kind_indices[*kind as usize] else {
            return Some(*kind);
        };
        *kind = index as u32;
        None
    });
    match unknown_kind {
        Some(kind) => bail!("it has no atom type {}", input_kinds[kind as usize]),
        None => Ok(()),
    }
}

/// Matches `particles` by their `ids`. `first_id` is the id of the topology's first atom, if it has
/// no ids of its own.
pub(super) fn match_by_id(
    topology: &Topology,
    ids: &[f32],
    first_id: usize,
    particles: &mut Particles,
) -> Result<()> {
    let atom_count = particles.len();
    let atom_indices = resize_buffer(&mut particles.kinds, atom_count)?;
    let atoms = atom_indices
        .par_iter_mut()
        .zip(ids)
        .with_min_len(MIN_ATOMS_PER_TASK);
    let unknown_id = atoms.find_map_first(|(atom_index, &id)| {
        let Some(index) = find_atom_index(topology, id, first_id) else {
            return Some(id);
        };
        *atom_index = index as u32;
        None
    });
    match unknown_id {
        Some(id) if id >= ID_LIMIT => {
            bail!("ids from {ID_LIMIT} on cannot be matched; write types to the trajectory")
        }
        Some(id) => bail!("it has no atom with the id {id}"),
        None => {}
    }
    // Ids can change while the source's kinds do not.
    particles.stamp = None;
    resolve_atom_indices(topology, particles)
}

/// Matches `particles` by their order. `local_range` has their indices in the frame.
pub(super) fn match_by_order(
    partition: &TopologyPartition,
    local_range: Range<u64>,
    particles: &mut Particles,
) -> Result<()> {
    let atom_count = particles.len();
    let atom_indices = resize_buffer(&mut particles.kinds, atom_count)?;
    for (atom_index, atom) in atom_indices.iter_mut().zip(local_range) {
        *atom_index = (atom - partition.local_range.start) as u32;
    }
    resolve_atom_indices(&partition.topology, particles)
}

/// Sets the masses and degrees of freedom that follow from the matched kinds, unless `particles`
/// already has them.
pub(super) fn assign_kind_values(topology: &Topology, particles: &mut Particles) -> Result<()> {
    if particles.masses.is_empty()
        && !topology.kind_masses.is_empty()
        && topology.atom_masses.is_empty()
    {
        gather_masses(&topology.kind_masses, particles)?;
    }
    if particles.dof.is_empty() && !topology.kind_dof.is_empty() {
        assign_dof(&topology.kind_dof, particles);
    }
    Ok(())
}

/// Finds the kind whose number, from 1, or whose label is `type_name`.
fn find_type_index(topology: &Topology, type_name: &str) -> Option<usize> {
    match type_name.parse::<usize>() {
        Ok(number @ 1..) => (number <= topology.kinds.len()).then_some(number - 1),
        _ => topology
            .kinds
            .iter()
            .position(|kind| kind.name.as_deref() == Some(type_name)),
    }
}

#[inline]
fn find_atom_index(topology: &Topology, id: f32, first_id: usize) -> Option<usize> {
    if !(0.0..ID_LIMIT).contains(&id) {
        return None;
    }
    if topology.atom_ids.is_empty() {
        let index = (id as usize).checked_sub(first_id)?;
        (index < topology.atom_kinds.len()).then_some(index)
    } else {
        topology.atom_ids.binary_search(&(id as u64)).ok()
    }
}

/// Converts `particles.kinds` in place from indices of the topology's atoms to indices of its
/// kinds, and assigns any per-atom masses.
fn resolve_atom_indices(topology: &Topology, particles: &mut Particles) -> Result<()> {
    if particles.masses.is_empty() && !topology.atom_masses.is_empty() {
        gather_masses(&topology.atom_masses, particles)?;
    }
    particles
        .kinds
        .par_iter_mut()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .for_each(|index| *index = topology.atom_kinds[*index as usize]);
    particles.kind_table.clone_from(&topology.kinds);
    Ok(())
}

/// Sets each atom's mass to the entry of `mass_table` at its index in `particles.kinds`.
fn gather_masses(mass_table: &[f32], particles: &mut Particles) -> Result<()> {
    let atom_count = particles.len();
    resize_buffer(&mut particles.masses, atom_count)?
        .par_iter_mut()
        .zip(&particles.kinds)
        .with_min_len(MIN_ATOMS_PER_TASK)
        .for_each(|(mass, &index)| *mass = mass_table[index as usize]);
    Ok(())
}

fn assign_dof(kind_dof: &[KindDof], particles: &mut Particles) {
    let velocities = &particles.velocities;
    particles
        .kinds
        .par_iter()
        .enumerate()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .map(|(atom, &kind)| kind_dof[kind as usize].resolve(velocities.get(atom)))
        .collect_into_vec(&mut particles.dof);
    if kind_dof.iter().any(|kind| kind.in_freeze_group) {
        // The values depend on this frame's velocities.
        particles.stamp = None;
    }
}
