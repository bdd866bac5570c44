//! Parsing of a batch of rows into columns.

use fearless_simd::Level;
use kohort_model::{Error, Result, bail, ensure, invalid_data};

use super::decimals::DecimalParser;
use super::field_index::FieldIndex;
use super::fields::{Separator, is_row, parse_logical, parse_number, quote};
use super::labels::KindResolver;
use super::layout::ColumnLayout;

/// What the fields of a column must contain.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnRequirement {
    Ignored,
    /// A number that may be missing.
    OptionalNumber,
    FiniteNumber,
    /// Anything; NaN unless it is a number.
    Identifier,
    /// True or false, as 1 or 0.
    Logical,
    /// Anything but the label of a spreadsheet's summary row.
    NotSummaryLabel,
}

#[derive(Default)]
pub struct RowBatch {
    pub row_count: usize,
    /// The values of each column; unspecified for columns that are not parsed.
    pub numbers: Vec<Vec<f64>>,
    /// For each row the index of its kind, if there are labels.
    pub kinds: Vec<u32>,
    field_index: FieldIndex,
    decimal_parser: DecimalParser,
}

impl RowBatch {
    /// Replaces the batch with the complete lines in `text`. An error is returned with the index of
    /// its line.
    pub fn parse(
        &mut self,
        simd_level: Level,
        text: &[u8],
        layout: &ColumnLayout,
        requirements: &[ColumnRequirement],
        kind_resolver: &mut KindResolver,
    ) -> Result<(), (usize, Error)> {
        self.numbers.resize(requirements.len(), Vec::new());
        if self
            .parse_columns(simd_level, text, layout, requirements, kind_resolver)
            .is_some()
        {
            return Ok(());
        }
        self.row_count = 0;
        for column in &mut self.numbers {
            column.clear();
        }
        self.kinds.clear();
        let mut fields = Vec::new();
        for (line_index, line) in text.split(|&byte| byte == b'\n').enumerate() {
            if is_row(line) {
                self.parse_row(line, layout, requirements, kind_resolver, &mut fields)
                    .map_err(|error| (line_index, error))?;
            }
        }
        Ok(())
    }

    /// The vectorized path. Returns `None` for irregular or invalid text.
    fn parse_columns(
        &mut self,
        simd_level: Level,
        text: &[u8],
        layout: &ColumnLayout,
        requirements: &[ColumnRequirement],
        kind_resolver: &mut KindResolver,
    ) -> Option<()> {
        self.field_index
            .build(simd_level, text, layout.separator, requirements.len())?;
        self.row_count = self.field_index.row_count();
        let mark = if layout.has_decimal_comma { b',' } else { b'.' };
        for (column, &requirement) in requirements
            .iter()
            .enumerate()
            .filter(|(_, requirement)| **requirement != ColumnRequirement::Ignored)
        {
            let numbers = &mut self.numbers[column];
            if requirement == ColumnRequirement::NotSummaryLabel {
                let starts_with_letter = |[start, _]: [u16; 2]| {
                    self.field_index.bytes_after::<1>(start)[0].is_ascii_alphabetic()
                };
                if self.field_index.column(column).any(starts_with_letter) {
                    return None;
                }
            } else if requirement == ColumnRequirement::Logical {
                numbers.clear();
                for row in 0..self.row_count {
                    numbers.push(parse_logical(self.field_index.field(row, column))?.into());
                }
            } else if !self.decimal_parser.parse_column(
                simd_level,
                &self.field_index,
                column,
                mark,
                numbers,
            ) {
                for (row, value) in numbers
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, value)| value.is_nan())
                {
                    let field = self.field_index.field(row, column);
                    *value = match parse_number(field, layout.has_decimal_comma) {
                        Some(number) if number.is_finite() => number,
                        _ if requirement == ColumnRequirement::Identifier
                            && !is_summary_row(layout, column, field) =>
                        {
                            f64::NAN
                        }
                        _ => return None,
                    };
                }
            }
        }
        let kind_count = if layout.labels.is_empty() {
            0
        } else {
            self.row_count
        };
        self.kinds.resize(kind_count, 0);
        kind_resolver.resolve_kinds(&self.field_index, &mut self.kinds);
        self.check_values(layout, 0).ok()
    }

    /// The scalar path, which parses any valid row and reports the error in an invalid one.
    fn parse_row<'t>(
        &mut self,
        row: &'t [u8],
        layout: &ColumnLayout,
        requirements: &[ColumnRequirement],
        kind_resolver: &mut KindResolver,
        fields: &mut Vec<&'t [u8]>,
    ) -> Result<()> {
        fields.clear();
        fields.extend(layout.separator.split_fields(row));
        let trailing_fields = fields
            .iter()
            .skip(requirements.len())
            .take_while(|field| !field.starts_with(b"#"));
        let extra_count = trailing_fields
            .filter(|field| {
                !field.is_empty() && !matches!(layout.separator, Separator::FixedWidth(_))
            })
            .count();
        if fields.len() < requirements.len() || extra_count > 0 {
            bail!(
                "expected {} columns, found {} in {}",
                requirements.len(),
                fields.len(),
                quote(row)
            );
        }
        for (column, (&requirement, &field)) in requirements.iter().zip(&*fields).enumerate() {
            self.numbers[column].push(match requirement {
                ColumnRequirement::NotSummaryLabel | ColumnRequirement::Identifier
                    if is_summary_row(layout, column, field) =>
                {
                    bail!("{} is a summary row; remove it", quote(row))
                }
                ColumnRequirement::Ignored | ColumnRequirement::NotSummaryLabel => continue,
                ColumnRequirement::Logical => parse_logical(field)
                    .ok_or_else(|| {
                        invalid_data!(
                            "expected T or F for `{}`, found {}",
                            layout.names[column],
                            quote(field)
                        )
                    })?
                    .into(),
                ColumnRequirement::Identifier => {
                    parse_number(field, layout.has_decimal_comma).unwrap_or(f64::NAN)
                }
                ColumnRequirement::OptionalNumber if matches!(field, b"" | b"NA") => f64::NAN,
                _ => parse_number(field, layout.has_decimal_comma)
                    .filter(|number| {
                        number.is_finite() || requirement == ColumnRequirement::OptionalNumber
                    })
                    .ok_or_else(|| invalid_number_error(layout, column, field))?,
            });
        }
        if !layout.labels.is_empty() {
            self.kinds
                .push(kind_resolver.resolve_kind(|column| fields[column]));
        }
        self.row_count += 1;
        self.check_values(layout, self.row_count - 1)
    }

    /// Validates z and the masses from `first_row` on.
    fn check_values(&self, layout: &ColumnLayout, first_row: usize) -> Result<()> {
        let values = |column: Option<usize>| {
            column
                .map_or(&[][..], |column| &self.numbers[column][first_row..])
                .iter()
        };
        let z_column = if layout.must_be_flat() {
            layout.position[2]
        } else {
            None
        };
        ensure!(
            values(z_column).all(|&z| z == 0.0),
            "z is not zero here, but there is no `vz` beside `vx` and `vy`"
        );
        ensure!(
            values(layout.mass).all(|&mass| mass >= 0.0),
            "the mass is negative"
        );
        Ok(())
    }
}

/// Whether `field`, in `column`, is the label of a spreadsheet's summary row.
fn is_summary_row(layout: &ColumnLayout, column: usize, field: &[u8]) -> bool {
    if column > 0 || !layout.may_have_summary_row {
        return false;
    }
    let label = field.to_ascii_lowercase();
    ["total", "grand total", "sum", "mean", "average"]
        .iter()
        .any(|word| label.starts_with(word.as_bytes()))
}

fn invalid_number_error(layout: &ColumnLayout, column: usize, field: &[u8]) -> Error {
    let mark = match layout.has_decimal_comma {
        true if field.contains(&b'.') => {
            " with a decimal comma, as before, and no thousands separator"
        }
        false if field.contains(&b',') => " with a decimal point and no thousands separator",
        _ => "",
    };
    invalid_data!(
        "expected a finite number{mark} for `{}`, found {}",
        layout.names[column],
        quote(field)
    )
}
