//! The packet format, which `packet.js` decodes: the length of a JSON header, that header, and the
//! arrays to which it refers.

use bytemuck::Pod;
use kohort_core::point::{narrow, sub};
use serde_json::{Value, json};

/// The alignment of each array, which lets the page use it without a copy.
const ALIGNMENT_BYTES: usize = 8;

/// An element type of JavaScript's typed arrays.
pub(crate) trait ArrayElement: Pod {
    /// The name of the type in `packet.js`.
    const TYPE_NAME: &str;
}

macro_rules! impl_array_element {
    ($($element:ty),*) => {$(
        impl ArrayElement for $element {
            const TYPE_NAME: &str = stringify!($element);
        }
    )*};
}
impl_array_element!(u8, u32, f32, f64);

#[derive(Default)]
pub(crate) struct PacketBuilder {
    array_bytes: Vec<u8>,
}

impl PacketBuilder {
    /// Appends an array, and returns its reference for the header.
    pub fn add_array<T: ArrayElement>(&mut self, values: &[T]) -> Value {
        let offset = self.array_bytes.len();
        self.array_bytes
            .extend_from_slice(bytemuck::cast_slice(values));
        let padded_len = self.array_bytes.len().next_multiple_of(ALIGNMENT_BYTES);
        self.array_bytes.resize(padded_len, 0);
        json!({ "$array": T::TYPE_NAME, "offset": offset, "length": values.len() })
    }

    /// Appends `points` minus `shift`, in single precision.
    pub fn add_points(&mut self, points: &[[f64; 3]], shift: [f64; 3]) -> Value {
        let coordinates: Vec<_> = points
            .iter()
            .flat_map(|&point| narrow::<f32>(sub(point, shift)))
            .collect();
        self.add_array(&coordinates)
    }

    /// Returns the encoded packet.
    pub fn finish(self, header: &Value) -> Vec<u8> {
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(ALIGNMENT_BYTES), b' ');
        let header_len = (header.len() as u64).to_le_bytes();
        [&header_len[..], &header, &self.array_bytes].concat()
    }
}
