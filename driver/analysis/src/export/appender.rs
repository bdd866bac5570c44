//! Buffered appending to many HDF5 datasets, since each call to the library has a fixed cost.

use std::collections::BTreeMap;

use bytemuck::Pod;
use hdf5::{Dataset, H5Type};
use kohort_formats::hdf::h5md::write_frames;
use kohort_model::Result;

/// The buffer capacity of each dataset.
const MAX_BUFFER_BYTES: usize = 1 << 18;

/// Datasets that grow along their first axis, keyed by path.
#[derive(Default)]
pub(super) struct DatasetAppender {
    datasets: BTreeMap<String, BufferedDataset>,
}

impl DatasetAppender {
    /// Appends rows to the dataset at `path`, and returns its previous number of rows.
    /// `create_dataset` is called on the first use of `path`.
    pub fn append_rows<T: H5Type + Pod>(
        &mut self,
        path: &str,
        values: &[T],
        create_dataset: impl FnOnce() -> Result<Dataset>,
    ) -> Result<usize> {
        if let Some(dataset) = self.datasets.get_mut(path) {
            return dataset.append_rows(values);
        }
        let dataset = BufferedDataset::new::<T>(create_dataset()?);
        self.datasets
            .entry(path.into())
            .or_insert(dataset)
            .append_rows(values)
    }

    /// Flushes and closes the datasets.
    pub fn finish(self) -> Result<()> {
        for mut dataset in self.datasets.into_values() {
            (dataset.flush)(&mut dataset)?;
        }
        Ok(())
    }
}

struct BufferedDataset {
    dataset: Dataset,
    values_per_row: usize,
    written_row_count: usize,
    buffered_row_count: usize,
    buffer: Vec<u8>,
    /// [`Self::flush_buffer`], instantiated for the element type of the dataset.
    flush: fn(&mut Self) -> Result<()>,
}

impl BufferedDataset {
    fn new<T: H5Type + Pod>(dataset: Dataset) -> Self {
        Self {
            values_per_row: dataset.shape()[1..].iter().product(),
            dataset,
            written_row_count: 0,
            buffered_row_count: 0,
            buffer: Vec::new(),
            flush: Self::flush_buffer::<T>,
        }
    }

    fn append_rows<T: H5Type + Pod>(&mut self, values: &[T]) -> Result<usize> {
        let previous_row_count = self.written_row_count + self.buffered_row_count;
        if self.buffer.len() + size_of_val(values) > MAX_BUFFER_BYTES {
            self.flush_buffer::<T>()?;
        }
        if size_of_val(values) > MAX_BUFFER_BYTES {
            self.write_rows(values)?;
        } else if !values.is_empty() {
            self.buffer.extend_from_slice(bytemuck::cast_slice(values));
            self.buffered_row_count += values.len() / self.values_per_row;
        }
        Ok(previous_row_count)
    }

    fn flush_buffer<T: H5Type + Pod>(&mut self) -> Result<()> {
        let values: Vec<T> = bytemuck::pod_collect_to_vec(&self.buffer);
        self.buffer.clear();
        self.buffered_row_count = 0;
        if values.is_empty() {
            return Ok(());
        }
        self.write_rows(&values)
    }

    fn write_rows<T: H5Type>(&mut self, values: &[T]) -> Result<()> {
        let first_row = self.written_row_count;
        self.written_row_count += values.len() / self.values_per_row;
        let mut shape = self.dataset.shape();
        if shape[0] < self.written_row_count {
            shape[0] = self.written_row_count;
            self.dataset.resize(shape)?;
        }
        write_frames(&self.dataset, first_row, values)
    }
}
