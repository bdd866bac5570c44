//! The extent of a record's neurons, and the links between them.

use kohort_core::{FallibleVec, Lattice, LinkNode, find_links};

use crate::error::Result;
use crate::field_schema::FieldId;
use crate::heap::{Heap, HugePages};
use crate::record::Record;

/// The minimum effective radius, as a fraction of the median spread or radius.
const MIN_RADIUS_FRACTION: f64 = 0.5;

impl Record {
    /// Returns each neuron's spread, with a lower bound for neurons that have too few atoms for a
    /// meaningful one.
    pub fn compute_effective_radii(&self) -> Vec<f64> {
        let median_spread = self.compute_median(FieldId::Spread);
        let median_radius = self.compute_median(FieldId::Radius);
        let min_radius = MIN_RADIUS_FRACTION * median_spread.max(median_radius);
        let spreads = self.field(FieldId::Spread.name()).unwrap_or_default();
        let mut radii: Vec<_> = spreads
            .iter()
            .map(|&spread| f64::from(spread).max(min_radius))
            .collect();
        radii.resize(self.count.len(), min_radius);
        radii
    }

    /// Finds the pairs of neurons that are neighbours in space: the intact links of `lattice`,
    /// which may cross a periodic face, and learned links where it has torn.
    pub fn find_links(&self, lattice: &Lattice) -> Result<Vec<[u32; 2]>> {
        let radii = self.compute_effective_radii();
        let values = self.field(FieldId::Covariance.name()).unwrap_or_default();
        let (covariances, _) = values.as_chunks::<6>();
        // A property can have the field's name.
        let has_covariance = covariances.len() == self.count.len();
        let create_node = |neuron: usize| LinkNode {
            position: self.position[neuron],
            site: self.site[neuron],
            atom_count: self.count[neuron],
            radius: radii[neuron],
            covariance: has_covariance.then(|| covariances[neuron].map(f64::from)),
        };
        let nodes: Vec<_> = (0..self.count.len()).map(create_node).collect();
        let cell = self.metadata.geometry.to_cell([0.0; 3])?;
        let mut links = FallibleVec::<_, HugePages>::default();
        find_links::<Heap>(lattice, &cell, &nodes, &mut links)?;
        Ok(links.to_vec())
    }

    /// Computes the lower median of the finite values of `field` over the neurons with atoms, or 0.
    fn compute_median(&self, field: FieldId) -> f64 {
        let entries = self.field(field.name()).unwrap_or_default().iter();
        let mut values: Vec<_> = entries
            .zip(&self.count)
            .filter(|&(value, &count)| count > 0 && value.is_finite())
            .map(|(&value, _)| f64::from(value))
            .collect();
        match values.len().checked_sub(1) {
            Some(last) => *values.select_nth_unstable_by(last / 2, f64::total_cmp).1,
            None => 0.0,
        }
    }
}
