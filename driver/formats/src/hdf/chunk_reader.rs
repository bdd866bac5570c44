//! Fetching a dataset's chunks, so that they can be read without the HDF5 library's lock.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use hdf5::Dataset;
use hdf5::filters::Filter;
use kohort_model::Result;

use super::chunk_decoder::{ChunkDecoder, Codec, DECODE_BUFFER_BYTES, StreamFactory};
use super::raw_chunks::{ChunkLocation, LARGE_CHUNK_BYTES, query_location, read_raw_chunk};
use super::storage::ArrayStorage;
use super::time_axis::{ChunkOrigin, TimeAxis};
use crate::read_ahead::FrameFile;

/// The library finds a chunk's address by a linear search. Each chunk in that search costs as much
/// time as copying this many bytes.
const SEARCH_COST_BYTES: usize = 64;
/// The library is faster for unfiltered chunks with fewer atoms.
const MIN_ATOMS_PER_CHUNK: usize = 256;

/// The values of one chunk.
pub(super) enum Chunk<'a> {
    /// The values are stored unfiltered in the file.
    Unfiltered {
        address: u64,
    },
    Encoded(ChunkDecoder<'a>),
}

/// How a chunk's stored bytes are accessed.
#[derive(Clone, Copy)]
enum ChunkAccess {
    /// The dataset is a single chunk in the file.
    Contiguous { address: u64 },
    /// The library returns the chunk's address, and the chunk is read from the file.
    ByAddress,
    /// The library copies the chunk into memory.
    ByCopy,
}

/// The chunks of a dataset.
pub(super) struct ChunkReader {
    dataset: Dataset,
    pub file: FrameFile,
    time_axis: TimeAxis,
    /// The numbers of frames, atoms and components in a chunk.
    pub chunk_shape: [usize; 3],
    value_bytes: usize,
    filters: Vec<Filter>,
    access: ChunkAccess,
    /// The locations of the chunks that contain the latest frame.
    locations: Mutex<HashMap<ChunkOrigin, Option<ChunkLocation>>>,
}

impl ChunkReader {
    /// Returns `None` for a dataset that should be read through the library.
    pub fn new(storage: &ArrayStorage) -> Result<Option<Self>> {
        let filters = storage.dataset.filters();
        let Some(access) = choose_access(storage, &filters)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            dataset: storage.dataset.clone(),
            file: FrameFile::new(File::open(storage.dataset.filename())?),
            time_axis: storage.time_axis,
            chunk_shape: storage.chunk_shape.unwrap_or(storage.shape),
            value_bytes: storage.value_bytes,
            filters,
            access,
            locations: Mutex::default(),
        }))
    }

    /// Whether every chunk that was written is [`Chunk::Unfiltered`].
    pub fn is_directly_readable(&self) -> bool {
        match self.access {
            ChunkAccess::Contiguous { .. } => true,
            ChunkAccess::ByAddress => self.filters.is_empty(),
            ChunkAccess::ByCopy => false,
        }
    }

    /// Fetches the chunk at `origin`; `None` if it was never written or cannot be fetched.
    pub fn fetch_chunk(&self, origin: ChunkOrigin) -> Option<Chunk<'_>> {
        match self.access {
            ChunkAccess::Contiguous { address } => Some(Chunk::Unfiltered { address }),
            ChunkAccess::ByAddress => self.fetch_by_address(origin),
            ChunkAccess::ByCopy => self.fetch_by_copy(origin),
        }
    }

    fn fetch_by_address(&self, origin: ChunkOrigin) -> Option<Chunk<'_>> {
        let location = self.find_location(origin)?;
        let address = location.address;
        if self.filters.is_empty() {
            return Some(Chunk::Unfiltered { address });
        }
        let file = self.file.track_read(address, location.stored_bytes);
        let open_stream: StreamFactory = Box::new(move || {
            let reader = PositionalReader { file, address }.take(location.stored_bytes);
            Box::new(BufReader::with_capacity(DECODE_BUFFER_BYTES, reader))
        });
        Some(Chunk::Encoded(
            self.create_decoder(open_stream, location.skipped_filters),
        ))
    }

    fn fetch_by_copy(&self, origin: ChunkOrigin) -> Option<Chunk<'_>> {
        let coordinates = self.time_axis.to_chunk_coordinates(origin);
        let chunk = read_raw_chunk(&self.dataset, coordinates, self.decoded_bytes())?;
        let bytes = Rc::<[u8]>::from(chunk.bytes);
        let open_stream: StreamFactory = Box::new(move || Box::new(Cursor::new(bytes.clone())));
        Some(Chunk::Encoded(
            self.create_decoder(open_stream, chunk.skipped_filters),
        ))
    }

    fn decoded_bytes(&self) -> usize {
        self.chunk_shape.iter().product::<usize>() * self.value_bytes
    }

    fn create_decoder<'a>(
        &self,
        open_stream: StreamFactory<'a>,
        skipped_filters: u32,
    ) -> ChunkDecoder<'a> {
        let mut codec = Codec::None;
        let mut plane_count = 1;
        for (index, filter) in self.filters.iter().enumerate() {
            if (skipped_filters >> index) & 1 != 0 {
                continue;
            }
            match filter {
                Filter::Shuffle => plane_count = self.value_bytes,
                Filter::LZF => codec = Codec::Lzf,
                _ => codec = Codec::Deflate,
            }
        }
        ChunkDecoder::new(open_stream, codec, plane_count, self.decoded_bytes())
    }

    fn find_location(&self, origin: ChunkOrigin) -> Option<ChunkLocation> {
        let mut locations = self
            .locations
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let cached_frame = locations
            .keys()
            .next()
            .map(|cached_origin| cached_origin[0]);
        if cached_frame != Some(origin[0]) {
            locations.clear();
        }
        let coordinates = self.time_axis.to_chunk_coordinates(origin);
        *locations
            .entry(origin)
            .or_insert_with(|| query_location(&self.dataset, coordinates))
    }
}

/// Chooses the fastest access to a dataset with `filters`; `None` if that is the library's own.
fn choose_access(storage: &ArrayStorage, filters: &[Filter]) -> Result<Option<ChunkAccess>> {
    // Versions of the library differ on whether an address includes the user block.
    let has_reliable_addresses = storage.dataset.file()?.userblock() == 0;
    let chunk_shape = storage.chunk_shape.unwrap_or(storage.shape);
    let chunk_bytes = chunk_shape
        .into_iter()
        .try_fold(storage.value_bytes, usize::checked_mul)
        .unwrap_or_default();
    let compression = filters.strip_prefix(&[Filter::Shuffle]).unwrap_or(filters);
    let has_supported_filters = matches!(compression, [] | [Filter::Deflate(_) | Filter::LZF]);
    let has_small_chunks = chunk_shape[1] < MIN_ATOMS_PER_CHUNK.min(storage.shape[1]);
    if chunk_bytes == 0 || !has_supported_filters || has_small_chunks && filters.is_empty() {
        return Ok(None);
    }

    if storage.chunk_shape.is_none() {
        return Ok(match storage.dataset.offset() {
            Some(address) if has_reliable_addresses => Some(ChunkAccess::Contiguous { address }),
            _ => None,
        });
    }
    let chunk_count = (0..3)
        .map(|axis| storage.shape[axis].div_ceil(chunk_shape[axis]))
        .fold(1, usize::saturating_mul);
    let is_search_cheaper = chunk_count < chunk_bytes / SEARCH_COST_BYTES;
    let avoids_copy = filters.is_empty() || chunk_bytes > LARGE_CHUNK_BYTES;
    if has_reliable_addresses && is_search_cheaper && avoids_copy {
        Ok(Some(ChunkAccess::ByAddress))
    } else {
        Ok(Some(ChunkAccess::ByCopy))
    }
}

/// Reads a file from `address` on without moving its cursor, so that threads can share it.
struct PositionalReader<'a> {
    file: &'a File,
    address: u64,
}

impl Read for PositionalReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.file.read_at(buffer, self.address)?;
        self.address += byte_count as u64;
        Ok(byte_count)
    }
}
