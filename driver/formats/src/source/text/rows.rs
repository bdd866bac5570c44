//! Conversion of rows to atoms.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};
use kohort_model::frame::Particles;
use kohort_model::{Context, Result};
use memchr::{memchr, memchr_iter};

use super::batch::{ColumnRequirement, RowBatch};
use super::labels::KindResolver;
use super::layout::ColumnLayout;
use super::line_span::LineSpan;
use super::lines::LineReader;
use super::parallel_scan;
use super::particle_slots::ParticleSlots;
use super::row_limit::RowLimit;
use crate::source::kind_table::KindTable;

/// The size of a batch, which fits in the L1 cache with its parsed values.
const BATCH_BYTES: usize = 1 << 14;
/// The size of the chunks in which a frame is parsed when it is not retained.
const CHUNK_BYTES: u64 = 1 << 21;

/// The id of an atom whose `id` field is no integer.
const INVALID_ID: i64 = -1;

#[inline(always)]
fn convert_id(number: f64) -> i64 {
    let id = number as i64;
    if id as f64 == number { id } else { INVALID_ID }
}

/// Reads the rows of one frame.
pub struct RowParser<'a> {
    layout: &'a ColumnLayout,
    requirements: Vec<ColumnRequirement>,
    /// The columns that properties request.
    property_columns: Vec<usize>,
    id_column: Option<usize>,
}

impl<'a> RowParser<'a> {
    /// Creates a parser that also stores the named `columns`.
    pub fn new(layout: &'a ColumnLayout, columns: &[String]) -> Result<Self> {
        let find_column = |name: &String| {
            let column = layout
                .names
                .iter()
                .position(|candidate| candidate == name)
                .or_else(|| layout.find_column(&[name]));
            column.with_context(|| format!("the column `{name}` is missing"))
        };
        let property_columns = columns
            .iter()
            .map(find_column)
            .collect::<Result<Vec<_>>>()?;
        let mut requirements = vec![ColumnRequirement::Ignored; layout.names.len()];
        if layout.may_have_summary_row {
            requirements[0] = ColumnRequirement::NotSummaryLabel;
        }
        let id_column = layout.find_id_column();
        if let Some(column) = id_column {
            requirements[column] = ColumnRequirement::Identifier;
        }
        for &column in &property_columns {
            requirements[column] = ColumnRequirement::OptionalNumber;
        }
        let vector_columns = || layout.position.into_iter().chain(layout.velocity).flatten();
        for column in vector_columns().chain(layout.mass).chain(layout.key) {
            requirements[column] = ColumnRequirement::FiniteNumber;
        }
        if layout.allows_missing_points {
            for column in vector_columns() {
                requirements[column] = ColumnRequirement::OptionalNumber;
            }
        }
        for &column in &layout.move_mask {
            requirements[column] = ColumnRequirement::Logical;
        }
        Ok(Self {
            layout,
            requirements,
            property_columns,
            id_column,
        })
    }

    /// Adds the rows within `row_limit` to `particles`.
    pub fn read_rows(
        &self,
        lines: &mut LineReader,
        row_limit: &mut RowLimit,
        particles: &mut Particles,
    ) -> Result<()> {
        let mut table = KindTable::default();
        for kind in particles.kind_table.drain(..) {
            table.insert(kind);
        }
        let table = Mutex::new(table);
        let simd_level = lines.simd_level();
        let create_worker = || {
            let mut kind_resolver = KindResolver::new(self.layout, &table);
            move |span: LineSpan, slots: ParticleSlots| {
                self.parse_span(simd_level, span, &mut kind_resolver, slots)
            }
        };
        let mut worker = create_worker();
        loop {
            ParticleSlots::with_slots(particles, 0, |slots| {
                parallel_scan::scan_rows(lines, row_limit, self.layout, slots, create_worker)
            })?;
            let previous_count = row_limit.row_count;
            let Some(block) = row_limit.read_block(lines, self.layout)? else {
                break;
            };
            ParticleSlots::with_slots(
                particles,
                (row_limit.row_count - previous_count) as usize,
                |slots| worker(block, slots),
            )?;
        }
        particles
            .kind_table
            .extend_from_slice(table.lock().unwrap_or_else(PoisonError::into_inner).kinds());
        Ok(())
    }

    /// Calls `visit` with consecutive chunks of the positions within `row_limit`, so that they need
    /// not fit in memory.
    pub fn read_chunks(
        &self,
        lines: &mut LineReader,
        row_limit: &mut RowLimit,
        mut visit: impl FnMut(&[[f64; 3]]) -> Result<()>,
    ) -> Result<()> {
        let mut particles = Particles::default();
        loop {
            let chunk_end = lines.position().offset + CHUNK_BYTES;
            particles.clear(self.property_columns.len());
            row_limit.with_temporary_end(chunk_end, |chunk_limit| {
                self.read_rows(lines, chunk_limit, &mut particles)
            })?;
            visit(particles.positions.make_double())?;
            if lines.position().offset < chunk_end {
                return Ok(());
            }
        }
    }

    /// Parses complete lines into `slots`.
    fn parse_span(
        &self,
        simd_level: Level,
        LineSpan { text, line }: LineSpan,
        kind_resolver: &mut KindResolver,
        mut slots: ParticleSlots,
    ) -> Result<()> {
        // Allocating a batch per frame would cost more than parsing a small frame.
        thread_local!(static BATCH: RefCell<RowBatch> = RefCell::default());
        BATCH.with_borrow_mut(|batch| {
            let mut start = 0;
            while start < text.len() {
                let newline = text
                    .get(start + BATCH_BYTES..)
                    .and_then(|tail| memchr(b'\n', tail));
                let end = newline.map_or(text.len(), |newline| start + BATCH_BYTES + newline + 1);
                batch
                    .parse(
                        simd_level,
                        &text[start..end],
                        self.layout,
                        &self.requirements,
                        kind_resolver,
                    )
                    .map_err(|(index, error)| {
                        let previous_count = memchr_iter(b'\n', &text[..start]).count() + index;
                        error.context(format!("line {}", line + previous_count as u64))
                    })?;
                dispatch!(simd_level, _simd => self.append_batch(batch, &mut slots));
                start = end;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn append_batch(&self, batch: &RowBatch, slots: &mut ParticleSlots) {
        let layout = self.layout;
        let has_all_axes = layout.position[2].is_some() && layout.velocity[2].is_some();
        let zeros = vec![0.0; if has_all_axes { 0 } else { batch.row_count }];
        let vectors = |columns: [Option<usize>; 3]| {
            let [x, y, z] =
                columns.map(|column| column.map_or(&zeros, |column| &batch.numbers[column]));
            x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z])
        };
        let singles = |column: usize| batch.numbers[column].iter().map(|&value| value as f32);

        match layout.scale {
            None => slots.positions.extend(vectors(layout.position)),
            Some((origin, [a, b, c])) => {
                let to_cartesian = |[x, y, z]: [f64; 3]| {
                    std::array::from_fn(|i| origin[i] + x * a[i] + y * b[i] + z * c[i])
                };
                slots
                    .positions
                    .extend(vectors(layout.position).map(to_cartesian));
            }
        }
        if layout.velocity[0].is_some() {
            slots
                .velocities
                .extend(vectors(layout.velocity).map(kohort_core::point::narrow));
        }
        if let Some(column) = layout.mass {
            slots.masses.extend(singles(column));
        }
        if let Some(column) = self.id_column {
            slots
                .ids
                .extend(batch.numbers[column].iter().map(|&id| convert_id(id)));
        }
        slots.kinds.extend(batch.kinds.iter().copied());
        for (column_slots, &column) in slots.columns.iter_mut().zip(&self.property_columns) {
            column_slots.extend(singles(column));
        }
    }
}
