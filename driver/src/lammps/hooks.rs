//! The points at which LAMMPS calls Kohort while it reads a deck itself.
//!
//! The C interface calls back only in the middle of a step, and only through a fix that takes part
//! in the forces. So a few virtual methods are wrapped instead. Each wrapper calls the original
//! method with the original arguments.

#![expect(unsafe_code, reason = "a foreign interface")]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::OnceLock;

use kohort_model::{Context, Result};

use super::library::Library;
use super::methods::Base;
use super::patch::DataSegments;
use super::simulation::Simulation;

/// What LAMMPS is doing. All ranks get the same sequence of events.
pub enum Event {
    /// The deck has defined a fix whose arguments decide which axes it holds.
    FixDefined {
        id: String,
        /// The words after the style; `None` if the fix was not made by a `fix` command.
        arguments: Option<Vec<String>>,
    },
    /// `clear` has replaced the system, or this is the first.
    SystemCreated,
    /// A `run` command begins. Its setup, if it has one, lists the computes to tally for.
    RunRequested,
    /// The setup of a run or of a minimization begins.
    SetupStarted,
    /// The integrator starts, after any setup.
    RunStarted { step_count: i32 },
    /// All fixes have finished a step of a run.
    StepEnded,
    /// The integrator has returned.
    RunEnded,
    /// A minimization has evaluated the energy, or `rerun` a snapshot.
    Iterated,
}

/// Follows a deck.
pub trait Observer {
    /// Handles an event while LAMMPS is paused. Collective.
    fn handle_event(&mut self, simulation: &mut Simulation, event: Event);

    /// Whether all ranks have agreed to stop.
    fn is_stopping(&self) -> bool;

    /// Whether this rank wants the deck to end before its next command.
    fn request_quit(&mut self) -> bool;

    /// Finishes the work before LAMMPS ends the process with `status`, and returns the status to
    /// use. Collective.
    fn finish_at_exit(&mut self, status: u8) -> u8;
}

/// Tracks whether the next line of a deck starts a command.
#[derive(Clone, Copy, Default)]
struct LineState {
    is_continued: bool,
    is_in_triple_quotes: bool,
    /// Whether the last line was an inserted `quit`, which LAMMPS skips while it searches for a
    /// label.
    has_inserted_quit: bool,
}

impl LineState {
    fn advance(self, line: &[u8]) -> Self {
        let quote_count = memchr::memmem::find_iter(line, b"\"\"\"").count();
        Self {
            is_continued: !line.ends_with(b"\n") || line.trim_ascii_end().ends_with(b"&"),
            is_in_triple_quotes: self.is_in_triple_quotes != (quote_count % 2 == 1),
            has_inserted_quit: false,
        }
    }

    fn can_insert_quit(self) -> bool {
        !(self.is_continued || self.is_in_triple_quotes || self.has_inserted_quit)
    }
}

/// The state of the deck that this thread is running.
struct HookContext<'a> {
    handle: *mut c_void,
    /// Borrowed while Kohort's code runs, so that a hook which that code triggers only calls its
    /// original.
    observed: RefCell<(&'a mut Simulation, &'a mut dyn Observer)>,
    is_integrating: Cell<bool>,
    /// Whether LAMMPS has called `MPI_Finalize`, which is postponed until it calls `exit`.
    is_finalize_pending: Cell<bool>,
    line_state: Cell<LineState>,
}

thread_local! {
    static CONTEXT: Cell<*const c_void> = const { Cell::new(null()) };
}

/// Passes the context to `work`, if this thread is running a deck.
fn with_context<T>(work: impl FnOnce(&HookContext) -> T) -> Option<T> {
    // SAFETY: `run_observed` sets the pointer only while its target lives.
    unsafe { CONTEXT.get().cast::<HookContext>().as_ref() }.map(work)
}

impl HookContext<'_> {
    fn with_observer<T>(
        &self,
        work: impl FnOnce(&mut Simulation, &mut dyn Observer) -> T,
    ) -> Option<T> {
        let mut observed = self.observed.try_borrow_mut().ok()?;
        let (simulation, observer) = &mut *observed;
        Some(work(simulation, *observer))
    }
}

/// Runs `work` if `object` belongs to the observed instance. A deck's Python code may create other
/// instances.
fn observe(object: &Base, work: impl FnOnce(&HookContext, &mut Simulation, &mut dyn Observer)) {
    with_context(|context| {
        if object.instance == context.handle {
            context.with_observer(|simulation, observer| work(context, simulation, observer));
        }
    });
}

/// Lets LAMMPS read the file `deck`, with the hooks active.
pub fn run_observed(simulation: &mut Simulation, deck: &CStr, observer: &mut dyn Observer) {
    let read_file = simulation.library.file;
    let context = HookContext {
        handle: simulation.handle,
        observed: RefCell::new((simulation, observer)),
        is_integrating: Cell::default(),
        is_finalize_pending: Cell::default(),
        line_state: Cell::default(),
    };
    CONTEXT.set((&raw const context).cast());
    // SAFETY: the handle is open. No array of LAMMPS is borrowed, since `simulation` is borrowed
    // mutably.
    unsafe { read_file(context.handle, deck.as_ptr()) };
    CONTEXT.set(null());
}

/// The address of each original function, in the order of `list_hooks`.
static ORIGINALS: [OnceLock<usize>; HOOK_COUNT] = [const { OnceLock::new() }; HOOK_COUNT];
const HOOK_COUNT: usize = 21;
const FINALIZE_INDEX: usize = 0;

/// Returns the function that the hook with this index wraps.
///
/// # Safety
///
/// `F` must be the type of a pointer to that function.
unsafe fn get_original<F: Copy>(index: usize) -> F {
    let address = ORIGINALS[index]
        .get()
        .expect("a hook is installed after its original is stored");
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(address) }
}

enum Presence {
    Required,
    /// The symbol belongs to an optional package or build setting.
    Optional,
}

/// Returns the symbol and the wrapper of each hook. A wrapper's parameter is its index.
fn list_hooks() -> [(&'static str, *const (), Presence); HOOK_COUNT] {
    use Presence::{Optional, Required};
    [
        ("MPI_Finalize", postpone_finalize as _, Optional),
        ("exit", wrap_exit::<1> as _, Required),
        ("fgets", wrap_read_line::<2> as _, Required),
        (
            "_ZN9LAMMPS_NS3Run7commandEiPPc",
            wrap_run_command::<3> as _,
            Required,
        ),
        ("_ZN9LAMMPS_NS6Modify4initEv", wrap_init::<4> as _, Required),
        (
            "_ZN9LAMMPS_NS6Modify11end_of_stepEv",
            wrap_end_of_step::<5> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS12ModifyKokkos11end_of_stepEv",
            wrap_end_of_step::<6> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS6Verlet3runEi",
            wrap_integration::<7> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS5Respa3runEi",
            wrap_integration::<8> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS12VerletKokkos3runEi",
            wrap_integration::<9> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS14VerletLRTIntel3runEi",
            wrap_integration::<10> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS3Min12energy_forceEi",
            wrap_energy_evaluation::<11> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS9MinKokkos12energy_forceEi",
            wrap_energy_evaluation::<12> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS11FixSetForce7setmaskEv",
            wrap_fix_definition::<13> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS11FixAveForce7setmaskEv",
            wrap_fix_definition::<14> as _,
            Required,
        ),
        (
            "_ZN9LAMMPS_NS12FixLineForce7setmaskEv",
            wrap_fix_definition::<15> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS13FixPlaneForce7setmaskEv",
            wrap_fix_definition::<16> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS7FixMove7setmaskEv",
            wrap_fix_definition::<17> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS8FixRigid7setmaskEv",
            wrap_fix_definition::<18> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS10FixRigidNH7setmaskEv",
            wrap_fix_definition::<19> as _,
            Optional,
        ),
        (
            "_ZN9LAMMPS_NS8Minimize7commandEiPPc",
            wrap_command::<20> as _,
            Required,
        ),
    ]
}

/// Redirects the library's calls to the wrappers. They have no effect outside [`run_observed`].
pub fn install_hooks(library: &Library) -> Result<()> {
    let segments = DataSegments::find(library.file as _)?;
    for ((symbol, wrapper, presence), stored) in list_hooks().into_iter().zip(&ORIGINALS) {
        let original = match (find_call_target(library, symbol), presence) {
            (None, Presence::Optional) => continue,
            (original, _) => {
                original.with_context(|| format!("the library does not export {symbol}"))?
            }
        };
        stored.get_or_init(|| original.expose_provenance());
        // SAFETY: each wrapper has the signature of its symbol, and LAMMPS is idle.
        unsafe { segments.redirect_calls(original, wrapper) }?;
    }
    Ok(())
}

/// Resolves a symbol as the loader did for the library: a preloaded profiler's definition comes
/// first.
fn find_call_target(library: &Library, symbol: &str) -> Option<*const ()> {
    // SAFETY: only the address is taken.
    let global =
        unsafe { libloading::os::unix::Library::this().get::<*const ()>(symbol.as_bytes()) };
    global
        .ok()
        .map(|address| *address)
        .or_else(|| library.find_symbol(symbol))
}

/// `Modify::init`, which precedes every setup and lists the fixes to call in each phase of a step.
unsafe extern "C-unwind" fn wrap_init<const INDEX: usize>(modify: *mut Base) {
    // SAFETY: LAMMPS passes a live object.
    observe(unsafe { &*modify }, |context, simulation, observer| {
        // An exception that Python caught may have ended the previous run.
        context.is_integrating.set(false);
        if simulation.add_placeholder_fix() {
            observer.handle_event(simulation, Event::SystemCreated);
        }
        observer.handle_event(simulation, Event::SetupStarted);
    });
    // SAFETY: this is the wrapped method.
    unsafe { get_original::<unsafe extern "C-unwind" fn(*mut Base)>(INDEX)(modify) }
}

/// `Integrate::run`
unsafe extern "C-unwind" fn wrap_integration<const INDEX: usize>(
    integrator: *mut Base,
    step_count: c_int,
) {
    // SAFETY: LAMMPS passes a live object.
    observe(unsafe { &*integrator }, |context, simulation, observer| {
        context.is_integrating.set(true);
        observer.handle_event(simulation, Event::RunStarted { step_count });
    });
    // SAFETY: this is the wrapped method.
    unsafe {
        get_original::<unsafe extern "C-unwind" fn(*mut Base, c_int)>(INDEX)(integrator, step_count)
    };
    // SAFETY: the object outlives its method.
    observe(unsafe { &*integrator }, |context, simulation, observer| {
        context.is_integrating.set(false);
        observer.handle_event(simulation, Event::RunEnded);
    });
}

/// `Modify::end_of_step`. Only the output of the step comes after it.
unsafe extern "C-unwind" fn wrap_end_of_step<const INDEX: usize>(modify: *mut Base) {
    // SAFETY: this is the wrapped method.
    unsafe { get_original::<unsafe extern "C-unwind" fn(*mut Base)>(INDEX)(modify) };
    // SAFETY: the object outlives its method.
    let modify = unsafe { &*modify };
    if with_context(|context| context.is_integrating.get()) == Some(true) {
        observe(modify, |_, simulation, observer| {
            observer.handle_event(simulation, Event::StepEnded)
        });
    } else {
        // This is `rerun`, whose loop has no check for a timeout.
        observe(modify, |_, simulation, observer| {
            observer.handle_event(simulation, Event::Iterated)
        });
        quit_if_stopping(modify);
    }
}

/// `Min::energy_force`
unsafe extern "C-unwind" fn wrap_energy_evaluation<const INDEX: usize>(
    minimizer: *mut Base,
    flag: c_int,
) -> f64 {
    // SAFETY: LAMMPS passes a live object.
    observe(unsafe { &*minimizer }, |_, simulation, observer| {
        observer.handle_event(simulation, Event::Iterated)
    });
    // SAFETY: this is the wrapped method.
    unsafe {
        get_original::<unsafe extern "C-unwind" fn(*mut Base, c_int) -> f64>(INDEX)(minimizer, flag)
    }
}

/// `Fix::setmask`, which LAMMPS calls at the end of a `fix` command.
unsafe extern "C-unwind" fn wrap_fix_definition<const INDEX: usize>(fix: *mut Base) -> c_int {
    // SAFETY: LAMMPS passes a live object.
    observe(unsafe { &*fix }, |_, simulation, observer| {
        // SAFETY: this wraps only methods of fixes, which LAMMPS calls while it executes a command.
        let (id, arguments) = unsafe { simulation.read_fix_command(fix) };
        observer.handle_event(simulation, Event::FixDefined { id, arguments });
    });
    // SAFETY: this is the wrapped method.
    unsafe { get_original::<unsafe extern "C-unwind" fn(*mut Base) -> c_int>(INDEX)(fix) }
}

/// `Run::command`
unsafe extern "C-unwind" fn wrap_run_command<const INDEX: usize>(
    command: *mut Base,
    count: c_int,
    words: *mut c_void,
) {
    // SAFETY: LAMMPS passes a live object.
    observe(unsafe { &*command }, |_, simulation, observer| {
        observer.handle_event(simulation, Event::RunRequested)
    });
    // SAFETY: these are the arguments of the wrapped method.
    unsafe { wrap_command::<INDEX>(command, count, words) }
}

/// `Run::command` and `Minimize::command`. After a stop, a loop in Python would otherwise repeat
/// them for ever.
unsafe extern "C-unwind" fn wrap_command<const INDEX: usize>(
    command: *mut Base,
    count: c_int,
    words: *mut c_void,
) {
    type Execute = unsafe extern "C-unwind" fn(*mut Base, c_int, *mut c_void);
    // SAFETY: this is the wrapped method.
    unsafe { get_original::<Execute>(INDEX)(command, count, words) };
    // SAFETY: the object outlives its method.
    quit_if_stopping(unsafe { &*command });
}

fn quit_if_stopping(object: &Base) {
    let mut quit = None;
    observe(object, |_, simulation, observer| {
        quit = observer.is_stopping().then(|| simulation.prepare_quit())
    });
    // The observer is no longer borrowed, so `wrap_exit` can reach it.
    if let Some(quit) = quit {
        quit();
    }
}

/// `fgets`. Only the first rank reads the deck, so it stops all ranks between two commands by
/// inserting `quit`.
unsafe extern "C" fn wrap_read_line<const INDEX: usize>(
    buffer: *mut c_char,
    capacity: c_int,
    stream: *mut libc::FILE,
) -> *mut c_char {
    const QUIT: &CStr = c"quit # kohort was asked to stop\n";
    // SAFETY: this is the wrapped function, with its arguments.
    let read_line = || unsafe {
        get_original::<unsafe extern "C" fn(*mut c_char, c_int, *mut libc::FILE) -> *mut c_char>(
            INDEX,
        )(buffer, capacity, stream)
    };
    let read_deck_line = |context: &HookContext| {
        context
            .with_observer(|simulation, _| simulation.get_deck_stream())
            .filter(|&deck| deck == stream)?;
        let state = context.line_state.get();
        let can_insert_quit = state.can_insert_quit() && capacity as usize > QUIT.count_bytes();
        if can_insert_quit && context.with_observer(|_, observer| observer.request_quit())? {
            context.line_state.set(LineState {
                has_inserted_quit: true,
                ..state
            });
            // SAFETY: the capacity was checked.
            return Some(unsafe { libc::strcpy(buffer, QUIT.as_ptr()) });
        }
        let line = read_line();
        // SAFETY: `fgets` returns null or a C string.
        let text = (!line.is_null()).then(|| unsafe { CStr::from_ptr(line) });
        context
            .line_state
            .set(text.map_or_else(LineState::default, |text| state.advance(text.to_bytes())));
        Some(line)
    };
    with_context(read_deck_line)
        .flatten()
        .unwrap_or_else(read_line)
}

fn finalize_mpi() -> c_int {
    // SAFETY: this is the signature of `MPI_Finalize`.
    unsafe { get_original::<unsafe extern "C" fn() -> c_int>(FINALIZE_INDEX)() }
}

/// `MPI_Finalize`, which all ranks call just before `exit`. The result cannot be written after it.
extern "C" fn postpone_finalize() -> c_int {
    match with_context(|context| context.is_finalize_pending.set(true)) {
        Some(()) => 0,
        None => finalize_mpi(),
    }
}

/// `exit`
unsafe extern "C" fn wrap_exit<const INDEX: usize>(status: c_int) -> ! {
    let finish = |context: &HookContext| {
        let is_finalize_pending = context.is_finalize_pending.get();
        let final_status = context.with_observer(|simulation, observer| {
            // SAFETY: a null stream means all streams. This puts the output of LAMMPS before the
            // summary.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            // A rank that exits alone cannot take part in collectives. The journal remains.
            let is_collective = is_finalize_pending || simulation.get_setting(c"world_size") == 1;
            is_collective.then(|| observer.finish_at_exit(status as u8).into())
        });
        if is_finalize_pending {
            finalize_mpi();
        }
        final_status.flatten()
    };
    let status = with_context(finish).flatten().unwrap_or(status);
    CONTEXT.set(null());
    // SAFETY: this is the wrapped function.
    unsafe { get_original::<unsafe extern "C" fn(c_int) -> !>(INDEX)(status) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quit_is_inserted_only_between_commands() {
        let lines = [
            ("run 10 & \r\n", false),
            ("pre no\n", true),
            ("print \"\"\"a\n", false),
            ("b\n", false),
            ("\"\"\" \"\"\"c\"\"\"\n", true),
            ("the start of a long line", false),
            (" and its end\n", true),
        ];
        let mut state = LineState::default();
        for (line, expected) in lines {
            state = state.advance(line.as_bytes());
            assert_eq!(state.can_insert_quit(), expected, "{line}");
        }
    }
}
