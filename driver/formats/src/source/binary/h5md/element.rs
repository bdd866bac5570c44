//! An H5MD *element*: a constant dataset, or a time series of samples with its own steps.

use std::cell::RefCell;
use std::collections::HashMap;

use hdf5::{Dataset, Group, H5Type};
use kohort_model::{Context, Result, ensure};
use ndarray::IxDyn;

use crate::hdf::element_layout::{STEP, TIME, VALUE};
use crate::hdf::h5md::select_frames;
use crate::hdf::{self, FrameArray, TimeAxis};
use crate::numbers::NumericValue;

/// The steps of more samples would exhaust the memory.
const MAX_SAMPLE_COUNT: usize = 1 << 28;
/// Above this count, the file must have at least one byte for each sample.
const MAX_UNSTORED_SAMPLES: u64 = 1 << 20;
/// The batch size for small samples. A call to the library costs as much as reading ten of them.
const SAMPLES_PER_BATCH: usize = 64;
/// The number of atoms that are compared with the fill value to detect an unwritten sample.
const PROBED_ATOM_COUNT: usize = 256;

/// Orders the samples of an element, also across resets of the step counter.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampleKey {
    /// The number of times that the step has failed to increase, up to this sample.
    reset_count: u32,
    pub step: i64,
}

fn create_sample_keys(steps: &[i64]) -> Vec<SampleKey> {
    let mut keys = Vec::with_capacity(steps.len());
    let mut reset_count = 0;
    for (index, &step) in steps.iter().enumerate() {
        if index > 0 && step <= steps[index - 1] {
            reset_count += 1;
        }
        keys.push(SampleKey { reset_count, step });
    }
    keys
}

struct TimeSeries {
    group: Group,
    keys: Vec<SampleKey>,
}

pub(super) struct Element {
    pub value: Dataset,
    /// `None` if the element is constant.
    series: Option<TimeSeries>,
    /// The latest batch of small samples, by index.
    cached_samples: RefCell<HashMap<usize, Vec<f64>>>,
}

impl Element {
    /// Opens the member `name` of `parent`, if it exists and has a sample.
    pub fn open(parent: &Group, name: &str) -> Result<Option<Self>> {
        if !parent.link_exists(name) {
            return Ok(None);
        }
        let element = match parent.group(name) {
            Ok(group) => {
                Self::open_series(group).with_context(|| format!("{}/{name}", parent.name()))?
            }
            Err(_) => Self {
                value: hdf::open_dataset(parent, name).with_context(|| parent.name())?,
                series: None,
                cached_samples: RefCell::default(),
            },
        };
        if element.sample_keys().is_some_and(<[_]>::is_empty) {
            return Ok(None);
        }
        Ok(Some(element))
    }

    fn open_series(group: Group) -> Result<Self> {
        let value = hdf::open_dataset(&group, VALUE)?;
        let sample_count = *value
            .shape()
            .first()
            .context("its `value` has no axis of frames")?;
        ensure!(
            sample_count <= MAX_SAMPLE_COUNT,
            "it claims {sample_count} frames; the limit is {MAX_SAMPLE_COUNT}"
        );
        let file_bytes = group.file()?.size();
        ensure!(
            sample_count as u64 <= file_bytes.max(MAX_UNSTORED_SAMPLES),
            "it claims {sample_count} frames in a file of {file_bytes} bytes"
        );
        let steps =
            read_time_axis::<i64>(&group, STEP, sample_count, |interval, index, offset| {
                interval.wrapping_mul(index).wrapping_add(offset)
            })?;
        let steps = steps.unwrap_or_else(|| (0..sample_count as i64).collect());
        let keys = create_sample_keys(&steps);
        Ok(Self {
            value,
            series: Some(TimeSeries { group, keys }),
            cached_samples: RefCell::default(),
        })
    }

    /// The key of each complete sample; `None` if the element is constant.
    pub fn sample_keys(&self) -> Option<&[SampleKey]> {
        Some(&self.series.as_ref()?.keys)
    }

    /// Reads the time of each sample that has one.
    pub fn read_times(&self) -> Result<Vec<f64>> {
        let Some(TimeSeries { group, keys }) = &self.series else {
            return Ok(Vec::new());
        };
        let times = read_time_axis::<f64>(group, TIME, keys.len(), |interval, index, offset| {
            interval * index as f64 + offset
        })?;
        Ok(times.unwrap_or_default())
    }

    pub fn read_time_unit(&self) -> Option<String> {
        let times = self.series.as_ref()?.group.dataset(TIME).ok()?;
        hdf::read_text_attribute(&times, "unit")
    }

    pub fn read_unit(&self) -> Option<String> {
        hdf::read_text_attribute(&self.value, "unit")
            .or_else(|| hdf::read_text_attribute(&self.series.as_ref()?.group, "unit"))
    }

    /// Returns the index of the sample with exactly this `key`.
    pub fn find_sample(&self, key: SampleKey) -> Option<usize> {
        match self.sample_keys() {
            Some(keys) => keys.binary_search(&key).ok(),
            None => Some(0),
        }
    }

    /// Returns the index of the last sample at or before `key`, or else 0.
    pub fn find_latest_sample(&self, key: SampleKey) -> usize {
        let keys = self.sample_keys().unwrap_or_default();
        keys.partition_point(|&sample_key| sample_key <= key)
            .saturating_sub(1)
    }

    /// Reads all numbers of the latest sample at `key`, which has a shape of at most 3 × 3.
    pub fn read_small_sample(&self, key: SampleKey) -> Result<Vec<f64>> {
        let index = self.find_latest_sample(key);
        let mut cache = self.cached_samples.borrow_mut();
        if !cache.contains_key(&index) {
            // A damaged later sample must not fail the current frame.
            let samples = self
                .read_batch(index, SAMPLES_PER_BATCH)
                .or_else(|_| self.read_batch(index, 1))?;
            *cache = (index..).zip(samples).collect();
        }
        let sample = cache.get(&index).cloned();
        sample.with_context(|| format!("{} has no sample {index}", self.value.name()))
    }

    /// Reads up to `max_count` small samples, starting at `first_index`.
    fn read_batch(&self, first_index: usize, max_count: usize) -> Result<Vec<Vec<f64>>> {
        let shape = self.value.shape();
        let sample_shape = &shape[usize::from(self.series.is_some())..];
        ensure!(
            sample_shape.len() <= 2 && sample_shape.iter().all(|length| (1..=3).contains(length)),
            "{} has the shape {shape:?}",
            self.value.name()
        );
        if self.series.is_none() {
            return Ok(vec![self.value.read_raw()?]);
        }
        let selection = select_frames(
            &self.value,
            first_index..shape[0].min(first_index + max_count),
        );
        let samples = self.value.read_slice::<f64, _, IxDyn>(selection)?;
        Ok(samples
            .outer_iter()
            .map(|sample| sample.iter().copied().collect())
            .collect())
    }
}

/// An element with a row for each atom.
pub(super) struct AtomElement {
    pub element: Element,
    pub array: FrameArray,
}

impl AtomElement {
    /// Opens the member `name` of a particle `group`, if it exists and has a sample.
    pub fn open(group: &Group, name: &str) -> Result<Option<Self>> {
        let Some(element) = Element::open(group, name)? else {
            return Ok(None);
        };
        let time_axis = match element.series {
            Some(_) => TimeAxis::Present,
            None => TimeAxis::Absent,
        };
        let array = FrameArray::new(element.value.clone(), time_axis)?;
        Ok(Some(Self { element, array }))
    }

    /// Fills `output` with one `component` of a sample, starting at `first_atom`.
    pub fn read_component<T: NumericValue>(
        &self,
        sample_index: usize,
        first_atom: usize,
        component: usize,
        output: &mut [T],
    ) -> Result<()> {
        let rows = bytemuck::cast_slice_mut(output);
        self.array
            .read::<T, 1>(sample_index, first_atom, component, rows)
    }

    /// [`Self::read_component`] for the latest sample at `key`.
    pub fn read_latest<T: NumericValue>(
        &self,
        key: SampleKey,
        first_atom: usize,
        component: usize,
        output: &mut [T],
    ) -> Result<()> {
        let sample_index = self.element.find_latest_sample(key);
        self.read_component(sample_index, first_atom, component, output)
    }

    /// Counts the samples, without trailing ones that were allocated but never written.
    pub fn count_written_samples(&self) -> usize {
        let Some(keys) = self.element.sample_keys() else {
            return 1;
        };
        let last_written = (0..keys.len()).rfind(|&index| !self.is_unwritten(keys, index));
        last_written.map_or(0, |index| index + 1)
    }

    fn is_unwritten(&self, keys: &[SampleKey], index: usize) -> bool {
        let fill_value = self.array.fill_value();
        let atom_count = self.array.atom_count();
        // If its step was written, a sample of fill values has no atoms, or all at the origin.
        if index == 0 || keys[index].step > keys[index - 1].step {
            return fill_value.is_none()
                && !self
                    .array
                    .storage()
                    .find_unwritten_ranges(index, 0..atom_count.min(1))
                    .is_empty();
        }
        let fill_bits = fill_value.unwrap_or_default().to_bits();
        let mut probe = vec![[0.0_f64; 2]; PROBED_ATOM_COUNT.min(atom_count)];
        let result = self.array.read(index, 0, 0, &mut probe);
        result.is_ok()
            && probe
                .as_flattened()
                .iter()
                .all(|value| value.to_bits() == fill_bits)
    }
}

/// Reads the `step` or `time` of up to `sample_count` samples. A scalar dataset is a fixed
/// interval, from which `compute_value(interval, index, offset)` derives each value.
fn read_time_axis<T: H5Type + Copy + Default>(
    group: &Group,
    name: &str,
    sample_count: usize,
    compute_value: fn(T, i64, T) -> T,
) -> Result<Option<Vec<T>>> {
    if !group.link_exists(name) {
        return Ok(None);
    }
    let dataset = hdf::open_dataset(group, name)?;
    if dataset.is_scalar() {
        let interval = dataset.read_scalar()?;
        let offsets = dataset
            .attr("offset")
            .and_then(|offset| offset.read_raw::<T>());
        let offset = offsets
            .unwrap_or_default()
            .first()
            .copied()
            .unwrap_or_default();
        let values = (0..sample_count as i64).map(|index| compute_value(interval, index, offset));
        return Ok(Some(values.collect()));
    }
    ensure!(
        dataset.ndim() == 1,
        "its `{name}` has the shape {:?}",
        dataset.shape()
    );
    let values = dataset.read_slice_1d(..sample_count.min(dataset.size()))?;
    Ok(Some(values.to_vec()))
}
