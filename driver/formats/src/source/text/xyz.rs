//! XYZ files, plain and extended.

use std::path::{Path, PathBuf};

use kohort_model::config::InputConfig;
use kohort_model::frame::{FrameHeader, InputCell, MotionData};
use kohort_model::units::{ASE_SPEED, UnitStyle, Units};
use kohort_model::{Context, Result, bail, ensure};

use super::comment_metadata::CommentMetadata;
use super::fields::{Separator, is_count, is_row, parse_logical, parse_number, quote};
use super::format::{TextFormat, TextHeader};
use super::layout::{ColumnLayout, LabelRole};
use super::lines::LineReader;
use super::row_limit::RowLimit;
use super::xyz_origin::{check_quantity, is_extended, is_from_gpumd};
use crate::source::move_mask;

/// The maximum number of columns that `Properties` may declare.
const MAX_COLUMN_COUNT: usize = 1 << 16;

pub struct XyzFormat {
    /// `input.units`
    configured_style: Option<UnitStyle>,
    path: PathBuf,
}

/// Whether these lines start an XYZ file: a count and a comment, and not a count and then a cloud
/// of points.
pub fn matches_head(head: &[&[u8]]) -> bool {
    let count_numbers = |line: &[u8]| {
        Separator::Whitespace
            .split_fields(line)
            .try_fold(0, |count, x| parse_number(x, false).map(|_| count + 1))
    };
    match head[head
        .iter()
        .position(|line| is_row(line))
        .unwrap_or_default()..]
    {
        [count, comment, atom, ..] => {
            let first_number = Separator::Whitespace
                .split_fields(atom)
                .next()
                .and_then(|field| parse_number(field, false));
            let starts_with_coordinate =
                first_number.is_some_and(|x| x.fract() != 0.0) && !is_extended(comment);
            is_count(count)
                && !starts_with_coordinate
                && (count_numbers(comment) < Some(2)
                    || count_numbers(comment) != count_numbers(atom))
        }
        [count, ..] => is_count(count),
        [] => false,
    }
}

impl XyzFormat {
    pub fn new(input: &InputConfig, path: &Path) -> Self {
        Self {
            configured_style: input.units,
            path: path.into(),
        }
    }

    /// Returns the units of `momenta`. Only ASE writes them, and always in its own units.
    fn get_momentum_units(&self) -> (MotionData, Units) {
        let (factor, time) = match self.configured_style.map(UnitStyle::name) {
            Some("lj" | "ase") => return (MotionData::Momenta(1.0), Units::default()),
            Some("metal") => (1e3 * ASE_SPEED, "ps"),
            _ => (ASE_SPEED, "fs"),
        };
        (
            MotionData::Momenta(factor),
            Units {
                time: None,
                ..Units::from_molecular_labels("Angstrom", time)
            },
        )
    }
}

impl TextFormat for XyzFormat {
    fn name(&self) -> &'static str {
        "XYZ"
    }

    fn read_header(&mut self, lines: &mut LineReader) -> Result<Option<TextHeader>> {
        let Some(atom_count) = lines
            .read_row()?
            .map(|row| row.parse_atom_count())
            .transpose()?
        else {
            return Ok(None);
        };
        let Some((line, comment)) = lines
            .read_line()?
            .map(|span| (span.line, span.to_trimmed_string().into_owned()))
        else {
            return Ok(None);
        };
        let metadata = CommentMetadata::new(&comment);
        check_quantity(&self.path, &comment, &metadata)?;
        let mut layout = match metadata
            .get_value(&["Properties"])
            .filter(|properties| properties.contains(':'))
        {
            Some(properties) => {
                parse_properties(properties).with_context(|| format!("line {line}"))?
            }
            None if atom_count == 0 => create_plain_layout(4),
            None => {
                let Some(row) = lines.peek_row()? else {
                    return Ok(None);
                };
                match Separator::Whitespace
                    .split_fields(row.text)
                    .take_while(|field| !field.starts_with(b"#"))
                    .count()
                {
                    count @ 4.. => create_plain_layout(count),
                    _ => {
                        return lines.read_line()?.map_or(Ok(None), |row| {
                            Err(row.unexpected_line_error("an element or type, x, y and z"))
                        });
                    }
                }
            }
        };
        let momenta = find_vector_columns(&layout, &["momenta"]);
        let (motion, units) = if momenta.contains(&None) {
            layout.velocity =
                find_vector_columns(&layout, &["velo", "vel", "velocities", "velocity"]);
            let units = if is_from_gpumd(&metadata) {
                Units::from_molecular_labels("Angstrom", "fs")
            } else {
                Units::default()
            };
            (layout.resolve_velocity_columns(false), units)
        } else {
            layout.velocity = momenta;
            self.get_momentum_units()
        };
        let header = FrameHeader {
            // LAMMPS writes `Timestep:`, i-PI `Step:` and CP2K `i =`.
            step: metadata.parse_step(&["step", "timestep", "i"]),
            time: metadata.parse_number(&["time"]),
            atom_count,
            cell: parse_cell(&metadata).with_context(|| format!("line {line}"))?,
            motion,
        };
        Ok(Some(TextHeader {
            header,
            layout,
            row_limit: RowLimit::with_row_count(atom_count),
            units,
        }))
    }
}

/// Columns beyond the fourth may be velocities or forces, so they get no meaning.
fn create_plain_layout(column_count: usize) -> ColumnLayout {
    let more = (5..=column_count).map(|column| format!("column{column}"));
    ColumnLayout {
        names: ["species", "x", "y", "z"]
            .map(String::from)
            .into_iter()
            .chain(more)
            .collect(),
        position: [1, 2, 3].map(Some),
        labels: vec![(0, LabelRole::Any)],
        ..ColumnLayout::default()
    }
}

/// The layout that a value such as `species:S:1:pos:R:3` describes.
fn parse_properties(properties: &str) -> Result<ColumnLayout> {
    let mut layout = ColumnLayout::default();
    for property in properties.split(':').collect::<Vec<_>>().chunks(3) {
        let allowed_widths = 1..MAX_COLUMN_COUNT - layout.names.len();
        let width = property
            .get(2)
            .and_then(|width| width.parse().ok())
            .filter(|width| allowed_widths.contains(width));
        let (&[name, kind, _], Some(width)) = (property, width) else {
            bail!(
                "expected name:type:columns in `Properties`, found {}",
                quote(property.join(":").as_bytes())
            );
        };
        for component in 0..width {
            if !matches!(kind, "R" | "r" | "I" | "i") {
                layout.text_columns.push(layout.names.len());
            }
            layout.names.push(if width == 1 {
                name.into()
            } else {
                format!("{name}[{component}]")
            });
        }
    }
    layout.position = find_vector_columns(&layout, &["pos", "positions", "position"]);
    ensure!(
        !layout.position[..2].contains(&None),
        "`Properties` has no `pos`"
    );
    let axis_masks = || {
        find_vector_columns(&layout, &move_mask::NAMES)
            .into_iter()
            .flatten()
            .collect()
    };
    layout.move_mask = layout
        .find_column(&move_mask::NAMES)
        .map_or_else(axis_masks, |column| vec![column]);
    layout.mass = layout.find_column(&["masses", "mass"]);
    let labels = [
        (&["type"][..], LabelRole::Type),
        (&["Z"], LabelRole::AtomicNumber),
        (&["species", "element"], LabelRole::Element),
    ];
    layout.labels = labels
        .iter()
        .filter_map(|&(names, label)| Some((layout.find_column(names)?, label)))
        .collect();
    Ok(layout)
}

/// Finds the columns of the first of the vectors `names` that is present.
fn find_vector_columns(layout: &ColumnLayout, names: &[&str]) -> [Option<usize>; 3] {
    let columns =
        |name| [0, 1, 2].map(|component| layout.find_column(&[&format!("{name}[{component}]")]));
    names
        .iter()
        .map(columns)
        .find(|columns| columns[0].is_some())
        .unwrap_or_default()
}

fn parse_cell(metadata: &CommentMetadata) -> Result<Option<InputCell>> {
    fn parse_entries<T, const N: usize>(
        metadata: &CommentMetadata,
        key: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<[T; N]>> {
        let Some(list) = metadata.get_list(key) else {
            return Ok(None);
        };
        let parsed = list
            .iter()
            .copied()
            .map(parse)
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.try_into().ok());
        let describe_error = || {
            format!(
                "expected {N} values for `{key}`, found {}",
                quote(list.join(" ").as_bytes())
            )
        };
        parsed.with_context(describe_error).map(Some)
    }
    let parse_finite =
        |entry: &str| parse_number(entry.as_bytes(), false).filter(|number| number.is_finite());
    let parse_flag = |entry: &str| parse_logical(entry.as_bytes());
    // In a free comment, the word may introduce anything.
    let is_free_text = metadata.get_value(&["Properties"]).is_none()
        && metadata
            .get_list("Lattice")
            .is_some_and(|all| all.len() == 1);
    let lattice: Option<[f64; 9]> = if is_free_text {
        None
    } else {
        parse_entries(metadata, "Lattice", parse_finite)?
    };
    let Some(lattice) = lattice.filter(|&lattice| lattice != [0.0; 9]) else {
        return Ok(None);
    };
    let edges: [[f64; 3]; 3] = bytemuck::cast(lattice);
    let periodic = parse_entries(metadata, "pbc", parse_flag)?.unwrap_or([true; 3]);
    Ok(Some(InputCell {
        edges,
        origin: parse_entries(metadata, "Origin", parse_finite)?,
        periodic: std::array::from_fn(|axis| periodic[axis] && edges[axis] != [0.0; 3]),
    }))
}
