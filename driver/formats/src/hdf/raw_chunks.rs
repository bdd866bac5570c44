//! The HDF5 library's calls on single chunks, which the `hdf5` crate does not wrap.

#![expect(unsafe_code, reason = "the HDF5 crate does not wrap these calls")]

use std::ffi::c_int;

use hdf5::Dataset;
use hdf5_sys::h5::HADDR_UNDEF;
use hdf5_sys::h5d::{H5Dget_chunk_info_by_coord, H5Dread_chunk1};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5P_DEFAULT;

// `hdf5_sys` lacks this function, which the library has had since version 1.10.2.
unsafe extern "C" {
    fn H5Dget_chunk_storage_size(dataset: hid_t, offset: *const u64, bytes: *mut u64) -> c_int;
}

/// A larger chunk is not copied into memory if it can be located by its address.
pub(super) const LARGE_CHUNK_BYTES: usize = 1 << 20;
/// No filter expands a chunk to twice the sum of its size and this overhead.
const MAX_FILTER_OVERHEAD_BYTES: u64 = 512;

/// The location of a chunk in its file.
#[derive(Clone, Copy)]
pub(super) struct ChunkLocation {
    pub address: u64,
    pub stored_bytes: u64,
    /// A bit for each filter that was not applied to the chunk.
    pub skipped_filters: u32,
}

/// A chunk as it is stored.
pub(super) struct RawChunk {
    pub bytes: Vec<u8>,
    /// A bit for each filter that was not applied to the chunk.
    pub skipped_filters: u32,
}

/// Returns the location of the chunk at `coordinates`, or `None` if it was never written.
pub(super) fn query_location(dataset: &Dataset, coordinates: [u64; 3]) -> Option<ChunkLocation> {
    let mut location = ChunkLocation {
        address: HADDR_UNDEF,
        stored_bytes: 0,
        skipped_filters: 0,
    };
    // SAFETY: the dataset is open and has at most three axes, each output is a live local, and the
    // lock is held.
    let status = hdf5::sync::sync(|| unsafe {
        H5Dget_chunk_info_by_coord(
            dataset.id(),
            coordinates.as_ptr(),
            &mut location.skipped_filters,
            &mut location.address,
            &mut location.stored_bytes,
        )
    });
    (status >= 0 && location.address != HADDR_UNDEF).then_some(location)
}

/// Reads the chunk at `coordinates`. Returns `None` if it was never written, or if it is too large
/// to decode to `decoded_bytes`.
pub(super) fn read_raw_chunk(
    dataset: &Dataset,
    coordinates: [u64; 3],
    decoded_bytes: usize,
) -> Option<RawChunk> {
    let stored_bytes = query_stored_bytes(dataset, coordinates)?;
    if stored_bytes / 2 >= decoded_bytes as u64 + MAX_FILTER_OVERHEAD_BYTES {
        return None;
    }
    let mut chunk = RawChunk {
        bytes: vec![0; stored_bytes as usize],
        skipped_filters: 0,
    };
    // SAFETY: as in `query_location`, and the buffer has the size that the library has just
    // returned for this chunk.
    let status = hdf5::sync::sync(|| unsafe {
        H5Dread_chunk1(
            dataset.id(),
            H5P_DEFAULT,
            coordinates.as_ptr(),
            &mut chunk.skipped_filters,
            chunk.bytes.as_mut_ptr().cast(),
        )
    });
    (status >= 0).then_some(chunk)
}

/// Returns the stored size of the chunk at `coordinates`. In a dataset without filters, even a
/// chunk that was never written has one.
pub(super) fn query_stored_bytes(dataset: &Dataset, coordinates: [u64; 3]) -> Option<u64> {
    let mut stored_bytes = 0;
    // SAFETY: as in `query_location`.
    let status = hdf5::sync::sync(|| unsafe {
        H5Dget_chunk_storage_size(dataset.id(), coordinates.as_ptr(), &mut stored_bytes)
    });
    (status >= 0 && stored_bytes > 0).then_some(stored_bytes)
}
