//! Reading a paused simulation through the C interface.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null;

use kohort_model::frame::InputCell;
use kohort_model::{Context, Result, bail, ensure};

use super::atoms::{AtomArrays, Integers, Masses};
use super::library::{Handle, Library};
use super::methods::Methods;

// From `library.h`.
const PER_ATOM: c_int = 1;
const VECTOR: c_int = 1;
const ARRAY: c_int = 2;
const COLUMN_COUNT: c_int = 5;
const ERROR_ON_ONE_RANK: c_int = 2;

/// An error that a build with exceptions has caught.
pub struct CaughtError {
    pub message: String,
    pub is_on_one_rank: bool,
}

/// The kind of object that provides a per-atom value.
#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    Compute,
    Fix,
    Variable,
}

/// Access to LAMMPS while it is paused.
///
/// Whatever lets LAMMPS run code that may move its arrays takes `&mut self`, and every view of an
/// array borrows `self`.
pub struct Simulation {
    pub(super) library: &'static Library,
    pub(super) methods: &'static Methods,
    pub(super) handle: Handle,
}

impl Simulation {
    /// # Safety
    ///
    /// `handle` must be an instance of `library` that stays open, and has no other `Simulation`.
    pub(super) unsafe fn new(
        library: &'static Library,
        methods: &'static Methods,
        handle: Handle,
    ) -> Self {
        Self {
            library,
            methods,
            handle,
        }
    }

    /// Returns and clears the last error. Builds without exceptions end the process on an error
    /// instead.
    pub(super) fn take_error(&mut self) -> Option<CaughtError> {
        let mut buffer = [0_u8; 4096];
        // SAFETY: the handle is open, and the buffer is longer than the length that is passed.
        let kind = unsafe {
            if (self.library.has_error)(self.handle) == 0 {
                return None;
            }
            (self.library.get_last_error_message)(
                self.handle,
                buffer.as_mut_ptr().cast(),
                buffer.len() as c_int - 1,
            )
        };
        let message = CStr::from_bytes_until_nul(&buffer)
            .unwrap_or_default()
            .to_string_lossy()
            .trim()
            .into();
        Some(CaughtError {
            message,
            is_on_one_rank: kind == ERROR_ON_ONE_RANK,
        })
    }

    /// Ends the run or minimization in progress after its current step, and skips later ones.
    /// Collective.
    pub(super) fn force_timeout(&mut self) {
        // SAFETY: the handle is open.
        unsafe { (self.library.force_timeout)(self.handle) }
    }

    /// Whether there is a `compute`, `fix` or `variable` with this ID.
    pub(super) fn has_id(&self, category: &CStr, id: &CStr) -> bool {
        // SAFETY: the handle is open.
        unsafe { (self.library.has_id)(self.handle, category.as_ptr(), id.as_ptr()) == 1 }
    }

    /// Returns an integer setting, or −1 for an unknown `name`.
    pub(super) fn get_setting(&self, name: &CStr) -> i32 {
        // SAFETY: the handle is open.
        unsafe { (self.library.extract_setting)(self.handle, name.as_ptr()) }
    }

    fn find_global(&self, name: &CStr) -> *const c_void {
        // SAFETY: the handle is open.
        unsafe { (self.library.extract_global)(self.handle, name.as_ptr()) }
    }

    /// Returns the current step.
    pub(super) fn get_step(&self) -> i64 {
        // SAFETY: this always exists, and `Lammps::open` checked its size.
        unsafe { *self.find_global(c"ntimestep").cast() }
    }

    /// Returns the value of the thermo keyword `time`.
    pub(super) fn get_time(&self) -> f64 {
        // SAFETY: these always exist, and have these types.
        unsafe {
            let step_count = self.get_step() - *self.find_global(c"atimestep").cast::<i64>();
            *self.find_global(c"atime").cast::<f64>()
                + step_count as f64 * *self.find_global(c"dt").cast::<f64>()
        }
    }

    /// Returns the unit style.
    pub(super) fn get_unit_style(&self) -> String {
        // SAFETY: this always exists, and is a C string.
        unsafe { CStr::from_ptr(self.find_global(c"units").cast()) }
            .to_string_lossy()
            .into()
    }

    /// Returns 2 or 3.
    pub(super) fn get_dimension(&self) -> u8 {
        self.get_setting(c"dimension") as u8
    }

    /// Returns the box.
    pub(super) fn get_cell(&self) -> InputCell {
        // SAFETY: these always exist, and are three numbers each.
        let [low, high] =
            [c"boxlo", c"boxhi"].map(|name| unsafe { *self.find_global(name).cast::<[f64; 3]>() });
        // SAFETY: these always exist, and are one number each.
        let tilts =
            [c"xy", c"xz", c"yz"].map(|name| unsafe { *self.find_global(name).cast::<f64>() });
        let [xy, xz, yz] = if self.get_setting(c"triclinic") == 1 {
            tilts
        } else {
            [0.0; 3]
        };
        // SAFETY: this always exists, and is three integers.
        let periodicity = unsafe { *self.find_global(c"periodicity").cast::<[c_int; 3]>() };
        InputCell {
            edges: [
                [high[0] - low[0], 0.0, 0.0],
                [xy, high[1] - low[1], 0.0],
                [xz, yz, high[2] - low[2]],
            ],
            origin: Some(low),
            periodic: periodicity.map(|flag| flag != 0),
        }
    }

    /// Returns the first `length` elements of a per-atom vector, or none if the atom style lacks
    /// it.
    ///
    /// # Safety
    ///
    /// The vector must have that many elements of type `T`.
    unsafe fn get_vector<T>(&self, name: &CStr, length: usize) -> &[T] {
        // SAFETY: the handle is open, and the caller vouches for the rest.
        unsafe {
            view_elements(
                (self.library.extract_atom)(self.handle, name.as_ptr()).cast(),
                length,
            )
        }
    }

    /// Returns the first `length` rows of a per-atom array.
    ///
    /// # Safety
    ///
    /// The array must have that many rows of three numbers.
    unsafe fn get_rows(&self, name: &CStr, length: usize) -> &[[f64; 3]] {
        // SAFETY: the handle is open, and the caller vouches for the rest.
        unsafe {
            view_rows(
                (self.library.extract_atom)(self.handle, name.as_ptr()).cast(),
                length,
            )
        }
    }

    /// Returns the first `length` elements of a vector whose integer type is the setting
    /// `type_name`.
    ///
    /// # Safety
    ///
    /// The vector must have that many elements of that type.
    unsafe fn get_integers(&self, name: &CStr, type_name: &CStr, length: usize) -> Integers<'_> {
        // SAFETY: the setting is the size of an element, and the caller vouches for the rest.
        unsafe {
            match self.get_setting(type_name) {
                8 => Integers::Wide(self.get_vector(name, length)),
                _ => Integers::Narrow(self.get_vector(name, length)),
            }
        }
    }

    /// Returns this rank's atoms, without copying them.
    pub(super) fn get_atoms(&self) -> AtomArrays<'_> {
        let local_count = self.get_setting(c"nlocal") as usize;
        let total_count = local_count + self.get_setting(c"nghost") as usize;
        // SAFETY: these are the types in `atom.h`. Each per-atom array has room for the local and
        // the ghost atoms.
        unsafe {
            AtomArrays {
                local_count,
                cell: self.get_cell(),
                positions: self.get_rows(c"x", total_count),
                types: self.get_vector(c"type", total_count),
                masks: self.get_vector(c"mask", total_count),
                ids: self.get_integers(c"id", c"tagint", total_count),
                masses: match self.get_setting(c"rmass_flag") {
                    1 => Masses::PerAtom(self.get_vector(c"rmass", total_count)),
                    _ => Masses::PerType(
                        self.get_vector(c"mass", self.get_setting(c"ntypes") as usize + 1),
                    ),
                },
                velocities: self.get_rows(c"v", local_count),
                forces: self.get_rows(c"f", local_count),
                images: self.get_integers(c"image", c"imageint", local_count),
                molecules: self.get_integers(c"molecule", c"tagint", local_count),
                charges: self.get_vector(c"q", local_count),
                radii: self.get_vector(c"radius", local_count),
                shape_indices: [c"ellipsoid", c"line", c"tri"]
                    .map(|name| self.get_vector(name, local_count)),
            }
        }
    }

    /// Evaluates a per-atom value for the local atoms. `column` counts from 1, and is `None` for a
    /// vector. Collective.
    pub(super) fn evaluate_column(
        &mut self,
        provider: Provider,
        id: &str,
        column: Option<usize>,
    ) -> Result<Vec<f32>> {
        let id = CString::new(id)?;
        let local_count = self.get_setting(c"nlocal") as usize;
        if provider == Provider::Variable {
            ensure!(
                column.is_none() && self.is_atom_variable(&id),
                "it is not an atom-style variable"
            );
            return self.evaluate_variable(&id, local_count);
        }

        let library = self.library;
        let handle = self.handle;
        // SAFETY: the handle is open. The first call invokes a compute, and later ones in the step
        // only return pointers.
        let extract = |kind| unsafe {
            match provider {
                Provider::Compute => (library.extract_compute)(handle, id.as_ptr(), PER_ATOM, kind),
                _ => (library.extract_fix)(handle, id.as_ptr(), PER_ATOM, kind, 0, 0),
            }
        };
        // SAFETY: the result is null, or points to an integer.
        let column_count =
            unsafe { extract(COLUMN_COUNT).cast::<c_int>().as_ref() }.map(|&count| count as usize);
        self.check_evaluation()?;
        let (values, offset, stride) =
            match (column, column_count.context("it has no per-atom values")?) {
                // SAFETY: the vector is null, or has an element for each local atom.
                (None, 0) => (
                    unsafe { view_elements(extract(VECTOR).cast::<f64>(), local_count) },
                    0,
                    1,
                ),
                (Some(column), count) if (1..=count).contains(&column) => {
                    // SAFETY: the array is null, or has a row of `count` numbers for each local
                    // atom.
                    (
                        unsafe { view_rows(extract(ARRAY).cast(), local_count * count) },
                        column - 1,
                        count,
                    )
                }
                (Some(_), 0) => bail!("it is a vector, which takes no column index"),
                (_, count) => bail!("it needs a column index in 1..={count}"),
            };
        ensure!(
            values.len() == local_count * stride,
            "it has no per-atom values yet"
        );
        Ok(values
            .iter()
            .skip(offset)
            .step_by(stride)
            .map(|&value| value as f32)
            .collect())
    }

    fn evaluate_variable(&mut self, name: &CStr, local_count: usize) -> Result<Vec<f32>> {
        self.invalidate_computes();
        // SAFETY: for an atom-style variable, the result is null or an allocation with a number for
        // each local atom.
        let values = unsafe {
            let pointer = (self.library.extract_variable)(self.handle, name.as_ptr(), null());
            let values = view_elements(pointer.cast::<f64>(), local_count)
                .iter()
                .map(|&value| value as f32)
                .collect();
            (self.library.free)(pointer);
            values
        };
        self.check_evaluation()?;
        Ok(values)
    }

    fn check_evaluation(&mut self) -> Result<()> {
        self.take_error()
            .map_or(Ok(()), |error| bail!("LAMMPS failed: {}", error.message))
    }
}

/// Views `length` elements, or none if `first` is null.
///
/// # Safety
///
/// Unless `first` is null, that many elements must stay valid for `'a`.
unsafe fn view_elements<'a, T>(first: *const T, length: usize) -> &'a [T] {
    if first.is_null() {
        &[]
    } else {
        // SAFETY: the caller vouches for the elements.
        unsafe { std::slice::from_raw_parts(first, length) }
    }
}

/// Views `length` elements of a two-dimensional array, which LAMMPS allocates as one block.
///
/// # Safety
///
/// Unless `rows` is null, that many elements must stay valid for `'a`.
unsafe fn view_rows<'a, T>(rows: *const *const T, length: usize) -> &'a [T] {
    if rows.is_null() || length == 0 {
        &[]
    } else {
        // SAFETY: an array with any elements has a first row, and the caller vouches for the rest.
        unsafe { view_elements(*rows, length) }
    }
}
