//! The status and the error message of a call.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use kohort_model::{Error, ErrorKind, Remedy, Result, invalid_data};

/// The call succeeded.
pub const KOHORT_OK: c_int = 0;
/// The call failed; `kohort_error` returns the cause.
pub const KOHORT_FAILED: c_int = 1;
/// The arguments or the configuration are invalid; `kohort_error` returns the cause.
pub const KOHORT_WRONG_USAGE: c_int = 2;

thread_local! {
    static LAST_ERROR_MESSAGE: RefCell<CString> = RefCell::default();
}

unsafe extern "C" {
    fn feholdexcept(environment: *mut c_void) -> c_int;
    fn fesetenv(environment: *const c_void) -> c_int;
}

/// Returns the message of this thread's latest failed call. It is valid until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn kohort_error() -> *const c_char {
    LAST_ERROR_MESSAGE.with_borrow(|message| message.as_ptr())
}

/// Runs the `body` of an exported function, and converts its error or its panic into a status.
pub(super) fn run_ffi_call(body: impl FnOnce() -> Result<()>) -> c_int {
    let outcome = run_without_float_traps(|| catch_unwind(AssertUnwindSafe(body)));
    let error = match outcome {
        Ok(Ok(())) => return KOHORT_OK,
        Ok(Err(error)) => error,
        Err(_) => invalid_data!("an internal error in kohort"),
    };
    let message = format_error(&error).replace('\0', " ");
    LAST_ERROR_MESSAGE.set(CString::new(message).unwrap_or_default());
    match error.kind() {
        ErrorKind::Usage => KOHORT_WRONG_USAGE,
        _ => KOHORT_FAILED,
    }
}

/// Runs `body` with the caller's floating-point traps disabled, and then restores them.
fn run_without_float_traps<T>(body: impl FnOnce() -> T) -> T {
    let mut saved_environment = [0_u128; 16];
    // SAFETY: the buffer is larger and more strictly aligned than any system's `fenv_t`.
    unsafe { feholdexcept(saved_environment.as_mut_ptr().cast()) };
    let output = body();
    // SAFETY: `feholdexcept` has initialized the buffer.
    unsafe { fesetenv(saved_environment.as_ptr().cast()) };
    output
}

/// Formats `error`, with the flag of `kohort_open` that resolves an output conflict.
fn format_error(error: &Error) -> String {
    let ErrorKind::OutputConflict(remedy) = error.kind() else {
        return error.to_string();
    };
    let advice = match remedy {
        Remedy::Replace => "pass KOHORT_FORCE to replace it, or name another file",
        Remedy::Restart => "pass KOHORT_FORCE instead of KOHORT_RESUME to start again",
        Remedy::Resume => "then pass KOHORT_RESUME",
        Remedy::ResumeOrReplace => {
            "pass KOHORT_RESUME to continue it, or KOHORT_FORCE to start again"
        }
    };
    format!("{error}; {advice}")
}
