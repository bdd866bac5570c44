//! Value types that several keys share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected one value of the right type, or a list of them"
)]
pub enum OneOrMore<T> {
    /// `x`
    One(T),
    /// `[x, y]`
    More(Vec<T>),
}

impl<T> OneOrMore<T> {
    /// Returns the values as a slice.
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::More(values) => values,
        }
    }
}

/// A type number, an atom name or an element.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum KindLabel {
    /// `1`
    Number(i64),
    /// `"OW"`
    Name(String),
}

impl std::fmt::Display for KindLabel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

/// The value of `input.virial`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected six column names (xx, yy, zz, xy, xz, yz), or true beside LAMMPS"
)]
pub enum VirialSetting {
    /// Whether to use the virial that a simulation supplies.
    Simulation(bool),
    /// The names of the columns xx, yy, zz, xy, xz and yz.
    Columns(Vec<String>),
}

/// Degrees of freedom per atom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, or a table of numbers such as { OW = 2, HW = 2 }"
)]
pub enum DegreesOfFreedom {
    /// One value for every atom.
    All(f64),
    /// A value for each type, atom name or element.
    ByKind(BTreeMap<String, f64>),
}
