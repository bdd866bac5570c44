//! The part of a topology that one rank holds.

use std::ops::Range;

use bytemuck::Pod;
use kohort_model::Result;
use kohort_model::communicator::Communicator;

use super::data::Topology;
use super::format::TopologyRequest;
use super::registry::read_topology;

/// Limits the memory that each rank needs for a message.
const ATOMS_PER_MESSAGE: usize = 1 << 16;
/// A rank's range is extended on each side by its length divided by this.
const MARGIN_DIVISOR: u64 = 4;

/// A topology with all of its kinds, and a range of its atoms.
pub(super) struct TopologyPartition {
    pub topology: Topology,
    /// The atoms that this rank holds.
    pub local_range: Range<u64>,
    /// The number of atoms in the file; 0 if they were omitted.
    pub atom_count: u64,
}

impl TopologyPartition {
    /// Reads a file on the root rank, and sends each rank the atoms that `select_range` returns for
    /// the atom count. Collective.
    pub fn read(
        request: &TopologyRequest,
        communicator: &Communicator,
        select_range: impl FnOnce(u64) -> Range<u64>,
    ) -> Result<Self> {
        let outcome = if communicator.is_root() {
            read_topology(request)
        } else {
            Ok(Topology::default())
        };
        let root_topology = communicator.propagate_error(outcome)?;
        let atom_count = root_topology.atom_kinds.len() as u64;
        let shared = (
            root_topology.kinds,
            root_topology.kind_masses,
            root_topology.kind_dof,
            atom_count,
        );
        let (kinds, kind_masses, kind_dof, atom_count) = communicator.run_on_root(|| Ok(shared))?;
        let local_range = select_range(atom_count);
        let topology = Topology {
            kinds,
            kind_masses,
            kind_dof,
            atom_kinds: scatter_values(root_topology.atom_kinds, &local_range, communicator),
            atom_masses: scatter_values(root_topology.atom_masses, &local_range, communicator),
            atom_ids: scatter_values(root_topology.atom_ids, &local_range, communicator),
        };
        Ok(Self {
            topology,
            local_range,
            atom_count,
        })
    }

    /// Whether this rank holds all of `atoms`.
    pub fn contains(&self, atoms: &Range<u64>) -> bool {
        atoms.is_empty()
            || self.local_range.start <= atoms.start && atoms.end <= self.local_range.end
    }
}

/// Adds a margin to `local_range`, since the partition of a text file varies between frames.
pub(super) fn add_margin(local_range: Range<u64>, atom_count: u64) -> Range<u64> {
    let margin = (local_range.end - local_range.start) / MARGIN_DIVISOR + 1;
    let start = local_range.start.saturating_sub(margin);
    let end = local_range.end + margin;
    start.min(atom_count)..end.min(atom_count)
}

/// Returns the `local_range` of `root_values`, which is empty on all other ranks. Collective.
fn scatter_values<T: Pod>(
    root_values: Vec<T>,
    local_range: &Range<u64>,
    communicator: &Communicator,
) -> Vec<T> {
    if communicator.rank_count() == 1 {
        return root_values;
    }
    let value_count = communicator
        .exclusive_scan(root_values.len() as u64)
        .total_count as usize;
    let local_start = value_count.min(local_range.start as usize);
    let local_end = value_count.min(local_range.end as usize);
    let mut local_values = Vec::with_capacity(local_end - local_start);
    for start in (0..value_count).step_by(ATOMS_PER_MESSAGE) {
        let end = value_count.min(start + ATOMS_PER_MESSAGE);
        let mut message = match root_values.get(start..end) {
            Some(values) => values.to_vec(),
            None => vec![T::zeroed(); end - start],
        };
        communicator.merge_disjoint(bytemuck::cast_slice_mut(&mut message));
        let to_offset = |index: usize| index.clamp(start, end) - start;
        local_values.extend_from_slice(&message[to_offset(local_start)..to_offset(local_end)]);
    }
    local_values
}
