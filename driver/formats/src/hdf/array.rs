//! Reading a range of atoms in one frame of a dataset.

use std::ops::Range;

use hdf5::dataset::FillValue;
use hdf5::{Dataset, Hyperslab, SliceOrIndex};
use kohort_model::frame::PositionBuffer;
use kohort_model::{Context, Result, ensure};
use ndarray::IxDyn;
use rayon::prelude::*;

use super::band::ReadRequest;
use super::datatype::fits_f32;
use super::direct_reader::{BandStatus, DirectReader};
use super::storage::ArrayStorage;
use super::time_axis::TimeAxis;
use crate::numbers::NumericValue;

/// The minimum number of atoms in one read through the library.
const MIN_ATOMS_PER_SLAB: usize = 1 << 18;

/// A dataset of numbers, viewed as frames × atoms × components.
pub(crate) struct FrameArray {
    storage: ArrayStorage,
    /// `None` if the dataset is read through the library.
    direct_reader: Option<DirectReader>,
}

impl FrameArray {
    /// Wraps a dataset with an axis of atoms. An axis of frames precedes that if `time_axis` is
    /// present, and an axis of components may follow it.
    pub fn new(dataset: Dataset, time_axis: TimeAxis) -> Result<Self> {
        let storage = ArrayStorage::new(dataset, time_axis)?;
        let direct_reader = DirectReader::new(&storage)?;
        Ok(Self {
            storage,
            direct_reader,
        })
    }

    pub fn storage(&self) -> &ArrayStorage {
        &self.storage
    }

    /// The number of frames; 1 without a time axis.
    pub fn frame_count(&self) -> usize {
        self.storage.shape[0]
    }

    pub fn atom_count(&self) -> usize {
        self.storage.shape[1]
    }

    /// The number of components.
    pub fn width(&self) -> usize {
        self.storage.shape[2]
    }

    /// Whether the values are unfiltered `f32`, so that reading a range of atoms costs only their
    /// own bytes.
    pub fn is_raw_f32(&self) -> bool {
        self.direct_reader
            .as_ref()
            .is_some_and(DirectReader::is_raw_f32)
    }

    /// The fill value, if the writer defined one.
    pub fn fill_value(&self) -> Option<f64> {
        let properties = self.storage.dataset.dcpl().ok()?;
        match properties.fill_value_defined() {
            FillValue::UserDefined => properties.fill_value_as(),
            _ => None,
        }
    }

    /// Reads the positions of `atoms` in `frame`, in their stored precision.
    pub fn read_positions(
        &self,
        frame: usize,
        atoms: Range<usize>,
        output: &mut PositionBuffer,
    ) -> Result<()> {
        if self
            .storage
            .dataset
            .dtype()
            .is_ok_and(|datatype| fits_f32(&datatype))
        {
            self.read(frame, atoms.start, 0, output.resize_single(atoms.len())?)
        } else {
            self.read(frame, atoms.start, 0, output.resize_double(atoms.len())?)
        }
    }

    /// Fills `output` with `W` components of consecutive atoms in `frame`. Components that the
    /// dataset lacks are zero.
    pub fn read<T: NumericValue, const W: usize>(
        &self,
        frame: usize,
        first_atom: usize,
        first_component: usize,
        output: &mut [[T; W]],
    ) -> Result<()> {
        let dataset = &self.storage.dataset;
        ensure!(
            first_atom + output.len() <= self.atom_count(),
            "{} has only {} atoms",
            dataset.name(),
            self.atom_count()
        );
        let request = ReadRequest {
            frame,
            first_atom,
            components: first_component..self.width().min(first_component + W),
        };
        if request.components.len() < W {
            output.fill([T::default(); W]);
        }
        let outcome = match &self.direct_reader {
            Some(reader) => self.read_directly(reader, &request, output),
            None => self.read_via_hdf5(&request, output),
        };
        outcome.with_context(|| format!("cannot read {}", dataset.name()))
    }

    /// Marks the end of a frame's reads, and starts prefetching the next frame.
    pub fn end_frame(&self) {
        if let Some(reader) = &self.direct_reader {
            reader.end_frame();
        }
    }

    fn read_directly<T: NumericValue, const W: usize>(
        &self,
        reader: &DirectReader,
        request: &ReadRequest,
        output: &mut [[T; W]],
    ) -> Result<()> {
        let cached_frame_count = reader.count_cacheable_frames(request, output.len());
        let bands = request.split_into_bands(reader.atoms_per_chunk(), output);
        bands.into_par_iter().try_for_each(|(band, output)| {
            match reader.read_band(&band, cached_frame_count, output)? {
                BandStatus::Complete => Ok(()),
                // The library returns the fill value, or the cause of the failure.
                BandStatus::MissingChunk => self.read_slab(&band, output),
            }
        })
    }

    fn read_via_hdf5<T: NumericValue, const W: usize>(
        &self,
        request: &ReadRequest,
        output: &mut [[T; W]],
    ) -> Result<()> {
        // A slab consists of complete chunks, so that the library decodes each only once.
        let atoms_per_chunk = self.storage.chunk_shape.map_or(1, |shape| shape[1]);
        let atoms_per_slab = MIN_ATOMS_PER_SLAB.next_multiple_of(atoms_per_chunk);
        for (slab, output) in request.split_into_bands(atoms_per_slab, output) {
            self.read_slab(&slab, output)?;
        }
        Ok(())
    }

    /// Reads `request` with one call of the library.
    fn read_slab<T: NumericValue, const W: usize>(
        &self,
        request: &ReadRequest,
        output: &mut [[T; W]],
    ) -> Result<()> {
        let dataset = &self.storage.dataset;
        let mut axes = Vec::<SliceOrIndex>::new();
        if self.storage.time_axis == TimeAxis::Present {
            axes.push((request.frame..request.frame + 1).into());
        }
        axes.push((request.first_atom..request.first_atom + output.len()).into());
        axes.push(request.components.clone().into());
        axes.truncate(dataset.ndim());
        let array = dataset.read_slice::<T, _, IxDyn>(Hyperslab::from(axes))?;
        let (values, _) = array.into_raw_vec_and_offset();
        let component_count = request.components.len();
        for (row, values) in output.iter_mut().zip(values.chunks_exact(component_count)) {
            row[..component_count].copy_from_slice(values);
        }
        Ok(())
    }
}
