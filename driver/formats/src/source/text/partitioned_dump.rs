//! Dumps that LAMMPS wrote with a file for each rank, so that every frame is spread over all of
//! them.

use std::path::PathBuf;

use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription, check_atom_count};
use kohort_model::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::format::TextFormat;
use super::input::TextInput;
use super::source::TextSource;
use super::{labels, lammps, particle_slots};
use crate::source::traits::{SegmentPosition, Source};

/// Returns the name of a file, or of the parts of a dump, for messages.
pub fn describe_paths(paths: &[PathBuf]) -> String {
    match paths.len() - 1 {
        0 => paths[0].display().to_string(),
        other_count => format!("{} and its {other_count} other parts", paths[0].display()),
    }
}

/// A dump with one file per writing rank. Each reading rank opens a range of the files.
pub struct PartitionedDump {
    local_parts: Vec<TextSource>,
    context: ExecutionContext,
    description: SourceDescription,
    name: String,
    /// The number of frames returned.
    frame_count: u64,
    /// Whether the last frame is truncated.
    is_truncated: bool,
}

impl PartitionedDump {
    /// Opens this rank's range of `paths`. Collective.
    pub(in crate::source) fn open(
        paths: &[PathBuf],
        position: SegmentPosition,
        input: &InputConfig,
        context: &ExecutionContext,
    ) -> Result<Self> {
        raise_open_file_limit();

        let range = context.communicator.local_range(paths.len() as u64);
        let local_context = context.to_single_rank();
        let open = |path: &PathBuf| {
            let text = TextInput::new(path, None, &local_context).and_then(|text_input| {
                TextSource::open(text_input, position, input, &local_context)
            });
            text.with_context(|| path.display().to_string())
        };
        let local_parts: Vec<_> = context.communicator.propagate_error(
            paths[range.start as usize..range.end as usize]
                .iter()
                .map(open)
                .collect(),
        )?;
        let descriptions = context
            .communicator
            .all_gather(local_parts.iter().map(|part| part.description().clone()))?;
        let max_atom_count = descriptions
            .iter()
            .map(|description| description.max_atom_count)
            .sum();
        let description = SourceDescription {
            max_atom_count,
            ..descriptions[0].clone()
        };
        Ok(Self {
            local_parts,
            context: context.clone(),
            description,
            name: describe_paths(paths),
            frame_count: 0,
            is_truncated: false,
        })
    }

    /// Applies `operation` to each of this rank's parts. Collective.
    fn map_parts<T>(
        &mut self,
        mut operation: impl FnMut(&mut TextSource) -> Result<T>,
    ) -> Result<Vec<T>> {
        let results = self
            .local_parts
            .iter_mut()
            .map(|part| operation(part).with_context(|| part.name()));
        self.context.communicator.propagate_error(results.collect())
    }

    fn report_truncation(&self, frame: u64) {
        self.context.warn(format!(
            "{} are truncated, so their incomplete frame {frame} is left out",
            self.name
        ));
    }
}

/// Raises the soft limit, by default 1,024, since all parts stay open. If this fails, opening a
/// part reports the error.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: maximum,
        maximum,
    };
    let _ = setrlimit(Resource::Nofile, limit);
}

impl Source for PartitionedDump {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let local_results = self.map_parts(|part| {
            let header = part.next_frame()?;
            let labels = part.layout().map(|layout| layout.names.join(" "));
            Ok((header.zip(labels), part.take_truncation_line().is_some()))
        })?;
        let (headers, truncation_flags): (Vec<_>, Vec<_>) = self
            .context
            .communicator
            .all_gather(local_results)?
            .into_iter()
            .unzip();
        if headers.iter().any(Option::is_none) {
            if headers.iter().any(Option::is_some) || truncation_flags.contains(&true) {
                self.report_truncation(self.frame_count.saturating_sub(self.is_truncated.into()));
            }
            return Ok(None);
        }
        let headers: Vec<_> = headers.into_iter().flatten().collect();
        let (first, columns) = &headers[0];
        for (index, (header, part_columns)) in headers.iter().enumerate() {
            if let Some((step, first)) = header
                .step
                .zip(first.step)
                .filter(|(step, first)| step != first)
            {
                bail!("part {index} is at step {step}, but part 0 at step {first}");
            }
            ensure!(
                part_columns == columns,
                "part {index} has other columns than part 0"
            );
        }
        self.frame_count += 1;
        let atom_count =
            check_atom_count(headers.iter().map(|(header, _)| header.atom_count).sum())?;
        Ok(Some(FrameHeader {
            atom_count,
            ..first.clone()
        }))
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        particle_slots::reset_particles(
            particles,
            columns.len(),
            self.local_parts.iter().map(TextSource::atom_count).sum(),
        );
        self.map_parts(|part| part.parse_frame(columns, particles))?;
        labels::demote_type_labels(particles, &self.context);
        lammps::DumpFormat::default().postprocess_frame(particles, &self.context);
        Ok(())
    }

    fn is_complete(&mut self) -> Result<bool> {
        let local_results = self.map_parts(TextSource::finish_frame)?;
        let is_complete = !self
            .context
            .communicator
            .any(local_results.contains(&false));
        self.is_truncated = !is_complete;
        Ok(is_complete)
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn progress(&self) -> Option<f64> {
        self.local_parts.first()?.progress()
    }
}
