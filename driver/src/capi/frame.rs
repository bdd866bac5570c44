//! A frame as a C or Fortran program describes it, and its translation to a `FrameView`.

use std::ffi::{c_char, c_int, c_void};

use kohort_model::frame::{HELD_DOF, InputCell};
use kohort_model::{ArrayView, Context, ElementType, FrameView, Result, usage};

use super::strings::borrow_c_string;

/// An array of `double`.
pub const KOHORT_DOUBLE: c_int = 0;
/// An array of `float`.
pub const KOHORT_FLOAT: c_int = 1;
/// An array of `int32_t`.
pub const KOHORT_INT32: c_int = 2;
/// An array of `int64_t`.
pub const KOHORT_INT64: c_int = 3;

/// The degrees of freedom of an atom that is held or driven, and so enters no temperature.
pub const KOHORT_HELD_DOF: c_int = -1;
const _: () = assert!(KOHORT_HELD_DOF as f32 == HELD_DOF);

/// One number for each of this rank's atoms.
#[repr(C)]
pub struct KohortArray {
    /// The address of the first atom's number; null if there is no such array.
    pub data: *const c_void,
    /// The bytes from one atom's number to the next; 0 if they are packed.
    pub stride: i64,
    /// `KOHORT_DOUBLE`, `KOHORT_FLOAT`, `KOHORT_INT32` or `KOHORT_INT64`.
    pub kind: c_int,
}

/// The values of a `[[property]]`.
#[repr(C)]
pub struct KohortColumn {
    /// The property's `source`.
    pub name: *const c_char,
    /// The property's value for each atom.
    pub values: KohortArray,
}

/// One rank's part of a frame. Zero it, and set the members that you have. The first rank's step,
/// time and cell apply to all ranks.
#[repr(C)]
pub struct KohortFrame {
    /// The simulation's step.
    pub step: i64,
    /// The simulation's time; 0 in all frames if there is none.
    pub time: f64,
    /// The number of atoms on this rank, which may be 0.
    pub atoms: i64,
    /// x, y and z. A two-dimensional system has no z, or moves in a plane of constant z.
    pub position: [KohortArray; 3],
    /// The same components of the velocities, which are optional.
    pub velocity: [KohortArray; 3],
    /// Masses, unless `input.masses` gives them.
    pub mass: KohortArray,
    /// Types, from 0 to 65,535, for `input.masses`, `input.types` and properties.
    pub types: KohortArray,
    /// The values of the properties.
    pub columns: *const KohortColumn,
    /// The number of entries in `columns`.
    pub column_count: i64,
    /// The cell, one edge in each row; zero if there is none.
    pub edges: [[f64; 3]; 3],
    /// The corner that the edges start from.
    pub origin: [f64; 3],
    /// 1 for each edge that is periodic.
    pub periodic: [c_int; 3],
}

/// The optional arrays that `KohortFrame` does not have. Zero it, and set the members that you
/// have.
#[repr(C)]
pub struct KohortExtension {
    /// The degrees of freedom, as for `kohort_map_with_dof`.
    pub dof: KohortArray,
    /// The atoms' identifiers, which outliers keep.
    pub id: KohortArray,
    /// xx, yy, zz, xy, xz and yz of the per-atom virial, which gives `stress` and `pressure`. It is
    /// stress times volume without the kinetic term, with the sign and the unit of LAMMPS's
    /// `compute stress/atom NULL virial`: negative under compression. Two dimensions need only xx,
    /// yy and xy.
    pub virial: [KohortArray; 6],
}

/// The arrays that a call passes beside its frame.
#[derive(Clone, Copy)]
pub(super) enum ExtraArrays<'a> {
    Dof(Option<&'a KohortArray>),
    Extension(&'a KohortExtension),
}

impl KohortArray {
    /// Borrows the array called `name`. Without atoms, it may be null and have any `kind`.
    ///
    /// # Safety
    ///
    /// The array is null or has `atom_count` values.
    unsafe fn to_view(&self, name: &str, atom_count: usize) -> Result<ArrayView<'_>> {
        if self.data.is_null() && atom_count > 0 {
            return Err(usage!("the {name} is null"));
        }
        let element_type = match self.kind {
            KOHORT_DOUBLE => ElementType::F64,
            KOHORT_FLOAT => ElementType::F32,
            KOHORT_INT32 => ElementType::I32,
            KOHORT_INT64 => ElementType::I64,
            _ if atom_count == 0 => ElementType::F64,
            kind => return Err(usage!("the {name} has the unknown kind {kind}")),
        };
        let stride_bytes = match self.stride {
            0 => element_type.size() as isize,
            stride => stride as isize,
        };
        let data = self.data.cast();
        // SAFETY: by this function's contract; a null array has no elements here.
        Ok(unsafe { ArrayView::from_raw_parts(data, atom_count, stride_bytes, element_type) })
    }
}

impl KohortFrame {
    /// Borrows the frame, with `extra_arrays` and those of its columns that are in `column_names`.
    ///
    /// # Safety
    ///
    /// Each array is null or has `atoms` values, and `columns` is null or has `column_count`
    /// entries.
    pub(super) unsafe fn to_view<'a>(
        &'a self,
        extra_arrays: ExtraArrays<'a>,
        column_names: &[String],
    ) -> Result<FrameView<'a>> {
        let atom_count = usize::try_from(self.atoms)
            .map_err(|_| usage!("the frame has {} atoms", self.atoms))?;
        let borrow_required = |name: &str, array: &'a KohortArray| {
            // SAFETY: by this function's contract.
            unsafe { array.to_view(name, atom_count) }
                .with_context(|| format!("step {}", self.step))
        };
        let borrow_optional = |name: &str, array: &'a KohortArray| {
            if array.data.is_null() {
                Ok(None)
            } else {
                borrow_required(name, array).map(Some)
            }
        };

        let mut view = FrameView {
            step: self.step,
            time: Some(self.time),
            cell: self.to_cell(),
            atom_count,
            masses: borrow_optional("mass", &self.mass)?,
            types: borrow_optional("type", &self.types)?,
            ..FrameView::default()
        };
        match extra_arrays {
            ExtraArrays::Dof(dof) => {
                view.dof = dof.map(|dof| borrow_required("dof", dof)).transpose()?;
            }
            ExtraArrays::Extension(extension) => {
                view.dof = borrow_optional("dof", &extension.dof)?;
                view.ids = borrow_optional("id", &extension.id)?;
                for (component, array) in view.virial.iter_mut().zip(&extension.virial) {
                    *component = borrow_optional("virial", array)?;
                }
            }
        }
        for axis in 0..3 {
            view.positions[axis] = borrow_optional("position", &self.position[axis])?;
            view.velocities[axis] = borrow_optional("velocity", &self.velocity[axis])?;
        }
        if atom_count > 0 {
            for name in column_names {
                // SAFETY: by this function's contract.
                if let Some((name, values)) = unsafe { self.find_column(name) } {
                    view.columns.push((name, borrow_required(name, values)?));
                }
            }
        }
        Ok(view)
    }

    /// Returns the cell, or `None` if the caller has left its edges and its periodicity zero.
    fn to_cell(&self) -> Option<InputCell> {
        let periodic = self.periodic.map(|flag| flag != 0);
        if self.edges == [[0.0; 3]; 3] && periodic == [false; 3] {
            return None;
        }
        Some(InputCell {
            edges: self.edges,
            origin: Some(self.origin),
            periodic,
        })
    }

    /// Returns the name and the values of the first column called `requested_name`.
    ///
    /// # Safety
    ///
    /// `columns` is null or has `column_count` entries, whose names are null or null-terminated.
    unsafe fn find_column(&self, requested_name: &str) -> Option<(&str, &KohortArray)> {
        if self.columns.is_null() {
            return None;
        }
        for index in 0..self.column_count.max(0) as usize {
            // SAFETY: by this function's contract.
            let column = unsafe { &*self.columns.add(index) };
            // SAFETY: by this function's contract.
            let name = unsafe { borrow_c_string(column.name) };
            if let Some(Ok(name)) = name.map(str::from_utf8)
                && name == requested_name
            {
                return Some((name, &column.values));
            }
        }
        None
    }
}
