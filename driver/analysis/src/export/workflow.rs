//! The export workflow, from the path of a result to a committed output file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use kohort_formats::files::{AtomicFile, Destination, make_stored_path};
use kohort_formats::mesh::write_ply_mesh;
use kohort_formats::result::{ResultReader, derive_journal_path, find_result_path, write_finished};
use kohort_formats::source::list_paths;
use kohort_model::config::FrameSlice;
use kohort_model::execution::ExecutionContext;
use kohort_model::{Context, Result, usage};

use super::format::ExportFormat;
use super::options::{ExportOptions, ExportReport, FrameSelection, RowKind};
use super::tables::TableSource;
use super::{csv, extxyz, gsd, h5md, vtkhdf};
use crate::density::{DEFAULT_LEVEL, DensitySurface, validate_level};
use crate::error::AnalysisError;

const WRITE_BUFFER_BYTES: usize = 1 << 18;

/// The data of an exported web page.
pub struct PageContent<'a> {
    /// The result.
    pub reader: &'a ResultReader,
    /// The title of the page.
    pub title: &'a str,
    /// The frames to embed, in ascending order; at least one.
    pub frame_indices: &'a [usize],
    /// The level of the density surfaces, if they are requested.
    pub surface_level: Option<f64>,
}

/// Exports a result atomically. `write_page` writes `.html`, which the viewer implements.
///
/// Only the calling rank takes part.
pub fn export_result(
    options: &ExportOptions,
    context: &ExecutionContext,
    write_page: impl FnOnce(&PageContent, &mut dyn Write, &ExecutionContext) -> Result<()>,
) -> Result<ExportReport> {
    let format = ExportFormat::from_path(&options.output_path)?;
    if let Some(level) = options.surface_level {
        validate_level(level)?;
    }
    let reader = ResultReader::open_with_frames(&options.result_path)?;
    if let Some(damage) = reader.describe_damage() {
        context.warn(format!("{damage}; the frames before it are used"));
    }
    if let Some(omissions) = reader.describe_omissions() {
        context.warn(omissions);
    }
    let input_paths = list_input_paths(&reader, &options.result_path);
    let destination = Destination::new(&options.output_path, &input_paths, options.overwrite)?;
    let frame_indices = select_frames(options, format, reader.frame_count())?;

    let output = AtomicFile::new(&destination)?;
    let exporter = Exporter {
        reader: &reader,
        options,
        frame_indices: &frame_indices,
        context,
    };
    exporter
        .write_output(format, &output, write_page)
        .with_context(|| options.output_path.display())?;
    output.commit()?;
    Ok(ExportReport { frame_indices })
}

/// Lists the files that the output must not replace.
fn list_input_paths(reader: &ResultReader, result_path: &Path) -> Vec<PathBuf> {
    let input = reader.input_config();
    let mut paths = list_paths(&input).unwrap_or_default();
    paths.push(result_path.into());
    paths.push(derive_journal_path(result_path));
    paths.extend(input.topology);
    if !reader.is_finished() && reader.earlier_frame_count() > 0 {
        paths.push(find_result_path(result_path));
    }
    paths
}

fn select_frames(
    options: &ExportOptions,
    format: ExportFormat,
    frame_count: usize,
) -> Result<Vec<usize>> {
    let default_selection = if options.row_kind == RowKind::Atoms || format == ExportFormat::Ply {
        FrameSelection::Index(-1)
    } else {
        FrameSelection::Slice(FrameSlice::default())
    };
    let selection = options.frames.unwrap_or(default_selection);
    let frame_indices = selection.resolve_indices(frame_count);
    if frame_indices.is_empty() {
        return Err(usage!(
            "no frame is selected; {} has frames 0 to {}",
            options.result_path.display(),
            frame_count - 1
        ));
    }
    Ok(frame_indices)
}

struct Exporter<'a> {
    reader: &'a ResultReader,
    options: &'a ExportOptions,
    frame_indices: &'a [usize],
    context: &'a ExecutionContext,
}

impl Exporter<'_> {
    fn write_output(
        &self,
        format: ExportFormat,
        output: &AtomicFile,
        write_page: impl FnOnce(&PageContent, &mut dyn Write, &ExecutionContext) -> Result<()>,
    ) -> Result<()> {
        let path = output.path();
        let selects_all_neurons = self.options.selects_all_neurons();
        let selects_all_frames = self.frame_indices.len() == self.reader.frame_count();
        match format {
            ExportFormat::Html | ExportFormat::Ply if !selects_all_neurons => {
                Err(AnalysisError::UnsupportedRowSelection.into())
            }
            ExportFormat::Html => {
                let file_name = self.options.result_path.file_name().unwrap_or_default();
                let content = PageContent {
                    reader: self.reader,
                    title: &file_name.to_string_lossy(),
                    frame_indices: self.frame_indices,
                    surface_level: self.options.surface_level,
                };
                write_buffered(path, |writer| write_page(&content, writer, self.context))
            }
            ExportFormat::Ply => self.write_density_surface(path),
            ExportFormat::H5md if selects_all_neurons && selects_all_frames => {
                self.copy_result(output)
            }
            ExportFormat::H5md => h5md::write_tables(&self.open_tables()?, path),
            ExportFormat::Csv => {
                let source = self.open_tables()?;
                write_buffered(path, |writer| csv::write_tables(&source, writer))
            }
            ExportFormat::Vtkhdf => {
                let source = self.open_tables()?.without_lost_neurons().with_links();
                vtkhdf::write_tables(&source, path)
            }
            ExportFormat::Gsd => {
                let source = self.open_tables()?.without_lost_neurons().with_links();
                let source = source.with_colours()?;
                write_buffered(path, |writer| gsd::write_tables(&source, writer))
            }
            ExportFormat::Extxyz => {
                let source = self.open_tables()?.without_lost_neurons().with_colours()?;
                write_buffered(path, |writer| extxyz::write_tables(&source, writer))
            }
        }
    }

    fn open_tables(&self) -> Result<TableSource<'_>> {
        TableSource::new(
            self.reader,
            self.options,
            self.frame_indices,
            self.context.simd,
        )
    }

    fn write_density_surface(&self, path: &Path) -> Result<()> {
        let &[frame_index] = self.frame_indices else {
            let frame_count = self.frame_indices.len();
            return Err(AnalysisError::MultipleFrames { frame_count }.into());
        };
        let level = self.options.surface_level.unwrap_or(DEFAULT_LEVEL);
        let surface = DensitySurface::from_record(&self.reader.read_record(frame_index)?, level)?;
        if surface.triangles.is_empty() {
            return Err(AnalysisError::EmptyDensitySurface { frame_index, level }.into());
        }
        write_buffered(path, |writer| {
            Ok(write_ply_mesh(
                &surface.vertices,
                &surface.triangles,
                writer,
            )?)
        })
    }

    /// Writes the complete result, with its input paths relative to the output.
    fn copy_result(&self, output: &AtomicFile) -> Result<()> {
        let mut run_metadata = self.reader.run_metadata().clone();
        run_metadata.config.input = self.reader.input_config();
        for input_path in run_metadata.config.input.paths_mut() {
            *input_path = make_stored_path(output.destination().name(), input_path);
        }
        write_finished(self.reader, &run_metadata, output.path())
    }
}

fn write_buffered(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, File::create(path)?);
    write(&mut writer)?;
    Ok(writer.flush()?)
}
