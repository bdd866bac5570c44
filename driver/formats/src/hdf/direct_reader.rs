//! Reading rows from a dataset's chunks on all threads, without the HDF5 library.

use std::collections::VecDeque;
use std::io::Read;

use kohort_model::Result;

use super::band::ReadRequest;
use super::chunk_decoder::{ChunkDecoder, ChunkSlice};
use super::chunk_reader::{Chunk, ChunkReader};
use super::datatype::detect_layout;
use super::row_cache::{CachedRows, RowCache};
use super::storage::ArrayStorage;
use crate::numbers::{NumericType, NumericValue, ROWS_PER_TASK, RowLayout, StoredArray, read_rows};

/// The memory that may be used to avoid decoding a chunk again, at any atom count.
const MIN_CACHE_BYTES: usize = 8 << 20;
/// The maximum number of passes over a shuffled chunk for one read.
const MAX_SHUFFLED_PASS_COUNT: usize = 4;

/// The outcome of [`DirectReader::read_band`].
pub(super) enum BandStatus {
    Complete,
    /// A chunk was never written or cannot be fetched.
    MissingChunk,
}

/// A reader of a dataset with a standard numeric type and supported filters.
pub(super) struct DirectReader {
    /// The layout of a single value.
    value_layout: RowLayout,
    chunk_reader: ChunkReader,
    row_cache: RowCache,
    frame_count: usize,
}

impl DirectReader {
    /// Returns `None` for a dataset that should be read through the library.
    pub fn new(storage: &ArrayStorage) -> Result<Option<Self>> {
        let Some(value_layout) = detect_layout(&storage.dataset.dtype()?) else {
            return Ok(None);
        };
        let Some(chunk_reader) = ChunkReader::new(storage)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            value_layout,
            chunk_reader,
            row_cache: RowCache::default(),
            frame_count: storage.shape[0],
        }))
    }

    pub fn atoms_per_chunk(&self) -> usize {
        self.chunk_reader.chunk_shape[1]
    }

    /// Whether the values are unfiltered `f32`.
    pub fn is_raw_f32(&self) -> bool {
        self.value_layout.numeric_type == NumericType::F32
            && self.chunk_reader.is_directly_readable()
    }

    /// Marks the end of a frame's reads, and starts prefetching the next frame.
    pub fn end_frame(&self) {
        self.chunk_reader.file.end_frame();
    }

    /// Counts the later frames in the chunks of `request` that fit in the row cache.
    pub fn count_cacheable_frames(&self, request: &ReadRequest, atom_count: usize) -> usize {
        let [chunk_frames, _, chunk_components] = self.chunk_reader.chunk_shape;
        let numeric_type = self.value_layout.numeric_type;
        let component_count = request.components.len();
        let row_bytes =
            component_count.next_multiple_of(chunk_components) * numeric_type.byte_count();
        let frame_bytes = row_bytes.saturating_mul(atom_count);
        let mut capacity = MIN_CACHE_BYTES / frame_bytes.max(1);
        // One frame of single-precision vectors may be cached at any size.
        if numeric_type == NumericType::F32 && component_count > 1 {
            capacity = capacity.max(1);
        }
        let remaining_in_chunk = chunk_frames - 1 - request.frame % chunk_frames;
        let remaining_in_dataset = self.frame_count.saturating_sub(request.frame + 1);
        capacity.min(remaining_in_chunk).min(remaining_in_dataset)
    }

    /// Reads a `band` into `output`. From each chunk that it decodes, it also caches the band's
    /// rows in the next `cached_frame_count` frames.
    pub fn read_band<T: NumericValue, const W: usize>(
        &self,
        band: &ReadRequest,
        cached_frame_count: usize,
        output: &mut [[T; W]],
    ) -> Result<BandStatus> {
        let [chunk_frames, chunk_atoms, chunk_components] = self.chunk_reader.chunk_shape;
        let first_frame = band.frame - band.frame % chunk_frames;
        let first_atom = band.first_atom - band.first_atom % chunk_atoms;
        let components = &band.components;
        let aligned_start = components.start - components.start % chunk_components;
        for first_component in (aligned_start..components.end).step_by(chunk_components) {
            let layout = self.create_row_layout(band, first_component);
            let cache_key = [band.first_atom, first_component];
            let byte_count = output.len() * layout.row_bytes();
            if let Some(bytes) = self.row_cache.take_rows(cache_key, band.frame, byte_count) {
                convert_cached_rows(&bytes, &layout, output)?;
                continue;
            }
            match self
                .chunk_reader
                .fetch_chunk([first_frame, first_atom, first_component])
            {
                None => return Ok(BandStatus::MissingChunk),
                Some(Chunk::Unfiltered { address }) => {
                    let array = StoredArray {
                        offset: address,
                        layout,
                    };
                    let first_row = self.get_row_index(band.frame, band.first_atom);
                    read_rows(&self.chunk_reader.file, &[array], first_row, output)?;
                }
                Some(Chunk::Encoded(decoder)) => {
                    let later_rows =
                        self.decode_band(decoder, &layout, band, cached_frame_count, output)?;
                    self.row_cache.insert_rows(cache_key, later_rows);
                }
            }
        }
        Ok(BandStatus::Complete)
    }

    /// Creates the layout that selects the band's components from the chunk that starts at
    /// `first_component`.
    fn create_row_layout(&self, band: &ReadRequest, first_component: usize) -> RowLayout {
        let width = self.chunk_reader.chunk_shape[2];
        let start = band.components.start.max(first_component);
        let end = band.components.end.min(first_component + width);
        RowLayout {
            width,
            selected_columns: start - first_component..end - first_component,
            output_column: start - band.components.start,
            ..self.value_layout
        }
    }

    /// Returns the index of the row of `atom` in `frame` within its chunk.
    fn get_row_index(&self, frame: usize, atom: usize) -> usize {
        let [chunk_frames, chunk_atoms, _] = self.chunk_reader.chunk_shape;
        frame % chunk_frames * chunk_atoms + atom % chunk_atoms
    }

    /// Decodes `band` into `output`, and returns its rows in the next `cached_frame_count` frames.
    fn decode_band<T: NumericValue, const W: usize>(
        &self,
        mut decoder: ChunkDecoder,
        layout: &RowLayout,
        band: &ReadRequest,
        cached_frame_count: usize,
        output: &mut [[T; W]],
    ) -> Result<VecDeque<CachedRows>> {
        let row_bytes = layout.row_bytes();
        let get_offset = |frame| self.get_row_index(frame, band.first_atom) * row_bytes;
        let mut later_rows: VecDeque<_> = (band.frame + 1..=band.frame + cached_frame_count)
            .map(|frame| CachedRows {
                frame,
                bytes: vec![0; output.len() * row_bytes],
            })
            .collect();
        let rows_per_block = if layout.matches::<T, W>() || cached_frame_count > 0 {
            output.len()
        } else if decoder.is_shuffled() {
            // Each block costs a pass over the chunk, so it may use as much memory as the output.
            let max_block_bytes = MIN_CACHE_BYTES.max(size_of_val(output));
            let min_row_count = output.len().div_ceil(MAX_SHUFFLED_PASS_COUNT);
            max_block_bytes.div_ceil(row_bytes).max(min_row_count)
        } else {
            ROWS_PER_TASK
        };

        let mut scratch = Vec::new();
        for (block_index, block) in output.chunks_mut(rows_per_block).enumerate() {
            let offset = get_offset(band.frame) + block_index * rows_per_block * row_bytes;
            layout.fill(block, &mut scratch, |buffer| {
                let mut slices = vec![ChunkSlice { offset, buffer }];
                slices.extend(later_rows.iter_mut().map(|rows| ChunkSlice {
                    offset: get_offset(rows.frame),
                    buffer: &mut rows.bytes,
                }));
                decoder.read_slices(&mut slices)
            })?;
        }
        decoder.finish()?;
        Ok(later_rows)
    }
}

fn convert_cached_rows<T: NumericValue, const W: usize>(
    mut bytes: &[u8],
    layout: &RowLayout,
    output: &mut [[T; W]],
) -> Result<()> {
    let mut scratch = Vec::new();
    for block in output.chunks_mut(ROWS_PER_TASK) {
        layout.fill(block, &mut scratch, |buffer| Ok(bytes.read_exact(buffer)?))?;
    }
    Ok(())
}
