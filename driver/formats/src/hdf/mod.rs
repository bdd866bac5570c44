//! HDF5 access that the readers and writers of several formats share.
//!
//! The HDF5 library has one global lock, so it would let only one thread read or decompress. Where
//! a dataset's type and filters allow, its chunks are therefore located through the library and
//! then read directly, on all threads.

mod access;
mod array;
mod band;
mod chunk_decoder;
mod chunk_reader;
mod datatype;
mod direct_reader;
pub(crate) mod element_layout;
pub mod h5md;
mod lzf;
mod raw_chunks;
mod row_cache;
mod storage;
mod time_axis;
mod virtual_sources;

pub(crate) use self::access::{
    is_hdf5, open, open_dataset, read_text_attribute, read_text_attributes,
};
pub(crate) use self::array::FrameArray;
pub(crate) use self::time_axis::TimeAxis;
