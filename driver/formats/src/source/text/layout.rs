//! The roles of the columns in the rows of a frame.

use kohort_model::elements;
use kohort_model::frame::{AtomKind, MotionData};

use super::fields::{Separator, parse_number, to_integer};

/// The part of an atom's kind that a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LabelRole {
    Type,
    Name,
    Element,
    AtomicNumber,
    /// XYZ's first column, into which writers put a type number, a name or an element.
    Any,
}

impl LabelRole {
    /// Stores in `kind` the label in `field`.
    pub fn apply_field(self, field: &[u8], has_decimal_comma: bool, kind: &mut AtomKind) {
        let integer = parse_number(field, has_decimal_comma).and_then(to_integer);
        let text = integer.map_or_else(
            || String::from_utf8_lossy(field).into(),
            |integer| integer.to_string(),
        );
        let is_element = elements::is_unambiguous_symbol(&text);
        match self {
            _ if text.is_empty() => {}
            Self::Type => kind.type_name = Some(text),
            Self::Any | Self::Element if integer.is_some() => {
                _ = kind.type_name.get_or_insert(text)
            }
            Self::Element | Self::Any if is_element => kind.element = Some(text),
            Self::Name | Self::Element | Self::Any => kind.name = Some(text),
            Self::AtomicNumber => {
                kind.element = integer
                    .and_then(|integer| elements::find_symbol(integer.try_into().ok()?))
                    .map(String::from);
            }
        }
    }
}

/// The columns of a frame, with the column index of each role.
#[derive(Clone, Debug, Default)]
pub struct ColumnLayout {
    pub names: Vec<String>,
    pub separator: Separator,
    pub has_decimal_comma: bool,
    /// An axis without a column is zero.
    pub position: [Option<usize>; 3],
    /// For coordinates that are fractions of the cell: an origin, and what one unit of each adds to
    /// it.
    pub scale: Option<([f64; 3], [[f64; 3]; 3])>,
    pub velocity: [Option<usize>; 3],
    /// Whether there are velocities that lack a component, and so are not used.
    pub has_partial_velocity: bool,
    pub mass: Option<usize>,
    pub labels: Vec<(usize, LabelRole)>,
    /// Other columns that hold no numbers.
    pub text_columns: Vec<usize>,
    /// The column whose value identifies the frame of a table's row.
    pub key: Option<usize>,
    /// Whether a position may be NaN or empty, as in a scan.
    pub allows_missing_points: bool,
    /// Whether a spreadsheet's `Total` could stand in the first column, among numbers.
    pub may_have_summary_row: bool,
    /// The columns of the mask of movable atoms: none, one, or one per axis.
    pub move_mask: Vec<usize>,
}

impl ColumnLayout {
    /// Finds the column with the first of `names` that is present, ignoring case.
    pub fn find_column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.names
                .iter()
                .position(|candidate| candidate.eq_ignore_ascii_case(name))
        })
    }

    /// Lists the names of the columns that a property can use.
    pub fn list_numeric_names(&self) -> Vec<String> {
        let is_text = |column| {
            self.text_columns.contains(&column)
                || self.labels.iter().any(|&(candidate, label)| {
                    candidate == column
                        && matches!(label, LabelRole::Name | LabelRole::Element | LabelRole::Any)
                })
        };
        let names = self.names.iter().enumerate();
        names
            .filter(|&(column, name)| !name.is_empty() && !is_text(column))
            .map(|(_, name)| name.clone())
            .collect()
    }

    /// Whether elements are stated by their numbers, which no type label can be mistaken for.
    pub fn has_atomic_numbers(&self) -> bool {
        self.labels
            .iter()
            .any(|&(_, label)| label == LabelRole::AtomicNumber)
    }

    /// Finds the column of the atoms' numeric ids. The points of a scan have none.
    pub fn find_id_column(&self) -> Option<usize> {
        let column = self.find_column(&["id"])?;
        (!self.allows_missing_points && !self.text_columns.contains(&column)).then_some(column)
    }

    /// Returns whether there is z but no vz, which is valid only while z is zero.
    pub fn must_be_flat(&self) -> bool {
        self.position[2].is_some() && matches!(self.velocity, [Some(_), Some(_), None])
    }

    /// Drops the velocity columns unless they cover every axis of the system, and returns the
    /// available motion data.
    pub fn resolve_velocity_columns(&mut self, is_flat: bool) -> MotionData {
        if self.velocity[..2].contains(&None) || self.must_be_flat() && !is_flat {
            self.has_partial_velocity = std::mem::take(&mut self.velocity) != [None; 3];
            return MotionData::Unknown;
        }
        MotionData::Velocities(1.0)
    }

    /// Returns 2 if there is neither a z nor a vz column.
    pub fn dimension(&self) -> Option<u8> {
        (self.position[2].is_none() && self.velocity[2].is_none()).then_some(2)
    }

    /// Parses the number in `column` of `row`.
    pub fn parse_column(&self, row: &[u8], column: Option<usize>) -> Option<f64> {
        parse_number(
            self.separator.split_fields(row).nth(column?)?,
            self.has_decimal_comma,
        )
    }

    /// Parses the frame key of a table's `row`.
    pub fn parse_key(&self, row: &[u8]) -> Option<f64> {
        self.parse_column(row, self.key)
            .filter(|key| key.is_finite())
    }

    /// Returns whether `row` has every column and does not end in an incomplete number.
    pub fn is_complete(&self, row: &[u8]) -> bool {
        let last = self.names.len() - 1;
        self.separator
            .split_fields(row)
            .nth(last)
            .is_some_and(|field| match field {
                [] => self.names[last].is_empty(),
                [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => {
                    parse_number(field, self.has_decimal_comma).is_some()
                }
                _ => true,
            })
    }
}
