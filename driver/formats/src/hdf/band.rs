//! Splitting a read into bands: runs of atoms that do not cross a chunk boundary.

use std::ops::Range;

/// The frame, the first atom and the components of a read. The atom count is that of its output.
#[derive(Clone)]
pub(super) struct ReadRequest {
    pub frame: usize,
    pub first_atom: usize,
    pub components: Range<usize>,
}

impl ReadRequest {
    /// Splits the request and its `output` at each multiple of `atoms_per_band`.
    pub fn split_into_bands<'a, T>(
        &self,
        atoms_per_band: usize,
        mut output: &'a mut [T],
    ) -> Vec<(Self, &'a mut [T])> {
        let mut bands = Vec::new();
        let mut first_atom = self.first_atom;
        while !output.is_empty() {
            let atom_count = output
                .len()
                .min(atoms_per_band - first_atom % atoms_per_band);
            let (band_output, remaining_output) = output.split_at_mut(atom_count);
            let request = Self {
                first_atom,
                ..self.clone()
            };
            bands.push((request, band_output));
            output = remaining_output;
            first_atom += atom_count;
        }
        bands
    }
}
