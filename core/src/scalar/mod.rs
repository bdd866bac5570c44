//! The two scalar types, and the kernels that differ between them.

mod fixed;
pub(crate) mod float;
mod sort_key;
mod traits;
mod wide_fixed;

pub use self::fixed::Fixed;
pub(crate) use self::sort_key::SortKeyRange;
pub(crate) use self::traits::{Kernels, ReferenceSites, SlotAccumulator};
pub use self::traits::{Scalar, narrow, widen};
pub use self::wide_fixed::WideFixed;
