//! The degrees of freedom that the rigid bodies and distance constraints of a GSD frame leave.

use std::ops::Range;

use kohort_model::frame::{BODY_PART_DOF, Particles};
use kohort_model::{DistanceConstraint, Result, compute_constrained_dof, ensure};

use super::container::GsdChunk;
use crate::numbers::{NumericValue, StoredArray};
use crate::source::binary::file::BinaryFile;

/// The arrays of a frame that constrain its atoms.
pub(super) struct ConstraintArrays<'a> {
    pub file: &'a BinaryFile,
    pub atom_count: u64,
    pub dimension: u8,
    pub masses: Option<StoredArray>,
    pub bodies: Option<StoredArray>,
    /// `constraints/group` and `constraints/value`.
    pub pairs: Option<GsdChunk>,
    pub lengths: Option<GsdChunk>,
}

impl ConstraintArrays<'_> {
    /// Sets the degrees of freedom of the atoms in `local_range`, which `particles` holds.
    pub fn assign_dof(&self, local_range: Range<usize>, particles: &mut Particles) -> Result<()> {
        if let Some(pairs) = &self.pairs {
            let constraints = self.read_constraints(pairs)?;
            let all_atoms = 0..self.atom_count as usize;
            let masses = match &self.masses {
                Some(array) => self.read_values(array.clone(), &all_atoms)?,
                None => vec![1.0; all_atoms.len()],
            };
            let dof = compute_constrained_dof(&masses, &constraints, self.dimension);
            particles.dof = dof[local_range.clone()].into();
        }
        match &self.bodies {
            Some(array) => self.apply_bodies(array, local_range, particles),
            None => Ok(()),
        }
    }

    /// A body's central particle has its total mass and its velocity. HOOMD-blue ignores those of
    /// its other particles.
    fn apply_bodies(
        &self,
        array: &StoredArray,
        local_range: Range<usize>,
        particles: &mut Particles,
    ) -> Result<()> {
        // Negative values mean a free particle or a floppy body; others are the index of the
        // central particle.
        let local_bodies: Vec<i32> = self.read_values(array.clone(), &local_range)?;
        if local_bodies.iter().all(|&body| body < 0) {
            return Ok(());
        }
        // A writer that omits particles, or numbers bodies differently, names no central particles.
        let bodies: Vec<i32> = self.read_values(array.clone(), &(0..self.atom_count as usize))?;
        let has_centers = bodies
            .iter()
            .all(|&body| body < 0 || bodies.get(body as usize) == Some(&body));

        particles
            .dof
            .resize(local_range.len(), self.dimension.into());
        for (local_index, (atom, body)) in local_range.zip(local_bodies).enumerate() {
            if body >= 0 && !has_centers {
                particles.dof[local_index] = f32::NAN;
            } else if body >= 0 && body as usize != atom {
                particles.dof[local_index] = BODY_PART_DOF;
            }
        }
        Ok(())
    }

    fn read_constraints(&self, pairs: &GsdChunk) -> Result<Vec<DistanceConstraint>> {
        let width = pairs.array.layout.width;
        ensure!(
            width == 2,
            "constraints/group has {width} columns, expected 2"
        );
        let rows = 0..pairs.row_count as usize;
        let read_column =
            |column| self.read_values::<u32>(pairs.array.select_column(column), &rows);
        let lengths: Vec<f64> = match &self.lengths {
            Some(lengths) if lengths.row_count == pairs.row_count => {
                self.read_values(lengths.array.clone(), &rows)?
            }
            // Without lengths the total is still exact.
            _ => vec![0.0; rows.len()],
        };
        let mut constraints = Vec::with_capacity(rows.len());
        let atom_pairs = read_column(0)?.into_iter().zip(read_column(1)?);
        for ((first, second), length) in atom_pairs.zip(lengths) {
            ensure!(
                u64::from(first.max(second)) < self.atom_count,
                "constraints/group joins the atoms {first} and {second}, but there are only {}",
                self.atom_count
            );
            constraints.push(DistanceConstraint {
                atoms: [first, second],
                length,
            });
        }
        Ok(constraints)
    }

    fn read_values<T: NumericValue>(
        &self,
        array: StoredArray,
        rows: &Range<usize>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.file.read_scalars(array, rows, &mut values)?;
        Ok(values)
    }
}
