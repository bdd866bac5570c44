//! Sending text and measurements over the serial line.

use kohort_core::wire;

use crate::board;

pub fn send_text(text: &str) {
    for &byte in text.as_bytes() {
        board::put(byte);
    }
}

/// Sends a line of `#`, `name`, and `values` in hexadecimal.
pub fn send_report(name: &str, values: &[u32]) {
    board::put(b'#');
    send_text(name);
    for &value in values {
        wire::send_word(value.into(), &mut board::put);
    }
    board::put(b'\n');
}
