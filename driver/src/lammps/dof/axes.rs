//! Sets of Cartesian axes.

/// A set of Cartesian axes, as the bits 1, 2 and 4.
pub type Axes = u8;

/// Returns the axes for which `is_member` is true.
pub fn collect_axes(is_member: impl Fn(usize) -> bool) -> Axes {
    (0..3).map(|axis| Axes::from(is_member(axis)) << axis).sum()
}

pub fn contains_axis(axes: Axes, axis: usize) -> bool {
    axes & (1 << axis) != 0
}
