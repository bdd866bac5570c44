//! Sorting and selection, with the fastest code or with the smallest.

use core::cmp::Ordering;

use crate::memory::Memory;
use crate::scalar::Scalar;
use crate::vector::Point;

/// Each gap of Shell sort is about a quarter of the previous one.
const GAP_DIVISOR: usize = 4;

/// Sorts `items` by `compare`. The sort is not stable.
pub(crate) fn sort_by<M: Memory, T: Copy>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if M::OPTIMIZE_FOR_SIZE {
        shell_sort_by(items, compare);
    } else {
        items.sort_unstable_by(compare);
    }
}

/// Sorts in a twentieth of the flash that the standard library's sort takes.
fn shell_sort_by<T: Copy>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let mut gap = items.len();
    while gap > 1 {
        gap = gap / GAP_DIVISOR + 1;
        for mut index in gap..items.len() {
            while index >= gap && compare(&items[index], &items[index - gap]).is_lt() {
                // Unlike `slice::swap`, this proves that the items do not overlap, and so links no
                // `memmove`.
                let (head, tail) = items.split_at_mut(index);
                core::mem::swap(&mut head[index - gap], &mut tail[0]);
                index -= gap;
            }
        }
    }
}

/// Partitions `points` along `axis` around the index `nth`, and returns that point's coordinate.
pub(crate) fn select_nth<S: Scalar, M: Memory>(
    points: &mut [Point<S>],
    nth: usize,
    axis: usize,
) -> S {
    if M::OPTIMIZE_FOR_SIZE {
        shell_sort_by(points, |a, b| {
            a[axis].to_sort_key().cmp(&b[axis].to_sort_key())
        });
    } else {
        points.select_nth_unstable_by_key(nth, |point| point[axis].to_sort_key());
    }
    points[nth][axis]
}
