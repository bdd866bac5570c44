//! The outliers of a finished result: F×M elements, padded with NaN and −1.

use hdf5::{Dataset, H5Type, Hyperslab, SliceOrIndex};
use kohort_model::field_schema::{OUTLIER_COUNT_ELEMENT, STORED_OUTLIER_COUNT_ELEMENT};
use kohort_model::record::{Outliers, RunMetadata};
use kohort_model::{Error, Result, ensure};
use ndarray::{ArrayViewD, IxDyn};

use crate::hdf::h5md::{H5mdWriter, open_element};

const OUTLIERS_GROUP: &str = "outliers";
/// The frames and the outliers in a chunk. Chunks that hold only padding take no space.
const CHUNK_SHAPE: [usize; 2] = [16; 2];

/// The `value` datasets of the outliers and of their counts.
pub struct OutlierDatasets {
    /// The number of outliers in each frame.
    pub total_count: Dataset,
    /// The number of those that are stored.
    pub stored_count: Dataset,
    position: Dataset,
    velocity: Dataset,
    mass: Dataset,
    id: Dataset,
    neuron: Dataset,
}

impl OutlierDatasets {
    /// Creates the elements for frames with up to `max_count` outliers.
    pub fn create(file: &H5mdWriter, run_metadata: &RunMetadata, max_count: usize) -> Result<Self> {
        // A chunked dataset cannot be empty.
        let row_length = max_count.max(1);
        let scalars = ElementFactory {
            file,
            shape: &[row_length],
        };
        let vectors = ElementFactory {
            file,
            shape: &[row_length, 3],
        };
        let units = &run_metadata.units;
        let create_count =
            |name| file.create_element::<i64>(&format!("observables/{name}"), &[], None);
        Ok(Self {
            total_count: create_count(OUTLIER_COUNT_ELEMENT)?,
            stored_count: create_count(STORED_OUTLIER_COUNT_ELEMENT)?,
            position: if run_metadata.shift == [0.0; 3] {
                vectors.create_element("position", f32::NAN, units.length.as_deref())?
            } else {
                vectors.create_element("position", f64::NAN, units.length.as_deref())?
            },
            velocity: vectors.create_element("velocity", f32::NAN, units.velocity.as_deref())?,
            mass: scalars.create_element("mass", f32::NAN, units.mass.as_deref())?,
            id: scalars.create_element("id", -1_i64, None)?,
            neuron: scalars.create_element("neuron", -1_i32, None)?,
        })
    }

    /// Opens the elements.
    pub fn open(file: &hdf5::File) -> Result<Self> {
        let open_count = |name| open_element(file, &format!("observables/{name}"));
        let open_values = |name| open_element(file, &format!("{OUTLIERS_GROUP}/{name}"));
        Ok(Self {
            total_count: open_count(OUTLIER_COUNT_ELEMENT)?,
            stored_count: open_count(STORED_OUTLIER_COUNT_ELEMENT)?,
            position: open_values("position")?,
            velocity: open_values("velocity")?,
            mass: open_values("mass")?,
            id: open_values("id")?,
            neuron: open_values("neuron")?,
        })
    }

    /// Writes the `outliers` of `frame`, without their counts.
    pub fn write_outliers(&self, frame: usize, outliers: &Outliers) -> Result<()> {
        let count = outliers.id.len();
        if count == 0 {
            return Ok(());
        }
        let row = RowPrefix { frame, count };
        row.write_values(&self.position, outliers.position.as_flattened())?;
        row.write_values(&self.velocity, outliers.velocity.as_flattened())?;
        row.write_values(&self.mass, &outliers.mass)?;
        row.write_values(&self.id, &outliers.id)?;
        row.write_values(&self.neuron, &outliers.neuron)
    }

    /// Reads the `count` outliers of `frame`.
    pub fn read_outliers(&self, frame: usize, count: usize) -> Result<Outliers> {
        if count == 0 {
            return Ok(Outliers::default());
        }
        let row = RowPrefix { frame, count };
        let positions = row.read_values::<f64>(&self.position, &[3])?;
        let velocities = row.read_values::<f32>(&self.velocity, &[3])?;
        Ok(Outliers {
            position: bytemuck::cast_slice(&positions).to_vec(),
            velocity: bytemuck::cast_slice(&velocities).to_vec(),
            mass: row.read_values(&self.mass, &[])?,
            id: row.read_values(&self.id, &[])?,
            neuron: row.read_values(&self.neuron, &[])?,
        })
    }
}

/// Creates padded elements with `shape` in each frame.
struct ElementFactory<'a> {
    file: &'a H5mdWriter,
    shape: &'a [usize],
}

impl ElementFactory<'_> {
    fn create_element<T: H5Type>(
        &self,
        name: &str,
        padding: T,
        unit: Option<&str>,
    ) -> Result<Dataset> {
        let path = format!("{OUTLIERS_GROUP}/{name}");
        self.file
            .create_sparse_element(&path, self.shape, &CHUNK_SHAPE, padding, unit)
    }
}

/// The first `count` entries of `frame`.
struct RowPrefix {
    frame: usize,
    count: usize,
}

impl RowPrefix {
    fn select_entries(&self, dataset: &Dataset) -> Hyperslab {
        let mut axes = vec![SliceOrIndex::from(..); dataset.ndim()];
        axes[0] = self.frame.into();
        axes[1] = (..self.count).into();
        axes.into()
    }

    fn write_values<T: H5Type>(&self, dataset: &Dataset, values: &[T]) -> Result<()> {
        let shape = [&[self.count], &dataset.shape()[2..]].concat();
        let array = ArrayViewD::from_shape(shape, values).map_err(Error::from_library)?;
        Ok(dataset.write_slice(array, self.select_entries(dataset))?)
    }

    /// Reads the entries, each of which must have `entry_shape`.
    fn read_values<T: H5Type>(&self, dataset: &Dataset, entry_shape: &[usize]) -> Result<Vec<T>> {
        let shape = dataset.shape();
        ensure!(
            shape.get(2..) == Some(entry_shape) && shape[1] >= self.count,
            "{} has the shape {shape:?}, which does not hold {} outliers",
            dataset.name(),
            self.count
        );
        let values = dataset.read_slice::<T, _, IxDyn>(self.select_entries(dataset))?;
        Ok(values.into_raw_vec_and_offset().0)
    }
}
