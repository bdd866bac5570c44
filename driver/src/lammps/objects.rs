//! The C++ objects of LAMMPS that its C interface does not reach: fixes, groups and the current
//! command.
//!
//! The only data members that are read are the first public ones of
//! classes in the installed headers. `make test-lammps-examples` checks them and the methods
//! against real builds.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::ffi::{CStr, c_char, c_int};

use kohort_model::{Result, ensure};

use super::library::Text;
use super::methods::{Base, CxxString};
use super::simulation::Simulation;

/// From this version, `Input::command` precedes `Input::narg`.
const PUBLIC_COMMAND_VERSION: c_int = 20250204;
/// `Group::MAX_GROUP`: a group is one bit of an atom's mask.
const MAX_GROUP_COUNT: usize = 32;
/// `Fix::setmask` is the first virtual method, after the two entries of the destructor.
const SETMASK_SLOT: usize = 2;
/// `FixConst::INITIAL_INTEGRATE`
const INITIAL_INTEGRATE: c_int = 1;
const PLACEHOLDER_ID: &CStr = c"kohort_end_of_step";

/// More values than `fix shake` or `fix rigid` stores for an atom.
pub type ExchangeBuffer = [f64; 256];

/// `LAMMPS`. Most of these objects are replaced by `clear`.
#[repr(C)]
struct Instance {
    _memory: *mut Base,
    error: *mut Base,
    _universe: *mut Base,
    input: *mut Base,
    atom: *mut Base,
    _update_to_force: [*mut Base; 5],
    modify: *mut Base,
    group: *const Derived<GroupMembers>,
    _output_and_timer: [*mut Base; 2],
    kokkos: *mut Base,
}

#[repr(C)]
struct Derived<T> {
    base: Base,
    members: T,
}

#[repr(C)]
struct InputMembers {
    narg: c_int,
    arg: *const Text,
    variable: *mut Base,
}

#[repr(C)]
struct GroupMembers {
    ngroup: c_int,
    names: *const [Text; MAX_GROUP_COUNT],
}

#[repr(C)]
struct FixMembers {
    id: Text,
    style: Text,
    _igroup: c_int,
    groupbit: c_int,
}

/// The members of `Modify` in versions without `get_fix_by_id`.
#[repr(C)]
struct ModifyMembers {
    _counts: [c_int; 30],
    fix: *const *mut Base,
}

/// Copies a C string.
///
/// # Safety
///
/// `text` must point to one.
unsafe fn copy_string(text: Text) -> String {
    // SAFETY: the caller vouches for the pointer.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// A fix of a paused simulation.
pub struct Fix<'a> {
    simulation: &'a Simulation,
    object: *mut Base,
    local_count: usize,
    pub id: String,
    /// The style, without an accelerator's suffix.
    pub style: String,
    /// The bit of its group in the atoms' masks.
    pub group_bit: i32,
}

impl Fix<'_> {
    /// Returns an entry of the vtable.
    ///
    /// # Safety
    ///
    /// `F` must be the type of a pointer to the method in `slot`.
    unsafe fn get_virtual_method<F: Copy>(&self, slot: usize) -> F {
        // SAFETY: the fix lives while the simulation is borrowed, and the caller vouches for the
        // type.
        unsafe { *(*self.object).vtable.add(slot).cast() }
    }

    /// Whether it acts in the first half of a step, as every integrator does.
    pub fn has_initial_integrate(&self) -> bool {
        type SetMask = unsafe extern "C-unwind" fn(*mut Base) -> c_int;
        // SAFETY: this is `int setmask()`, which only returns flags.
        unsafe {
            self.get_virtual_method::<SetMask>(SETMASK_SLOT)(self.object) & INITIAL_INTEGRATE != 0
        }
    }

    /// Whether LAMMPS subtracts degrees of freedom for it from a temperature of all atoms.
    /// Collective.
    pub fn removes_dof(&self) -> bool {
        const ALL_GROUP_INDEX: c_int = 0;
        type Dof = unsafe extern "C-unwind" fn(*mut Base, c_int) -> c_int;
        // SAFETY: this is `dof(int)`. Where the result has 64 bits, its lower half is in the same
        // register.
        let count_removed =
            |slot| unsafe { self.get_virtual_method::<Dof>(slot)(self.object, ALL_GROUP_INDEX) };
        self.simulation
            .methods
            .dof_slot
            .is_some_and(|slot| count_removed(slot) != 0)
    }

    /// Returns the values that `fix shake`, `rattle` or `rigid` would send to another rank with a
    /// local atom.
    ///
    /// # Panics
    ///
    /// If the fix has another style, or `atom` is not local.
    pub fn pack_atom<'b>(&self, atom: usize, buffer: &'b mut ExchangeBuffer) -> &'b [f64] {
        type PackExchange = unsafe extern "C-unwind" fn(*mut Base, c_int, *mut f64) -> c_int;
        assert!(atom < self.local_count && (self.is_shake() || self.is_rigid()));
        let slot = self
            .simulation
            .methods
            .pack_exchange_slot
            .expect("these styles are in one package with FixShake");
        // SAFETY: this is `pack_exchange(int, double *)`, the atom exists, and the buffer suffices
        // for these styles.
        let length = unsafe {
            self.get_virtual_method::<PackExchange>(slot)(
                self.object,
                atom as c_int,
                buffer.as_mut_ptr(),
            )
        };
        &buffer[..length as usize]
    }

    /// Whether it is `fix shake` or `fix rattle`.
    pub fn is_shake(&self) -> bool {
        self.style == "shake" || self.style == "rattle"
    }

    /// Whether it is `fix rigid` or one of its variants.
    pub fn is_rigid(&self) -> bool {
        self.style == "rigid" || self.style.starts_with("rigid/")
    }
}

/// Removes the suffix with which an accelerator package extends a style.
fn strip_accelerator_suffix(style: &str) -> &str {
    const SUFFIXES: [&str; 7] = [
        "/omp",
        "/opt",
        "/gpu",
        "/intel",
        "/kk",
        "/kk/host",
        "/kk/device",
    ];
    SUFFIXES
        .iter()
        .find_map(|suffix| style.strip_suffix(suffix))
        .unwrap_or(style)
}

impl Simulation {
    fn get_instance(&self) -> &Instance {
        // SAFETY: the handle points to the instance, which does not change while the simulation is
        // paused.
        unsafe { &*self.handle.cast() }
    }

    fn get_input(&self) -> &InputMembers {
        let pointer_count = usize::from(self.methods.version >= PUBLIC_COMMAND_VERSION);
        // SAFETY: the members follow the base and, in newer versions, one pointer.
        unsafe {
            &*self
                .get_instance()
                .input
                .add(1)
                .cast::<Text>()
                .add(pointer_count)
                .cast()
        }
    }

    fn get_groups(&self) -> &GroupMembers {
        // SAFETY: the object always exists.
        unsafe { &(*self.get_instance().group).members }
    }

    /// Checks the size of the base class on a new instance, without following any pointer that
    /// depends on it.
    pub fn check_layout(&self) -> Result<()> {
        ensure!(
            self.get_groups().ngroup == 1,
            "the layout of its classes is unknown"
        );
        Ok(())
    }

    /// Returns the stream from which the first rank reads commands.
    pub fn get_deck_stream(&self) -> *mut libc::FILE {
        // SAFETY: the input always exists, and refers to a member of the instance.
        unsafe { *(*self.get_instance().input).infile }
    }

    /// Returns the name and the mask bit of each group.
    pub fn list_groups(&self) -> Vec<(String, i32)> {
        // SAFETY: the array has an entry for each bit.
        let names = unsafe { &*self.get_groups().names }
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_null());
        // SAFETY: an entry is null or a C string.
        names
            .map(|(index, &name)| (unsafe { copy_string(name) }, 1 << index))
            .collect()
    }

    /// Returns the fixes in the order in which LAMMPS calls them.
    pub fn list_fixes(&self) -> Vec<Fix<'_>> {
        let local_count = self.get_setting(c"nlocal") as usize;
        let describe_fix = |index| {
            let object = self.find_fix(index)?;
            // SAFETY: the object is a fix, whose ID and style are C strings.
            let (id, style, group_bit) = unsafe {
                let members = &(*object.cast::<Derived<FixMembers>>()).members;
                (
                    copy_string(members.id),
                    copy_string(members.style),
                    members.groupbit,
                )
            };
            let style = strip_accelerator_suffix(&style).into();
            Some(Fix {
                simulation: self,
                object,
                local_count,
                id,
                style,
                group_bit,
            })
        };
        // SAFETY: the handle is open.
        let fix_count = unsafe { (self.library.id_count)(self.handle, c"fix".as_ptr()) };
        (0..fix_count).filter_map(describe_fix).collect()
    }

    /// Returns the fix with an `index` below the number of fixes.
    fn find_fix(&self, index: c_int) -> Option<*mut Base> {
        let modify = self.get_instance().modify;
        let Some(get_fix_by_id) = self.methods.get_fix_by_id else {
            // SAFETY: this is the layout of the versions without that method.
            return Some(unsafe {
                *(*modify.cast::<Derived<ModifyMembers>>())
                    .members
                    .fix
                    .add(index as usize)
            });
        };
        let mut id = [0 as c_char; 1024];
        // SAFETY: the buffer keeps its last zero, and the string is only read.
        let fix = unsafe {
            (self.library.id_name)(
                self.handle,
                c"fix".as_ptr(),
                index,
                id.as_mut_ptr(),
                id.len() as c_int - 1,
            );
            let length = CStr::from_ptr(id.as_ptr()).count_bytes();
            get_fix_by_id(
                modify,
                &CxxString {
                    data: id.as_ptr(),
                    length,
                    _capacity: [length, 0],
                },
            )
        };
        (!fix.is_null()).then_some(fix)
    }

    /// Returns the ID of a new fix, and the words after its style if the current command defines
    /// it.
    ///
    /// # Safety
    ///
    /// `fix` must be a fix, and LAMMPS must be executing a command.
    pub unsafe fn read_fix_command(&self, fix: *const Base) -> (String, Option<Vec<String>>) {
        let input = self.get_input();
        // SAFETY: the caller vouches for the fix, and for the `narg` words of the command.
        let (id, style, mut words) = unsafe {
            let members = &(*fix.cast::<Derived<FixMembers>>()).members;
            let words: Vec<_> = (0..input.narg as usize)
                .map(|index| copy_string(*input.arg.add(index)))
                .collect();
            (copy_string(members.id), copy_string(members.style), words)
        };
        let defines_fix = matches!(&words[..], [own_id, _, own_style, ..] if *own_id == id && style.starts_with(own_style));
        (id, defines_fix.then(|| words.split_off(3)))
    }

    /// Adds a fix that does nothing, unless it exists. Returns whether it was added.
    ///
    /// LAMMPS calls `Modify::end_of_step` only if some fix asks for it. The style `DUMMY` is its
    /// own placeholder, which has no per-atom data, energy, virial or restart state.
    pub fn add_placeholder_fix(&mut self) -> bool {
        if self.get_setting(c"box_exist") != 1 || self.has_id(c"fix", PLACEHOLDER_ID) {
            return false;
        }
        let words = [PLACEHOLDER_ID, c"all", c"DUMMY", c"end_of_step"].map(CStr::as_ptr);
        // SAFETY: the words are C strings, which the fix copies.
        unsafe {
            (self.methods.add_fix)(
                self.get_instance().modify,
                words.len() as c_int,
                words.as_ptr(),
                0,
            )
        };
        true
    }

    /// Defines a compute from the `words` of a `compute` command. No run may be in progress.
    pub fn add_compute(&mut self, words: &[&CStr]) {
        let words: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: the words are C strings, which the compute copies.
        unsafe {
            (self.methods.add_compute)(
                self.get_instance().modify,
                words.len() as c_int,
                words.as_ptr(),
                0,
            )
        };
    }

    /// Makes LAMMPS tally the energies and virials that the deck's computes need in a future
    /// `step`.
    pub fn request_tallies(&mut self, step: i64) {
        // SAFETY: the object always exists.
        unsafe { (self.methods.addstep_compute_all)(self.get_instance().modify, step) }
    }

    /// Makes the next evaluation of a variable invoke its computes again, as any fix does before it
    /// evaluates one.
    pub fn invalidate_computes(&mut self) {
        // SAFETY: the object always exists.
        unsafe { (self.methods.clearstep_compute)(self.get_instance().modify) }
    }

    /// Whether the variable `name` exists and has a value for each atom.
    pub fn is_atom_variable(&self, name: &CStr) -> bool {
        let variables = self.get_input().variable;
        // SAFETY: the object always exists, and the index is checked.
        unsafe {
            let index = (self.methods.find_variable)(variables, name.as_ptr());
            index >= 0 && (self.methods.is_atom_style)(variables, index) != 0
        }
    }

    /// Copies the atoms from the device, if the KOKKOS package is active.
    pub fn sync_host_arrays(&mut self) {
        const HOST: c_int = 0;
        let instance = self.get_instance();
        if let Some(sync_atoms) = self
            .methods
            .sync_atoms
            .filter(|_| !instance.kokkos.is_null())
        {
            // SAFETY: with that package active, `atom` is an `AtomKokkos`. The mask selects all
            // arrays.
            unsafe { sync_atoms(instance.atom, HOST, u64::MAX) }
        }
    }

    /// Returns a function that does what `quit` does: it closes the output and calls `exit`. That
    /// is collective.
    pub fn prepare_quit(&mut self) -> impl FnOnce() + use<> {
        let done = self.methods.done;
        let error = self.get_instance().error;
        // SAFETY: the object lives as long as the instance.
        move || unsafe { done(error, 0) }
    }
}
