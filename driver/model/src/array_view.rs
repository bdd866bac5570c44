//! A borrowed, strided array of numbers in a caller's memory.

#![expect(unsafe_code, reason = "reads the arrays of a foreign caller")]

use std::marker::PhantomData;

use rayon::prelude::*;

use crate::error::Result;
use crate::execution::MIN_ATOMS_PER_TASK;
use crate::usage;

/// The type of the elements of an [`ArrayView`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    /// `f64`
    F64,
    /// `f32`
    F32,
    /// `i64`
    I64,
    /// `i32`
    I32,
}

impl ElementType {
    /// The size of one element in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 => 8,
            Self::F32 | Self::I32 => 4,
        }
    }
}

/// One number for each atom, borrowed from the caller.
///
/// `From` creates one from a slice of `f64`, `f32`, `i64` or `i32`.
#[derive(Clone, Copy, Debug)]
pub struct ArrayView<'a> {
    data: *const u8,
    length: usize,
    stride_bytes: isize,
    element_type: ElementType,
    lifetime: PhantomData<&'a [u8]>,
}

// SAFETY: like a shared slice, a view only reads numbers that nothing modifies during `'a`.
unsafe impl Send for ArrayView<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for ArrayView<'_> {}

macro_rules! impl_from_slice {
    ($($number:ty => $element_type:ident),*) => {$(
        impl<'a> From<&'a [$number]> for ArrayView<'a> {
            fn from(values: &'a [$number]) -> Self {
                Self {
                    data: values.as_ptr().cast(),
                    length: values.len(),
                    stride_bytes: size_of::<$number>() as isize,
                    element_type: ElementType::$element_type,
                    lifetime: PhantomData,
                }
            }
        }
    )*};
}

impl_from_slice!(f64 => F64, f32 => F32, i64 => I64, i32 => I32);

impl<'a> ArrayView<'a> {
    /// Creates a view of `length` elements, of which the first is at `data`. They need no
    /// alignment, and `stride_bytes` may be negative or 0.
    ///
    /// # Safety
    ///
    /// For each `index < length`, the element at `data + index * stride_bytes` is readable and is
    /// not modified during `'a`.
    pub unsafe fn from_raw_parts(
        data: *const u8,
        length: usize,
        stride_bytes: isize,
        element_type: ElementType,
    ) -> Self {
        Self {
            data,
            length,
            stride_bytes,
            element_type,
            lifetime: PhantomData,
        }
    }

    /// Creates the views of x, y and z for vectors of `N` components. Those from `N` on are `None`.
    pub fn from_vectors<T, const N: usize>(vectors: &'a [[T; N]]) -> [Option<Self>; 3]
    where
        &'a [T]: Into<Self>,
    {
        let components: Self = vectors.as_flattened().into();
        // `components` is a valid view, so these subsets of its elements are too.
        std::array::from_fn(|axis| {
            (axis < N).then(|| Self {
                data: components.get_address(axis),
                length: components.length / N,
                stride_bytes: components.stride_bytes.wrapping_mul(N as isize),
                ..components
            })
        })
    }

    pub(crate) fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// Checks that the array called `name` has `atom_count` elements that do not overlap.
    fn validate(&self, name: &str, atom_count: usize) -> Result<()> {
        if self.length != atom_count {
            return Err(usage!(
                "the {name} has {} values, but the frame has {atom_count} atoms",
                self.length
            ));
        }
        let size = self.element_type.size();
        if (1..size).contains(&self.stride_bytes.unsigned_abs()) {
            return Err(usage!(
                "the {name} has the stride {}, but a stride counts bytes and each number has \
                 {size}",
                self.stride_bytes
            ));
        }
        Ok(())
    }

    /// Whether the `next` component starts within this one's first element, as when `f32` is
    /// declared as `f64`, or at its second, as when `x[atom][axis]` is declared as packed.
    fn overlaps(&self, next: &Self) -> bool {
        let size = self.element_type.size();
        let offset = next.data.addr().wrapping_sub(self.data.addr());
        let is_packed = self.stride_bytes == size as isize;
        (1..size).contains(&offset) || (self.length > 1 && is_packed && offset == size)
    }

    #[inline]
    fn get_address(&self, index: usize) -> *const u8 {
        self.data
            .wrapping_offset((index as isize).wrapping_mul(self.stride_bytes))
    }

    /// # Safety
    ///
    /// `index` is less than the length.
    #[inline]
    unsafe fn read_unchecked(&self, index: usize) -> f64 {
        let address = self.get_address(index);
        // SAFETY: the constructors guarantee that each element below the length is readable.
        unsafe {
            match self.element_type {
                ElementType::F64 => address.cast::<f64>().read_unaligned(),
                ElementType::F32 => address.cast::<f32>().read_unaligned().into(),
                ElementType::I64 => address.cast::<i64>().read_unaligned() as f64,
                ElementType::I32 => address.cast::<i32>().read_unaligned().into(),
            }
        }
    }
}

/// Validates the `components` of the quantity `name`, and converts them into `rows`, whose further
/// components become zero. Without rows, any component may be absent.
pub(crate) fn copy_components<T: Copy + Default + Send, const N: usize>(
    name: &str,
    components: &[Option<ArrayView>],
    rows: &mut [[T; N]],
    convert: impl Fn(f64) -> T + Sync,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut arrays = Vec::with_capacity(components.len());
    for component in components {
        let array = component.ok_or_else(|| usage!("the {name} is null"))?;
        array.validate(name, rows.len())?;
        arrays.push(array);
    }
    if arrays.windows(2).any(|pair| pair[0].overlaps(&pair[1])) {
        return Err(usage!(
            "the components of the {name} overlap; check their element type and stride"
        ));
    }
    rows.par_iter_mut()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .enumerate()
        .for_each(|(atom, row)| {
            *row = std::array::from_fn(|axis| match arrays.get(axis) {
                // SAFETY: `validate` has checked that the array has an element for each row.
                Some(array) => convert(unsafe { array.read_unchecked(atom) }),
                None => T::default(),
            });
        });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_and_zero_strides_are_followed() {
        let values = [1_i64, 2, 3];
        let last = values.as_ptr().wrapping_add(2).cast();
        for (stride_bytes, expected) in [(-8, [[3.0], [2.0], [1.0]]), (0, [[3.0]; 3])] {
            // SAFETY: both strides stay within `values`.
            let view =
                unsafe { ArrayView::from_raw_parts(last, 3, stride_bytes, ElementType::I64) };
            let mut rows = [[0.0]; 3];
            copy_components("mass", &[Some(view)], &mut rows, |value| value).unwrap();
            assert_eq!(rows, expected);
        }
    }
}
