//! Typed indices of mesh and graph elements, and lists that are indexed by them.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut};

use super::memory::{SyncList, ThreadSafeMemory, collect_list, create_list};
use crate::{Error, List};

/// A 32-bit index with a sentinel value, which takes half the space of an `Option`.
pub(super) trait Id: Copy + Ord + Send + Sync {
    /// The sentinel that refers to no element.
    const NONE: Self;

    fn from_u32(index: u32) -> Self;

    fn to_u32(self) -> u32;

    #[inline(always)]
    fn from_index(index: usize) -> Self {
        Self::from_u32(index as u32)
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.to_u32() as usize
    }

    #[inline(always)]
    fn is_none(self) -> bool {
        self.to_u32() == u32::MAX
    }

    #[inline(always)]
    fn is_some(self) -> bool {
        !self.is_none()
    }
}

/// Indices into plain slices, such as those of samples and cells.
impl Id for u32 {
    const NONE: Self = u32::MAX;

    #[inline(always)]
    fn from_u32(index: u32) -> Self {
        index
    }

    #[inline(always)]
    fn to_u32(self) -> u32 {
        self
    }
}

macro_rules! define_id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(transparent)]
        pub(super) struct $name(u32);

        impl Id for $name {
            const NONE: Self = Self(u32::MAX);

            #[inline(always)]
            fn from_u32(index: u32) -> Self {
                Self(index)
            }

            #[inline(always)]
            fn to_u32(self) -> u32 {
                self.0
            }
        }
    };
}

define_id! {
    /// The index of a mesh vertex.
    VertexId
}

define_id! {
    /// The index of a half-edge. Face `f` has the half-edges `3f`, `3f + 1` and `3f + 2`.
    HalfEdgeId
}

define_id! {
    /// The index of a mesh face.
    FaceId
}

define_id! {
    /// The index of a connected component of a mesh.
    ComponentId
}

define_id! {
    /// The index of a node in the graph of Growing Neural Gas.
    NodeId
}

impl HalfEdgeId {
    /// Returns the face on the left of this half-edge.
    #[inline(always)]
    pub(super) fn face(self) -> FaceId {
        FaceId(self.0 / 3)
    }

    /// Returns the corner of the face, in `0..3`, at which this half-edge starts.
    #[inline(always)]
    pub(super) fn corner(self) -> usize {
        self.index() % 3
    }

    /// Returns the following half-edge of the same face.
    #[inline(always)]
    pub(super) fn next(self) -> Self {
        Self(if self.0 % 3 == 2 {
            self.0 - 2
        } else {
            self.0 + 1
        })
    }

    /// Returns the preceding half-edge of the same face.
    #[inline(always)]
    pub(super) fn previous(self) -> Self {
        Self(if self.0.is_multiple_of(3) {
            self.0 + 2
        } else {
            self.0 - 1
        })
    }
}

impl FaceId {
    /// Returns the half-edge that starts at `corner`, which is in `0..3`.
    #[inline(always)]
    pub(super) fn half_edge(self, corner: usize) -> HalfEdgeId {
        HalfEdgeId(3 * self.0 + corner as u32)
    }
}

/// Returns the IDs with indices in `0..count`.
#[inline(always)]
pub(super) fn id_range<I: Id>(count: usize) -> impl Iterator<Item = I> {
    (0..count as u32).map(I::from_u32)
}

/// A list with one value per element, which can be indexed only by IDs of type `I`.
pub(super) struct IdMap<M: ThreadSafeMemory, I, T: Copy + Sync> {
    values: SyncList<M, T>,
    id_type: PhantomData<I>,
}

pub(super) type VertexMap<M, T> = IdMap<M, VertexId, T>;
pub(super) type HalfEdgeMap<M, T> = IdMap<M, HalfEdgeId, T>;
pub(super) type FaceMap<M, T> = IdMap<M, FaceId, T>;
pub(super) type ComponentMap<M, T> = IdMap<M, ComponentId, T>;
pub(super) type NodeMap<M, T> = IdMap<M, NodeId, T>;

impl<M: ThreadSafeMemory, I: Id, T: Copy + Sync> IdMap<M, I, T> {
    /// Creates a map of `len` copies of `value`.
    pub(super) fn from_value(len: usize, value: T) -> Result<Self, Error> {
        Ok(Self {
            values: create_list(len, value)?,
            id_type: PhantomData,
        })
    }

    /// Creates a map from values in the order of their IDs.
    pub(super) fn from_values(values: impl IntoIterator<Item = T>) -> Result<Self, Error> {
        Ok(Self {
            values: collect_list(values)?,
            id_type: PhantomData,
        })
    }

    #[inline(always)]
    pub(super) fn ids(&self) -> impl Iterator<Item = I> + use<M, I, T> {
        id_range(self.len())
    }

    /// Returns the value for `id`, or `None` if `id` is out of bounds or the sentinel.
    #[inline(always)]
    pub(super) fn get(&self, id: I) -> Option<&T> {
        self.values.get(id.index())
    }

    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub(super) fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Appends `value` and returns its ID.
    #[inline]
    pub(super) fn push(&mut self, value: T) -> Result<I, Error> {
        let id = I::from_index(self.len());
        self.values.append(&[value])?;
        Ok(id)
    }

    #[inline]
    pub(super) fn append(&mut self, values: &[T]) -> Result<(), Error> {
        self.values.append(values)
    }

    /// Truncates the map to `len` values, or extends it with copies of `value`.
    pub(super) fn resize(&mut self, len: usize, value: T) -> Result<(), Error> {
        self.values.resize(len, value)
    }

    /// Replaces the contents with `len` copies of `value`.
    pub(super) fn refill(&mut self, len: usize, value: T) -> Result<(), Error> {
        self.values.refill(len, value)
    }
}

impl<M: ThreadSafeMemory, I, T: Copy + Sync> Default for IdMap<M, I, T> {
    fn default() -> Self {
        Self {
            values: Default::default(),
            id_type: PhantomData,
        }
    }
}

impl<M: ThreadSafeMemory, I, T: Copy + Sync> Deref for IdMap<M, I, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<M: ThreadSafeMemory, I, T: Copy + Sync> DerefMut for IdMap<M, I, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<M: ThreadSafeMemory, I: Id, T: Copy + Sync> Index<I> for IdMap<M, I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

impl<M: ThreadSafeMemory, I: Id, T: Copy + Sync> IndexMut<I> for IdMap<M, I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.values[id.index()]
    }
}
