//! The atoms of a frame, as the caller stores them.

use core::ops::Range;

use crate::error::Error;
use crate::number::Number;
use crate::vector::Point;

/// A quantity that is either shared by all atoms or given for each.
#[derive(Clone, Copy, Debug)]
pub enum PerAtom<'a, S> {
    /// One value for all atoms.
    Same(S),
    /// A value for each atom.
    Each(&'a [S]),
}

impl<S: Copy> PerAtom<'_, S> {
    /// Returns the value of the atom at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> S {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[index],
        }
    }

    /// Returns the individual values from the index `start` on, or none if the value is shared.
    #[inline(always)]
    pub(crate) fn individual_values_from(&self, start: usize) -> &[S] {
        match self {
            Self::Same(_) => &[],
            Self::Each(values) => &values[start..],
        }
    }

    /// Returns the stored values: one if it is shared, and otherwise one for each atom.
    #[inline(always)]
    pub(crate) fn as_slice(&self) -> &[S] {
        match self {
            Self::Same(value) => core::slice::from_ref(value),
            Self::Each(values) => values,
        }
    }

    fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Same(_) => self,
            Self::Each(values) => Self::Each(&values[range]),
        }
    }

    fn matches_length(&self, atom_count: usize) -> bool {
        match self {
            Self::Same(_) => true,
            Self::Each(values) => values.len() == atom_count,
        }
    }
}

/// One atom.
#[derive(Clone, Copy, Debug)]
pub struct Atom<S> {
    /// The position.
    pub position: Point<S>,
    /// The velocity.
    pub velocity: Point<S>,
    /// The mass.
    pub mass: S,
    /// The number of degrees of freedom; see [`Atoms::freedoms`].
    pub dof: S,
}

/// A block of atoms.
#[derive(Clone, Copy, Debug)]
pub struct Atoms<'a, S> {
    /// The positions, which may lie outside the periodic cell.
    pub positions: &'a [Point<S>],
    /// The velocities, if they are known.
    pub velocities: Option<&'a [Point<S>]>,
    /// The masses.
    pub masses: PerAtom<'a, S>,
    /// The degrees of freedom. In `f32`, −1 marks a held or driven atom, which enters no
    /// temperature.
    pub freedoms: PerAtom<'a, S>,
}

impl<'a, S: Number> Atoms<'a, S> {
    /// Creates atoms of mass 1 with three degrees of freedom and no velocities.
    pub fn new(positions: &'a [Point<S>]) -> Self {
        Self {
            positions,
            velocities: None,
            masses: PerAtom::Same(S::ONE),
            freedoms: PerAtom::Same(S::from_integer(3)),
        }
    }

    /// Creates atoms of mass 0, for a pass whose mass sums are unused. The unit of those sums
    /// suits the frame's masses, so a mass of 1 could overflow them.
    pub fn massless(positions: &'a [Point<S>]) -> Self {
        Self {
            masses: PerAtom::Same(S::ZERO),
            ..Self::new(positions)
        }
    }

    /// Returns the same atoms with `velocities`.
    pub fn with_velocities(self, velocities: &'a [Point<S>]) -> Self {
        Self {
            velocities: Some(velocities),
            ..self
        }
    }

    /// Returns the number of atoms.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Returns whether there are no atoms.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// Returns the atoms in `range`.
    ///
    /// # Panics
    ///
    /// If an array ends before `range` does.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self {
            positions: &self.positions[range.clone()],
            velocities: self.velocities.map(|velocities| &velocities[range.clone()]),
            masses: self.masses.slice(range.clone()),
            freedoms: self.freedoms.slice(range),
        }
    }

    /// Returns the atom at `index`. Its velocity is zero if the velocities are unknown.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Atom<S> {
        Atom {
            position: self.positions[index],
            velocity: self
                .velocities
                .map_or([S::ZERO; 3], |velocities| velocities[index]),
            mass: self.masses.get(index),
            dof: self.freedoms.get(index),
        }
    }

    pub(crate) fn check_lengths(&self) -> Result<(), Error> {
        let atom_count = self.len();
        let lengths_match = self
            .velocities
            .is_none_or(|velocities| velocities.len() == atom_count)
            && self.masses.matches_length(atom_count)
            && self.freedoms.matches_length(atom_count);
        if lengths_match {
            Ok(())
        } else {
            Err(Error::UnequalArrays)
        }
    }
}

/// A frame that is read block by block, so that it need not fit in memory.
pub trait Blocks<S> {
    /// Calls `visit` with each block, and stops at its first error.
    ///
    /// Each call must pass the same atoms in the same order.
    fn visit(&mut self, visit: &mut dyn FnMut(Atoms<S>) -> Result<(), Error>) -> Result<(), Error>;
}

impl<S: Number> Blocks<S> for Atoms<'_, S> {
    fn visit(&mut self, visit: &mut dyn FnMut(Atoms<S>) -> Result<(), Error>) -> Result<(), Error> {
        visit(*self)
    }
}
