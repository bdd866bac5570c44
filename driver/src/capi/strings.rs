//! Strings that a C caller passes.

use std::ffi::{CStr, c_char};

/// Returns the bytes of `string` without the terminator, or `None` if it is null.
///
/// # Safety
///
/// `string` is null, or is a null-terminated string that is valid for `'a`.
pub(super) unsafe fn borrow_c_string<'a>(string: *const c_char) -> Option<&'a [u8]> {
    if string.is_null() {
        return None;
    }
    // SAFETY: by this function's contract.
    Some(unsafe { CStr::from_ptr(string) }.to_bytes())
}
