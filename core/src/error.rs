//! The crate's error type.

use core::fmt;

/// The reason why a frame could not be tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// A value is NaN, or lies outside the range of its [`Scalar`](crate::Scalar).
    OutOfRange {
        /// The index of the atom in the frame.
        atom: u64,
        /// The quantity whose value is invalid.
        quantity: Quantity,
    },
    /// The frame has more than [`Scalar::MAX_ATOM_COUNT`](crate::Scalar::MAX_ATOM_COUNT) atoms.
    TooManyAtoms,
    /// The arrays of one block differ in length.
    UnequalArrays,
    /// The periodic cell is invalid. The text completes the sentence "the periodic cell …".
    Cell(&'static str),
    /// A setting is invalid. The text names the setting and its range.
    Setting(&'static str),
    /// The capacity of the [`Memory`](crate::Memory) is exceeded.
    Full,
}

/// A per-atom quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The position.
    Position,
    /// The velocity.
    Velocity,
    /// The mass.
    Mass,
    /// The number of degrees of freedom.
    DegreesOfFreedom,
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Position => "position",
            Self::Velocity => "velocity",
            Self::Mass => "mass",
            Self::DegreesOfFreedom => "number of degrees of freedom",
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { atom, quantity } => {
                write!(f, "the {quantity} of atom {atom} is NaN or out of range")
            }
            Self::TooManyAtoms => {
                f.write_str("the frame has more than 2^36 atoms (2^20 in fixed point)")
            }
            Self::UnequalArrays => {
                f.write_str("positions, velocities, masses and freedoms differ in length")
            }
            Self::Cell(reason) => write!(f, "the periodic cell {reason}"),
            Self::Setting(reason) => f.write_str(reason),
            Self::Full => f.write_str("the capacity of the map's memory is exceeded"),
        }
    }
}

impl core::error::Error for Error {}
