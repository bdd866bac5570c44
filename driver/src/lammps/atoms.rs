//! A view of one rank's atoms, in the arrays of LAMMPS.

use kohort_core::point::{add, scale, sub};
use kohort_model::frame::InputCell;

/// Integers whose size is a build setting of LAMMPS.
#[derive(Clone, Copy)]
pub enum Integers<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Integers<'_> {
    /// Returns an element, or `None` if `index` is out of range.
    pub fn get(self, index: usize) -> Option<i64> {
        match self {
            Self::Narrow(values) => values.get(index).map(|&value| value.into()),
            Self::Wide(values) => values.get(index).copied(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Masses<'a> {
    PerAtom(&'a [f64]),
    /// Indexed by type, from 1.
    PerType(&'a [f64]),
}

/// The local atoms, followed in some arrays by the ghost atoms. An array that the atom style lacks
/// is empty.
pub struct AtomArrays<'a> {
    pub local_count: usize,
    pub cell: InputCell,

    // With ghost atoms.
    pub positions: &'a [[f64; 3]],
    pub types: &'a [i32],
    /// A bit for each group that the atom is in.
    pub masks: &'a [i32],
    pub ids: Integers<'a>,
    pub masses: Masses<'a>,

    // Without ghost atoms.
    pub velocities: &'a [[f64; 3]],
    pub forces: &'a [[f64; 3]],
    pub images: Integers<'a>,
    pub molecules: Integers<'a>,
    pub charges: &'a [f64],
    pub radii: &'a [f64],
    /// For ellipsoids, lines and triangles: the index of the atom's shape, or −1 for a point.
    pub shape_indices: [&'a [i32]; 3],
}

impl AtomArrays<'_> {
    #[inline]
    pub fn get_mass(&self, atom: usize) -> f64 {
        match self.masses {
            Masses::PerAtom(masses) => masses[atom],
            Masses::PerType(masses) => masses[self.types[atom] as usize],
        }
    }

    /// Unpacks the three image flags, which `lmptype.h` stores with an offset in 10 or 21 bits
    /// each.
    pub fn decode_image(&self, image: i64) -> [f64; 3] {
        let bit_count = match self.images {
            Integers::Narrow(_) => 10,
            Integers::Wide(_) => 21,
        };
        [0, 1, 2].map(|axis| {
            (((image >> (axis * bit_count)) & ((1 << bit_count) - 1)) - (1 << (bit_count - 1)))
                as f64
        })
    }

    /// Returns the position of `atom` in the periodic image with the packed flags `image`.
    pub fn unwrap_position(&self, atom: usize, image: i64) -> [f64; 3] {
        let shifts = self
            .cell
            .edges
            .into_iter()
            .zip(self.decode_image(image))
            .map(|(edge, count)| scale(edge, count));
        shifts.fold(self.positions[atom], add)
    }

    /// Returns the vector between the nearest images of two atoms that are much closer than the box
    /// is wide.
    pub fn compute_separation(&self, first: usize, second: usize) -> [f64; 3] {
        let mut separation = sub(self.positions[second], self.positions[first]);
        // The edges form a lower triangular matrix, so each axis is settled before those that it
        // shifts.
        for axis in (0..3).rev().filter(|&axis| self.cell.periodic[axis]) {
            let edge = self.cell.edges[axis];
            separation = sub(
                separation,
                scale(edge, (separation[axis] / edge[axis]).round()),
            );
        }
        separation
    }
}
