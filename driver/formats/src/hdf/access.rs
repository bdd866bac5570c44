//! Opening HDF5 files and datasets, and reading text attributes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hdf5::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5::{Attribute, Dataset, Group, H5Type, Location};
use kohort_model::{Error, Result, ensure, invalid_data};

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
/// The size of a user block is a power of two, from this one on.
const MIN_USER_BLOCK_BYTES: u64 = 512;
/// A longer fixed-length string is truncated.
const MAX_FIXED_STRING_BYTES: usize = 256;

/// Whether `file` has HDF5's signature, at its start or after a user block.
pub(crate) fn is_hdf5(file: &File) -> io::Result<bool> {
    let file_bytes = file.metadata()?.len();
    let mut bytes = [0; SIGNATURE.len()];
    let mut offset = 0;
    while offset + bytes.len() as u64 <= file_bytes {
        file.read_exact_at(&mut bytes, offset)?;
        if bytes == SIGNATURE {
            return Ok(true);
        }
        offset = (2 * offset).max(MIN_USER_BLOCK_BYTES);
    }
    Ok(false)
}

/// Opens a file for reading, even while its writer holds a lock on it.
pub(crate) fn open(path: &Path) -> Result<hdf5::File> {
    hdf5::File::with_options()
        .with_fapl(|access| access.file_locking(false))
        .open(path)
        .map_err(convert_open_error)
}

fn convert_open_error(error: hdf5::Error) -> Error {
    if error.to_string().contains("truncated") {
        invalid_data!("the file is truncated: it is shorter than its HDF5 header says")
    } else {
        invalid_data!(
            "the HDF5 file is damaged, of a later HDF5 version, or its writer did not close it: \
             {error}"
        )
    }
}

/// Opens the dataset `name` of `group`. The error distinguishes a missing dataset from one that
/// this version of the library cannot open.
pub(crate) fn open_dataset(group: &Group, name: &str) -> Result<Dataset> {
    ensure!(group.link_exists(name), "it has no `{name}`");
    let (major, minor, patch) = hdf5::library_version();
    group.dataset(name).map_err(|error| {
        invalid_data!(
            "HDF5 version {major}.{minor}.{patch} cannot open its `{name}` ({error}); if a later \
             version wrote it, write it without `libver=\"latest\"`, or convert it with that \
             version's `h5repack --low=0 --high=2`"
        )
    })
}

/// Reads the strings of the attribute `name`, in any string type. Returns none if it is missing or
/// has another type.
pub(crate) fn read_text_attributes(location: &Location, name: &str) -> Vec<String> {
    let Ok(attribute) = location.attr(name) else {
        return Vec::new();
    };
    match attribute
        .dtype()
        .and_then(|datatype| datatype.to_descriptor())
    {
        Ok(TypeDescriptor::FixedAscii(_)) => {
            read_strings(&attribute, FixedAscii::<MAX_FIXED_STRING_BYTES>::as_bytes)
        }
        Ok(TypeDescriptor::FixedUnicode(_)) => {
            read_strings(&attribute, FixedUnicode::<MAX_FIXED_STRING_BYTES>::as_bytes)
        }
        Ok(TypeDescriptor::VarLenAscii) => read_strings(&attribute, VarLenAscii::as_bytes),
        Ok(TypeDescriptor::VarLenUnicode) => read_strings(&attribute, VarLenUnicode::as_bytes),
        _ => Vec::new(),
    }
}

/// Reads the first string of the attribute `name`, unless that is missing or empty.
pub(crate) fn read_text_attribute(location: &Location, name: &str) -> Option<String> {
    let text = read_text_attributes(location, name).into_iter().next()?;
    (!text.is_empty()).then_some(text)
}

fn read_strings<T: H5Type>(attribute: &Attribute, as_bytes: fn(&T) -> &[u8]) -> Vec<String> {
    let values = attribute.read_raw::<T>().unwrap_or_default();
    values
        .iter()
        .map(|value| String::from_utf8_lossy(as_bytes(value)).trim().to_owned())
        .collect()
}
