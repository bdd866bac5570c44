//! Scanning the atoms of a pass for outliers.

use fearless_simd::{Simd, dispatch};

use super::atoms::FieldAtoms;
use super::outlier_criteria::CriteriaView;
use super::terms::{LineSums, TermLayout};
use crate::atoms::Atom;
use crate::batch::{BATCH_SIZE, VectorBatch, pad_to_batch, prefetch_batch, set_bit_indices};
use crate::error::Error;
use crate::mapping::{MappingParameters, SiteMoments};
use crate::scalar::float::add_to_tiers;
use crate::scalar::{narrow, widen};
use crate::search::CellTableView;
use crate::vector::{Point, dot, sub};

/// An atom that is stored individually, and is part of no neuron's temperature.
#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    /// The index of the atom in the scanned block.
    pub index: usize,
    /// The atom, with its position wrapped into the cell.
    pub atom: Atom<f32>,
    /// The index of the neuron that won it.
    pub neuron_index: u32,
    /// m|v − u|², where u is the flow of the neuron's other atoms.
    pub energy: f64,
    /// Whether the caller asked to keep it. Otherwise its energy makes it an outlier.
    pub is_kept: bool,
    site: u32,
}

/// A search for the outliers among the atoms of the latest mapping pass.
pub struct OutlierScan<'a> {
    parameters: MappingParameters<'a, f32>,
    layout: &'a TermLayout,
    criteria: CriteriaView<'a>,
    /// No outlier has an m|v − `filter_flow`|² of at most `filter_threshold`, at any site.
    filter_flow: Point<f32>,
    filter_threshold: f64,
}

impl<'a> OutlierScan<'a> {
    /// Creates a scan with `criteria` for atoms of up to `max_mass`.
    pub(super) fn new(
        parameters: MappingParameters<'a, f32>,
        layout: &'a TermLayout,
        criteria: CriteriaView<'a>,
        max_mass: f64,
    ) -> Self {
        let filter_flow = narrow(criteria.compute_central_flow());
        Self {
            parameters,
            layout,
            criteria,
            filter_flow,
            filter_threshold: criteria.compute_min_threshold(widen(filter_flow), max_mass),
        }
    }

    /// Returns whether an atom of up to `max_mass` with an m|v|² of up to `max_energy` could be an
    /// outlier.
    pub(super) fn may_find_outliers(&self, max_mass: f64, max_energy: f64) -> bool {
        max_energy > self.criteria.compute_min_threshold([0.0; 3], max_mass)
    }

    /// Returns the parameters of the mapping pass.
    pub fn parameters(&self) -> &MappingParameters<'a, f32> {
        &self.parameters
    }

    /// Calls `on_outlier` for each outlier of `atoms`, in order. `table` is that of the mapping
    /// pass, and the ascending `kept_indices` are outliers in any case.
    pub fn find_outliers(
        &self,
        table: &CellTableView<f32>,
        atoms: &FieldAtoms,
        kept_indices: &[usize],
        on_outlier: &mut dyn FnMut(Outlier) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut candidates = heapless::Vec::<usize, BATCH_SIZE>::new();
        let mut remaining_kept = kept_indices;
        for start in (0..atoms.atoms.len()).step_by(BATCH_SIZE) {
            let mut mask = dispatch!(table.level(), simd => self.filter_batch(simd, atoms, start));
            while let [index, rest @ ..] = remaining_kept
                && *index < start + BATCH_SIZE
            {
                mask |= 1 << (index - start);
                remaining_kept = rest;
            }
            for offset in set_bit_indices(mask) {
                if candidates.is_full() {
                    self.test_candidates(table, atoms, &candidates, kept_indices, on_outlier)?;
                    candidates.clear();
                }
                candidates.push(start + offset).or(Err(Error::Full))?;
            }
        }
        self.test_candidates(table, atoms, &candidates, kept_indices, on_outlier)
    }

    /// Adds `outlier` to `moments` and `lines`, which have the layout of the pass's own sums.
    pub fn add_outlier(
        &self,
        outlier: &Outlier,
        moments: &mut [SiteMoments<f32>],
        lines: &mut [LineSums],
    ) {
        let scales = self.parameters.scales;
        let mut atom = outlier.atom;
        atom.position = sub(atom.position, self.parameters.sites[outlier.site as usize]);
        let tier_count = scales.tier_count();
        let start = scales.find_slot(outlier.site, &atom) as usize * tier_count;
        add_to_tiers(&mut moments[start..][..tier_count], atom, scales);
        let line_count = self.layout.line_count();
        let slot_lines = &mut lines[start * line_count..][..tier_count * line_count];
        // Steering properties are summarized over all atoms, so nothing is subtracted from them.
        self.layout.add_atom(slot_lines, &atom, |_| 0.0);
    }

    /// Returns the mask of the atoms of the batch at `start` that pass the filter.
    #[inline(always)]
    fn filter_batch<V: Simd>(&self, simd: V, atoms: &FieldAtoms, start: usize) -> u64 {
        let Some(velocities) = atoms.atoms.velocities else {
            return 0;
        };
        prefetch_batch(simd, velocities, start + 4 * BATCH_SIZE);
        let mut batch = VectorBatch::ZERO;
        batch.load(&velocities[start..]);
        let mut mass_buffer = [atoms.atoms.masses.get(start); BATCH_SIZE];
        let masses = atoms.atoms.masses.individual_values_from(start);
        let masses = pad_to_batch(masses, &mut mass_buffer);
        let mut mask = 0;
        for (index, &mass) in masses.iter().enumerate() {
            let velocity = sub(batch.get(index), self.filter_flow);
            let energy = f64::from(mass) * f64::from(dot(velocity, velocity));
            mask |= u64::from(energy > self.filter_threshold) << index;
        }
        mask & !u64::MAX.unbounded_shl((velocities.len() - start).min(BATCH_SIZE) as u32)
    }

    /// Finds the winners of the atoms at `indices`, and applies their criteria.
    fn test_candidates(
        &self,
        table: &CellTableView<f32>,
        atoms: &FieldAtoms,
        indices: &[usize],
        kept_indices: &[usize],
        on_outlier: &mut dyn FnMut(Outlier) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut positions = [Point::default(); BATCH_SIZE];
        let mut winners = [0; BATCH_SIZE];
        for (position, &index) in positions.iter_mut().zip(indices) {
            *position = atoms.atoms.positions[index];
            if self.parameters.needs_wrapping {
                *position = self.parameters.cell.wrap_narrow(*position);
            }
        }
        table.find_winners(&positions[..indices.len()], &mut winners[..indices.len()]);
        for ((&index, position), site) in indices.iter().zip(positions).zip(winners) {
            let atom = Atom {
                position,
                ..atoms.atoms.get(index)
            };
            let get_neuron = || self.parameters.neuron_index(site);
            let is_mobile = self.parameters.scales.find_slot(0, &atom) == 0;
            let is_energetic = is_mobile && self.criteria.is_outlier(&atom, site, get_neuron);
            let is_kept = kept_indices.binary_search(&index).is_ok();
            if is_energetic || is_kept {
                on_outlier(Outlier {
                    index,
                    atom,
                    neuron_index: get_neuron() as u32,
                    energy: self.criteria.compute_energy(&atom, site),
                    is_kept,
                    site,
                })?;
            }
        }
        Ok(())
    }
}
