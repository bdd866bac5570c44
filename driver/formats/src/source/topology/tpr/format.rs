//! The registry entry of TPR files.

use super::reader::read_tpr;
use crate::source::topology::format::{Recognizer, TopologyFormat};

/// A file starts with an XDR string, whose text follows two big-endian lengths.
const VERSION_TEXT_OFFSET: usize = 8;

pub const FORMAT: TopologyFormat = TopologyFormat {
    name: "TPR",
    recognize: Recognizer::Binary(has_signature),
    read: |request| read_tpr(request.path),
};

fn has_signature(prefix: &[u8]) -> bool {
    let version_text = prefix.get(VERSION_TEXT_OFFSET..).unwrap_or_default();
    version_text.starts_with(b"VERSION") && prefix[0] == 0
}
