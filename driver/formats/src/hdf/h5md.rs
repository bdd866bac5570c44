//! Writing H5MD 1.1, in the form that MDAnalysis opens.

use std::ops::Range;
use std::path::Path;

use hdf5::types::{FixedAscii, VarLenUnicode};
use hdf5::{Dataset, Group, H5Type, Hyperslab, Location, SliceOrIndex};
use kohort_model::units::USUAL_LABELS;
use kohort_model::{Context, Error, Result};
use ndarray::ArrayViewD;

use super::element_layout::{STEP, TIME, VALUE, get_value_path};

/// The one particle group that MDAnalysis reads.
pub const PARTICLES: &str = "particles/trajectory";

/// An H5MD file whose elements all have the same, known frames.
pub struct H5mdWriter {
    file: hdf5::File,
    frame_count: usize,
}

impl H5mdWriter {
    /// Creates a file, with its box's boundaries and the step and time of each frame.
    pub fn create(
        path: &Path,
        periodic: [bool; 3],
        steps: &[i64],
        times: &[f64],
        time_unit: Option<&str>,
    ) -> Result<Self> {
        let file = hdf5::File::with_options()
            .with_fapl(|access| access.file_locking(false))
            .with_fcpl(|creation| creation.obj_track_times(false))
            .create(path)?;
        let writer = Self {
            file,
            frame_count: steps.len(),
        };
        writer.write_metadata()?;
        writer.write_box_attributes(periodic)?;
        writer.write_time_axis(steps, times, time_unit)?;
        Ok(writer)
    }

    fn write_metadata(&self) -> Result<()> {
        let h5md = self.require_group("h5md")?;
        h5md.new_attr_builder()
            .with_data(&[1, 1])
            .create("version")?;
        let author = self.require_group("h5md/author")?;
        write_text_attribute(&author, "name", "N/A")?;
        let creator = self.require_group("h5md/creator")?;
        write_text_attribute(&creator, "name", "kohort")?;
        write_text_attribute(&creator, "version", env!("CARGO_PKG_VERSION"))
    }

    fn write_box_attributes(&self, periodic: [bool; 3]) -> Result<()> {
        let group = self.require_group(&format!("{PARTICLES}/box"))?;
        group
            .new_attr::<i32>()
            .create("dimension")?
            .write_scalar(&3)?;
        let mut boundaries = Vec::new();
        for is_periodic in periodic {
            let name = if is_periodic { "periodic" } else { "none" };
            boundaries.push(FixedAscii::<8>::from_ascii(name).map_err(Error::from_library)?);
        }
        group
            .new_attr_builder()
            .with_data(&boundaries)
            .create("boundary")?;
        Ok(())
    }

    /// Writes the steps and times of the position element, to which all other elements link.
    fn write_time_axis(&self, steps: &[i64], times: &[f64], time_unit: Option<&str>) -> Result<()> {
        let position = self.require_group(&format!("{PARTICLES}/position"))?;
        position
            .new_dataset_builder()
            .with_data(steps)
            .create(STEP)?;
        let time = position
            .new_dataset_builder()
            .with_data(times)
            .create(TIME)?;
        if let Some(unit) = filter_mdanalysis_unit(time_unit) {
            write_text_attribute(&time, "unit", unit)?;
        }
        Ok(())
    }

    /// Opens the group at `path`, and creates it and its parents if they are missing.
    pub fn require_group(&self, path: &str) -> Result<Group> {
        let mut group = self.file.as_group()?;
        for name in path.split('/') {
            group = if group.link_exists(name) {
                group.group(name)?
            } else {
                group
                    .create_group_builder()
                    .obj_track_times(false)
                    .create(name)?
            };
        }
        Ok(group)
    }

    /// Creates a time-dependent element with `shape` in each frame, and returns the dataset to
    /// which its values must be written.
    pub fn create_element<T: H5Type>(
        &self,
        path: &str,
        shape: &[usize],
        unit: Option<&str>,
    ) -> Result<Dataset> {
        let builder = self.create_element_group(path)?.new_dataset::<T>();
        let value = builder
            .shape([&[self.frame_count], shape].concat())
            .create(VALUE)?;
        set_unit(value, unit)
    }

    /// Like [`Self::create_element`], for values that are `fill_value` until they are written. Only
    /// written chunks are stored; `chunk_limits` bounds their leading dimensions.
    pub(crate) fn create_sparse_element<T: H5Type>(
        &self,
        path: &str,
        shape: &[usize],
        chunk_limits: &[usize],
        fill_value: T,
        unit: Option<&str>,
    ) -> Result<Dataset> {
        let dataset_shape = [&[self.frame_count], shape].concat();
        let mut chunk_shape = dataset_shape.clone();
        for (length, &limit) in chunk_shape.iter_mut().zip(chunk_limits) {
            *length = limit.min(*length);
        }
        let value = self
            .create_element_group(path)?
            .new_dataset::<T>()
            .chunk(chunk_shape)
            .fill_value(fill_value)
            .shape(dataset_shape)
            .create(VALUE)?;
        set_unit(value, unit)
    }

    /// Creates the group of an element, with links to the steps and times.
    fn create_element_group(&self, path: &str) -> Result<Group> {
        let group = self.require_group(path)?;
        for name in [STEP, TIME] {
            if !group.link_exists(name) {
                group.link_hard(&format!("/{PARTICLES}/position/{name}"), name)?;
            }
        }
        Ok(group)
    }

    /// Flushes and closes the file, so that any deferred write error is reported. Its datasets must
    /// have been dropped.
    pub fn close(self) -> Result<()> {
        self.file.flush()?;
        Ok(self.file.close()?)
    }
}

fn set_unit(dataset: Dataset, unit: Option<&str>) -> Result<Dataset> {
    if let Some(unit) = unit {
        write_text_attribute(&dataset, "unit", unit)?;
    }
    Ok(dataset)
}

/// Opens the values of the element at `path`.
pub(crate) fn open_element(file: &hdf5::File, path: &str) -> Result<Dataset> {
    file.dataset(&get_value_path(path))
        .with_context(|| format!("it has no {path}"))
}

/// Returns a `unit` of length, time or velocity, unless MDAnalysis would reject a file with it.
pub fn filter_mdanalysis_unit(unit: Option<&str>) -> Option<&str> {
    unit.filter(|unit| USUAL_LABELS.contains(unit))
}

/// Sets a string attribute.
pub fn write_text_attribute(location: &Location, name: &str, text: &str) -> Result<()> {
    let value: VarLenUnicode = text.parse().map_err(Error::from_library)?;
    let attribute = location.new_attr::<VarLenUnicode>().create(name)?;
    Ok(attribute.write_scalar(&value)?)
}

/// Selects all values of `dataset` in `frames`.
pub(crate) fn select_frames(dataset: &Dataset, frames: Range<usize>) -> Hyperslab {
    let mut axes = vec![SliceOrIndex::from(..); dataset.ndim()];
    axes[0] = frames.into();
    axes.into()
}

/// Writes `values` as complete frames, from `first_frame` on.
pub fn write_frames<T: H5Type>(dataset: &Dataset, first_frame: usize, values: &[T]) -> Result<()> {
    let mut shape = dataset.shape();
    let values_per_frame: usize = shape[1..].iter().product();
    let frame_count = values.len() / values_per_frame.max(1);
    shape[0] = frame_count;
    let array = ArrayViewD::from_shape(shape, values).map_err(Error::from_library)?;
    let slab = select_frames(dataset, first_frame..first_frame + frame_count);
    Ok(dataset.write_slice(array, slab)?)
}
