//! The C++ methods of LAMMPS, found by their exported symbols.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{c_int, c_void};

use kohort_model::{Context, Result};

use super::library::{Library, Text};

/// From this version, there is `Modify::get_fix_by_id`.
const FIX_LOOKUP_VERSION: c_int = 20211214;
/// More entries than the vtable of a fix has.
const MAX_SLOT_COUNT: usize = 256;
/// The classes that override `Fix::dof`, as they are mangled. A build with none of them has no
/// constraints.
const CONSTRAINT_CLASSES: [&str; 4] = [
    "8FixShake",
    "8FixPOEMS",
    "20FixNVEManifoldRattle",
    "8FixIlves",
];

/// `Pointers`, the base of every class: references to the members of the instance.
#[repr(C)]
pub struct Base {
    pub vtable: *const *const (),
    pub instance: *mut c_void,
    _memory_to_timer: [*const c_void; 14],
    _world: *const c_void,
    pub infile: *const *mut libc::FILE,
    _screen_to_python: [*const c_void; 5],
}

/// `std::string` in the ABI that the symbol of `get_fix_by_id` names, borrowing its characters.
#[repr(C)]
pub struct CxxString {
    pub data: Text,
    pub length: usize,
    pub _capacity: [usize; 2],
}

/// The C++ methods that are called. The first parameter of each is its object.
pub struct Methods {
    pub version: c_int,
    pub add_fix: unsafe extern "C-unwind" fn(*mut Base, c_int, *const Text, c_int),
    pub add_compute: unsafe extern "C-unwind" fn(*mut Base, c_int, *const Text, c_int),
    pub get_fix_by_id: Option<unsafe extern "C-unwind" fn(*mut Base, &CxxString) -> *mut Base>,
    pub clearstep_compute: unsafe extern "C-unwind" fn(*mut Base),
    pub addstep_compute_all: unsafe extern "C-unwind" fn(*mut Base, i64),
    pub find_variable: unsafe extern "C-unwind" fn(*mut Base, Text) -> c_int,
    pub is_atom_style: unsafe extern "C-unwind" fn(*mut Base, c_int) -> c_int,
    pub done: unsafe extern "C-unwind" fn(*mut Base, c_int),
    pub sync_atoms: Option<unsafe extern "C-unwind" fn(*mut Base, c_int, u64)>,
    pub dof_slot: Option<usize>,
    pub pack_exchange_slot: Option<usize>,
}

/// Finds a function by its symbol.
///
/// # Safety
///
/// `F` must be the type of a pointer to that function.
unsafe fn find_method<F: Copy>(library: &Library, symbol: &str) -> Result<F> {
    let address = library
        .find_symbol(symbol)
        .with_context(|| format!("the library does not export {symbol}"))?;
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// Finds the vtable index of a virtual method of `Fix`, from a class that overrides it. Both names
/// are mangled.
fn find_slot(library: &Library, class: &str, method: &str) -> Option<usize> {
    let vtable = library
        .find_symbol(&format!("_ZTVN9LAMMPS_NS{class}E"))?
        .cast::<*const ()>();
    let function = library.find_symbol(&format!("_ZN9LAMMPS_NS{class}{method}"))?;
    // SAFETY: the slots follow the offset and the type information, and the search ends at the
    // method's slot.
    (0..MAX_SLOT_COUNT).find(|slot| unsafe { *vtable.add(2 + slot) } == function)
}

impl Methods {
    /// Finds the methods in a library of this version.
    pub fn find(library: &Library, version: c_int) -> Result<Self> {
        const GET_FIX_BY_ID: &str = "_ZNK9LAMMPS_NS6Modify13get_fix_by_idERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
        /// The mask has 32 bits in the older symbol, and 64 in the newer. Either is passed in one
        /// register.
        const SYNC_ATOMS: [&str; 2] = [
            "_ZN9LAMMPS_NS10AtomKokkos4syncENS_14ExecutionSpaceEj",
            "_ZN9LAMMPS_NS10AtomKokkos4syncENS_14ExecutionSpaceEm",
        ];
        // SAFETY: each field has the parameters that its symbol encodes.
        unsafe {
            Ok(Self {
                version,
                add_fix: find_method(library, "_ZN9LAMMPS_NS6Modify7add_fixEiPPci")?,
                add_compute: find_method(library, "_ZN9LAMMPS_NS6Modify11add_computeEiPPci")?,
                get_fix_by_id: (version >= FIX_LOOKUP_VERSION)
                    .then(|| find_method(library, GET_FIX_BY_ID))
                    .transpose()?,
                clearstep_compute: find_method(
                    library,
                    "_ZN9LAMMPS_NS6Modify17clearstep_computeEv",
                )?,
                addstep_compute_all: find_method(
                    library,
                    "_ZN9LAMMPS_NS6Modify19addstep_compute_allEl",
                )?,
                find_variable: find_method(library, "_ZN9LAMMPS_NS8Variable4findEPKc")?,
                is_atom_style: find_method(library, "_ZN9LAMMPS_NS8Variable9atomstyleEi")?,
                done: find_method(library, "_ZN9LAMMPS_NS5Error4doneEi")?,
                sync_atoms: SYNC_ATOMS
                    .iter()
                    .find_map(|symbol| find_method(library, symbol).ok()),
                dof_slot: CONSTRAINT_CLASSES
                    .iter()
                    .find_map(|class| find_slot(library, class, "3dofEi")),
                pack_exchange_slot: find_slot(library, "8FixShake", "13pack_exchangeEiPd"),
            })
        }
    }
}
