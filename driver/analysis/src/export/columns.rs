//! The constraints that file formats place on columns.

use kohort_model::{Result, ensure};

use crate::column::deduplicate_names;
use crate::table::FrameTable;

/// Returns unique column names that consist of ASCII letters, digits and underscores, and differ
/// from `reserved_names`.
pub(super) fn sanitize_column_names(table: &FrameTable, reserved_names: &[&str]) -> Vec<String> {
    let is_invalid = |character: char| !character.is_ascii_alphanumeric();
    let names = table
        .columns
        .iter()
        .map(|column| column.name.replace(is_invalid, "_"));
    let all_names = reserved_names.iter().map(ToString::to_string).chain(names);
    deduplicate_names(all_names).split_off(reserved_names.len())
}

/// The column names of the first table, for formats that declare them once.
#[derive(Default)]
pub(super) struct ColumnSchema {
    expected_names: Option<Vec<String>>,
}

impl ColumnSchema {
    /// Fails if `table` has other columns than the first table that was validated.
    pub fn validate_table(&mut self, table: &FrameTable) -> Result<()> {
        let names: Vec<_> = table
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let expected_names = self.expected_names.get_or_insert_with(|| names.clone());
        ensure!(
            *expected_names == names,
            "frame {} has the columns {}, but the first frame has {}; export them separately, or \
             as .extxyz",
            table.frame_index,
            names.join(", "),
            expected_names.join(", ")
        );
        Ok(())
    }
}
