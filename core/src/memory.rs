//! Storage, which the caller chooses and owns.

use core::ops::DerefMut;

use crate::error::Error;

/// A list that may have a fixed capacity.
pub trait List<T: Copy>: DerefMut<Target = [T]> + Default {
    /// The maximum number of items.
    const CAPACITY: usize;

    /// Truncates the list to `len`, or extends it with copies of `value`. On failure the list is
    /// unchanged.
    fn resize(&mut self, len: usize, value: T) -> Result<(), Error>;

    /// Appends `items`. On failure the list is unchanged.
    fn append(&mut self, items: &[T]) -> Result<(), Error>;

    /// Removes all items.
    fn clear(&mut self);

    /// Replaces the contents with `len` copies of `value`.
    fn refill(&mut self, len: usize, value: T) -> Result<(), Error> {
        self.clear();
        self.resize(len, value)
    }
}

impl<T: Copy, const N: usize> List<T> for heapless::Vec<T, N> {
    const CAPACITY: usize = N;

    fn resize(&mut self, len: usize, value: T) -> Result<(), Error> {
        heapless::Vec::resize(self, len, value).map_err(|_| Error::Full)
    }

    fn append(&mut self, items: &[T]) -> Result<(), Error> {
        self.extend_from_slice(items).map_err(|_| Error::Full)
    }

    fn clear(&mut self) {
        heapless::Vec::clear(self);
    }
}

/// The list types that a map is stored in.
pub trait Memory {
    /// Whether to prefer small code and little scratch space to speed on large maps.
    const OPTIMIZE_FOR_SIZE: bool = false;

    /// A list with one item for each neuron.
    type PerNeuron<T: Copy>: List<T>;
    /// A list with one item for each site: a neuron, or a periodic image of one near the cell.
    type PerSite<T: Copy>: List<T>;
    /// Like [`Self::PerSite`], or of zero capacity if space is never periodic.
    type PerImage<T: Copy>: List<T>;
    /// A list that may be truncated: the neurons to revive at once, or the weights of a frame's
    /// batches.
    type BoundedList<T: Copy>: List<T>;
    /// A list with one item for each drawn atom. Training draws no more atoms than fit.
    type Sample<T: Copy>: List<T>;
    /// The sample that is kept for settling. If it does not fit, settling maps the entire frame.
    type SettleSample<T: Copy>: List<T>;
    /// The lists of the cell table, which is exact at any capacity but slower at a small one.
    ///
    /// The minimum capacity is the site count plus two; with [`Self::OPTIMIZE_FOR_SIZE`], it is one
    /// item for every 32 sites.
    type Table<T: Copy>: List<T>;
}

/// Memory inside the map itself, for a stack or a `static`.
///
/// A rectangular periodic cell needs up to eight `SITES` for each neuron. Held atoms and
/// [excluded](crate::RestingAtoms::Exclude) resting atoms each need that many `SITES` again, or
/// tracking returns [`Error::Full`]. Full precision beside an atom that is over 10⁷ times as fast
/// or as far as the others takes at least twice the `SITES`; without them, the sums are coarser.
pub struct Inline<
    const NEURONS: usize,
    const SITES: usize = NEURONS,
    const SAMPLE: usize = 1024,
    const TABLE: usize = 256,
>;

impl<const NEURONS: usize, const SITES: usize, const SAMPLE: usize, const TABLE: usize> Memory
    for Inline<NEURONS, SITES, SAMPLE, TABLE>
{
    type PerNeuron<T: Copy> = heapless::Vec<T, NEURONS>;
    type PerSite<T: Copy> = heapless::Vec<T, SITES>;
    type PerImage<T: Copy> = heapless::Vec<T, SITES>;
    type BoundedList<T: Copy> = heapless::Vec<T, NEURONS>;
    type Sample<T: Copy> = heapless::Vec<T, SAMPLE>;
    type SettleSample<T: Copy> = heapless::Vec<T, SAMPLE>;
    type Table<T: Copy> = heapless::Vec<T, TABLE>;
}

/// The capacity of a [`Small`] memory's bounded lists: the weights of 2,048 atoms in 128 bytes.
const SMALL_LIST_CAPACITY: usize = 32;

/// Memory for a microcontroller, and for maps of up to a few hundred neurons. Use
/// [`small!`](crate::small) to name the type.
///
/// Held and resting atoms need `SITES` as in [`Inline`]. The sums beside an extreme atom are always
/// the coarser ones.
pub struct Small<
    const NEURONS: usize,
    const SAMPLE: usize,
    const SITES: usize,
    const IMAGES: usize,
    const GROUPS: usize,
>;

impl<
    const NEURONS: usize,
    const SAMPLE: usize,
    const SITES: usize,
    const IMAGES: usize,
    const GROUPS: usize,
> Memory for Small<NEURONS, SAMPLE, SITES, IMAGES, GROUPS>
{
    const OPTIMIZE_FOR_SIZE: bool = true;

    type PerNeuron<T: Copy> = heapless::Vec<T, NEURONS>;
    type PerSite<T: Copy> = heapless::Vec<T, SITES>;
    type PerImage<T: Copy> = heapless::Vec<T, IMAGES>;
    type BoundedList<T: Copy> = heapless::Vec<T, SMALL_LIST_CAPACITY>;
    type Sample<T: Copy> = heapless::Vec<T, SAMPLE>;
    type SettleSample<T: Copy> = heapless::Vec<T, 0>;
    type Table<T: Copy> = heapless::Vec<T, GROUPS>;
}

/// Names the [`Small`] memory for a number of `neurons` and a training `sample`, which needs at
/// least one atom for each neuron.
///
/// Periodic cells also need `sites`, the number of neurons and their images. Without `sites`, the
/// code for periodic cells is not linked.
///
/// ```
/// type Open = kohort_core::small!(neurons: 64, sample: 256);
/// type Periodic = kohort_core::small!(neurons: 8, sample: 256, sites: 64);
/// ```
#[macro_export]
macro_rules! small {
    (neurons: $neurons:expr, sample: $sample:expr) => {
        $crate::Small<{ $neurons }, { $sample }, { $neurons }, 0, { usize::div_ceil($neurons, 32) }>
    };
    (neurons: $neurons:expr, sample: $sample:expr, sites: $sites:expr) => {
        $crate::Small<{ $neurons }, { $sample }, { $sites }, { $sites }, { usize::div_ceil($sites, 32) }>
    };
}

/// Returns whether `M` can store periodic images. If not, the code for them is never linked.
pub(crate) const fn supports_images<M: Memory>() -> bool {
    M::PerImage::<u8>::CAPACITY > 0
}
