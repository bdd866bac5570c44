//! The outliers and relocations of a run.

use kohort_model::FormatVersion;
use kohort_model::field_schema::FieldId;
use kohort_model::record::RunMetadata;
use serde::Serialize;

/// The counts that `kohort info` and a run's summary share. Each is `None` if the run does not
/// record it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct EventCounts {
    /// The maximum number of outliers in a frame, stored or not.
    #[serde(rename = "max_outliers", skip_serializing_if = "Option::is_none")]
    pub max_outlier_count: Option<u64>,
    /// The number of times that a neuron has been relocated, up to the last frame.
    #[serde(rename = "relocations", skip_serializing_if = "Option::is_none")]
    pub relocation_count: Option<u64>,
}

impl EventCounts {
    /// `generation_sum` is `Record::sum_generations` of the last frame.
    pub(crate) fn new(
        run_metadata: &RunMetadata,
        max_outlier_count: u64,
        generation_sum: Option<u64>,
    ) -> Self {
        let mut counts = Self::default();
        if run_metadata.format_version != FormatVersion::V1 {
            counts.max_outlier_count = Some(max_outlier_count);
        }
        // A property can have the field's name.
        let descriptor = run_metadata.find_descriptor(FieldId::Generation.name());
        if descriptor.is_some() {
            counts.relocation_count = generation_sum;
        }
        counts
    }
}
