//! One frame, as a source provides it.

use std::collections::BTreeMap;
use std::fmt;

use bytemuck::Zeroable;
use kohort_core::Scalar;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::precomputed_statistics::PrecomputedStatistics;
use crate::units::Units;

/// A buffer grows by an extra 1/this, so that a slowly rising atom count seldom reallocates it.
const GROWTH_MARGIN_DIVISOR: usize = 64;

/// The metadata of a source that is known before any frame is read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceDescription {
    /// The name of the format, for messages.
    pub format: String,
    /// The units that the source states.
    pub units: Units,
    /// The dimension, 2 or 3, if the source states it.
    pub dimension: Option<u8>,
    /// The per-atom columns that a property can use.
    pub columns: Vec<String>,
    /// The number of frames, if that is known without reading them.
    pub frame_count: Option<u64>,
    /// The atom count that sizes the default map, if the first frame may have far fewer.
    pub max_atom_count: Option<u64>,
    /// Whether [`Particles::dof`] marks every held atom. If not, zero velocity implies held.
    pub marks_held_atoms: bool,
    /// Whether `input.group` can apply to this file.
    pub has_groups: bool,
    /// Whether frames can have [`Particles::virial`].
    pub has_virial: bool,
}

/// The metadata of a frame, which is the same on all ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FrameHeader {
    /// The simulation's step, if the input has it.
    pub step: Option<i64>,
    /// The simulation's time, if the input has it.
    pub time: Option<f64>,
    /// The number of atoms on all ranks; an upper bound where the format pads.
    pub atom_count: u64,
    /// The cell, if there is one.
    pub cell: Option<InputCell>,
    /// What [`Particles::velocities`] holds.
    pub motion: MotionData,
}

/// The kind of motion data that a frame has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MotionData {
    /// None.
    #[default]
    Unknown,
    /// Velocities, with the factor that converts them to the input's unit.
    Velocities(f64),
    /// Momenta, with the factor that converts momentum over mass to the input's unit of velocity.
    Momenta(f64),
}

/// A cell as the input states it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputCell {
    /// One edge in each row; zero for an axis that has none.
    pub edges: [[f64; 3]; 3],
    /// The corner that the edges start from, if the input states it.
    pub origin: Option<[f64; 3]>,
    /// Which edges are periodic.
    pub periodic: [bool; 3],
}

/// Creates the edges of a rectangular cell.
pub fn create_rectangular_edges(lengths: [f64; 3]) -> [[f64; 3]; 3] {
    std::array::from_fn(|row| {
        std::array::from_fn(|column| if row == column { lengths[row] } else { 0.0 })
    })
}

/// The identity of an atom: whichever labels the input has.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AtomKind {
    /// Its type, such as `2` or `A`.
    pub type_name: Option<String>,
    /// Its atom name, such as `OW`.
    pub name: Option<String>,
    /// Its element's symbol, only where the input really states that.
    pub element: Option<String>,
}

impl AtomKind {
    /// Creates a kind that has only a type.
    pub fn from_type(type_name: impl ToString) -> Self {
        Self {
            type_name: Some(type_name.to_string()),
            ..Self::default()
        }
    }

    /// Iterates over its atom name, its type and its element.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        [&self.name, &self.type_name, &self.element]
            .into_iter()
            .flatten()
            .map(String::as_str)
    }

    /// Whether `label` names this kind. Only elements ignore case: `CA` and `Ca` are different
    /// names.
    pub fn has_label(&self, label: &str) -> bool {
        self.labels().any(|own| own == label)
            || self
                .element
                .as_ref()
                .is_some_and(|own| own.eq_ignore_ascii_case(label))
    }

    /// Finds its entry in `table`: by atom name, else type, else element, else the key `all`.
    pub fn find_entry(&self, table: &BTreeMap<String, f64>) -> Option<f64> {
        let exact = self.labels().find_map(|label| table.get(label));
        exact
            .or_else(|| {
                table
                    .iter()
                    .find(|(label, _)| self.has_label(label))
                    .map(|entry| entry.1)
            })
            .or(table.get("all"))
            .copied()
    }
}

impl fmt::Display for AtomKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.labels().next().unwrap_or("all"))
    }
}

/// Positions in the precision that the input has them, so that wrapping them loses nothing.
#[derive(Clone, Debug)]
pub enum PositionBuffer {
    /// Single precision, which is mapped in place.
    Single(Vec<[f32; 3]>),
    /// Double precision, which is narrowed before it is mapped.
    Double(Vec<[f64; 3]>),
}

impl Default for PositionBuffer {
    fn default() -> Self {
        Self::Single(Vec::new())
    }
}

impl PositionBuffer {
    /// The number of positions.
    pub fn len(&self) -> usize {
        match self {
            Self::Single(vectors) => vectors.len(),
            Self::Double(vectors) => vectors.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the position at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> [f64; 3] {
        match self {
            Self::Single(vectors) => vectors[index].map(f64::from),
            Self::Double(vectors) => vectors[index],
        }
    }

    /// Resizes to `len` single-precision positions with unspecified values.
    pub fn resize_single(&mut self, len: usize) -> Result<&mut [[f32; 3]]> {
        match self {
            Self::Single(vectors) => resize_buffer(vectors, len),
            Self::Double(_) => {
                *self = Self::Single(Vec::new());
                self.resize_single(len)
            }
        }
    }

    /// Resizes to `len` double-precision positions with unspecified values.
    pub fn resize_double(&mut self, len: usize) -> Result<&mut [[f64; 3]]> {
        resize_buffer(self.make_double(), len)
    }

    /// Returns the double-precision buffer. Single-precision positions are discarded.
    pub fn make_double(&mut self) -> &mut Vec<[f64; 3]> {
        match self {
            Self::Double(vectors) => vectors,
            Self::Single(_) => {
                *self = Self::Double(Vec::new());
                self.make_double()
            }
        }
    }
}

/// Resizes a buffer that is reused from frame to frame. Its values are then unspecified.
pub fn resize_buffer<T: Clone + Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if len > buffer.capacity() {
        // Freed first, so that the old and the new buffer are never held together.
        *buffer = Vec::new();
        let larger = crate::heap::allocate_zeroed(len + len / GROWTH_MARGIN_DIVISOR);
        *buffer = larger.ok_or(Error::OutOfMemory { atom_count: len })?;
    }
    buffer.resize(len, T::zeroed());
    Ok(buffer)
}

/// Rejects an atom count above the limit of a frame.
pub fn check_atom_count(atoms: u64) -> Result<u64> {
    crate::ensure!(
        atoms <= f32::MAX_ATOM_COUNT,
        "it claims {atoms} atoms; the limit is {}",
        f32::MAX_ATOM_COUNT
    );
    Ok(atoms)
}

/// The entry of [`Particles::dof`] for an atom that is held or driven, and so enters no
/// temperature.
pub const HELD_DOF: f32 = -1.0;
/// The entry for an atom about whose constraints the input is silent.
pub const UNSTATED_DOF: f32 = -2.0;
/// The entry for a part of a rigid body whose mass and motion belong to a central particle.
pub const BODY_PART_DOF: f32 = -3.0;

/// One rank's atoms of a frame. An array that the input does not have is empty.
#[derive(Clone, Debug, Default)]
pub struct Particles {
    /// The positions.
    pub positions: PositionBuffer,
    /// Velocities or momenta; see [`FrameHeader::motion`].
    pub velocities: Vec<[f32; 3]>,
    /// For each atom, an index into `kind_table`.
    pub kinds: Vec<u32>,
    /// The kinds of atom. It may differ between ranks, and hold kinds that no atom has.
    pub kind_table: Vec<AtomKind>,
    /// The masses that the input states.
    pub masses: Vec<f32>,
    /// Each atom's degrees of freedom, if the input states its constraints: [`HELD_DOF`] for a held
    /// or driven atom, and NaN for one whose constraints cannot be counted.
    pub dof: Vec<f32>,
    /// The requested columns, in the order of the request.
    pub columns: Vec<Vec<f32>>,
    /// The atoms' identifiers.
    pub ids: Vec<i64>,
    /// The components xx, yy, zz, xy, xz and yz of a live source's per-atom stress × volume,
    /// without the kinetic term. They have the sign and the unit of LAMMPS's `compute stress/atom`.
    pub virial: [Vec<f32>; 6],
    /// A source may stamp the kinds, masses and `dof` that it read, and skip reading them while the
    /// stamp is here.
    pub stamp: Option<u64>,
    /// Lets a source with random access compute statistics while it reads each chunk.
    pub precomputed_statistics: Option<PrecomputedStatistics>,
}

impl Particles {
    /// The number of atoms.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// An atom's index into the table of kinds; 0 if the input has no kinds.
    #[inline]
    pub fn kind_index(&self, atom: usize) -> usize {
        self.kinds.get(atom).map_or(0, |&kind| kind as usize)
    }

    /// Removes all atoms and kinds, but keeps the buffers, with `column_count` for columns.
    pub fn clear(&mut self, column_count: usize) {
        self.retain(&[]);
        self.kind_table.clear();
        self.columns.resize(column_count, Vec::new());
    }

    /// Keeps the atoms whose entry in `keep` is true.
    pub fn retain(&mut self, keep: &[bool]) {
        fn compact<T: Copy>(values: &mut Vec<T>, keep: &[bool]) {
            let mut kept_count = 0;
            for (atom, &keep) in keep.iter().enumerate().take(values.len()) {
                values[kept_count] = values[atom];
                kept_count += usize::from(keep);
            }
            values.truncate(kept_count);
        }
        match &mut self.positions {
            PositionBuffer::Single(vectors) => compact(vectors, keep),
            PositionBuffer::Double(vectors) => compact(vectors, keep),
        }
        compact(&mut self.velocities, keep);
        compact(&mut self.kinds, keep);
        compact(&mut self.masses, keep);
        compact(&mut self.dof, keep);
        compact(&mut self.ids, keep);
        for column in self.columns.iter_mut().chain(&mut self.virial) {
            compact(column, keep);
        }
        self.stamp = None;
        self.precomputed_statistics = None;
    }
}
