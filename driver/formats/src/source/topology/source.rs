//! A source whose atoms are matched with those of a topology: by type, else by id, else by their
//! order.

use std::path::{Path, PathBuf};

use kohort_model::communicator::{Communicator, Partition};
use kohort_model::config::InputConfig;
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, Particles, SourceDescription};
use kohort_model::{Context, Result, ensure};

use super::format::TopologyRequest;
use super::gro;
use super::matching::{assign_kind_values, match_by_id, match_by_order, match_by_type};
use super::partition::{TopologyPartition, add_margin};
use crate::source::traits::Source;

/// Wraps `source`, so that its atoms have the kinds, masses and degrees of freedom from
/// `input.topology`, if that is set. Collective.
pub fn with_topology(
    source: Box<dyn Source>,
    input: &InputConfig,
    context: &ExecutionContext,
) -> Result<Box<dyn Source>> {
    let Some(path) = &input.topology else {
        return Ok(source);
    };
    let source = TopologySource::open(source, path, &context.communicator)
        .with_context(|| format_location(path))?;
    Ok(Box::new(source))
}

struct TopologySource {
    source: Box<dyn Source>,
    description: SourceDescription,
    communicator: Communicator,
    path: PathBuf,
    partition: TopologyPartition,
    /// Whether the source's atoms have types: at first by its columns, then by its first atoms.
    has_types: bool,
    /// Whether [`Self::choose_matching`] has been called.
    is_matching_chosen: bool,
    /// The name of the source's id column, while that may be needed.
    id_column: Option<String>,
    /// The values of that column in the current frame.
    ids: Vec<f32>,
    /// The id of the first atom, for a topology without ids.
    first_id: usize,
    /// The stamp of the particles that were matched last.
    matched_stamp: Option<u64>,
}

impl TopologySource {
    /// Reads the topology at `path`. That precedes the first frame, so that the two do not need
    /// memory at the same time. Collective.
    fn open(source: Box<dyn Source>, path: &Path, communicator: &Communicator) -> Result<Self> {
        let mut description = source.description().clone();
        let find_column = |name: &str| {
            description
                .columns
                .iter()
                .find(|column| column.eq_ignore_ascii_case(name))
        };
        let has_types = find_column("type").is_some() || find_column("species").is_some();
        // GRO's atom numbers wrap at 100,000, so they are not ids.
        let id_column = if description.format == gro::FORMAT.name {
            None
        } else {
            find_column("id").cloned()
        };
        let request = TopologyRequest { path, has_types };
        let partition = read_partition(&request, id_column.as_deref(), communicator)?;
        description.marks_held_atoms |= !partition.topology.kind_dof.is_empty();
        Ok(Self {
            source,
            description,
            communicator: communicator.clone(),
            path: path.into(),
            partition,
            has_types,
            is_matching_chosen: false,
            id_column,
            ids: Vec::new(),
            first_id: 1,
            matched_stamp: None,
        })
    }

    fn create_request(&self) -> TopologyRequest<'_> {
        TopologyRequest {
            path: &self.path,
            has_types: self.has_types,
        }
    }

    /// Reads the source's atoms with `columns`, and moves their ids to `self.ids`.
    fn read_with_ids(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        particles.columns.resize(columns.len(), Vec::new());
        particles.columns.push(std::mem::take(&mut self.ids));
        let all_columns = [columns, self.id_column.as_slice()].concat();
        let outcome = self.source.read(&all_columns, particles);
        if let Some(ids) = particles.columns.get_mut(columns.len()) {
            self.ids = std::mem::take(ids);
        }
        particles.columns.truncate(columns.len());
        outcome
    }

    /// Assigns the topology's kinds, masses and degrees of freedom to `particles`. Collective.
    fn apply_topology(&mut self, particles: &mut Particles) -> Result<()> {
        let atoms = self.communicator.exclusive_scan(particles.len() as u64);
        if !self.is_matching_chosen && atoms.total_count > 0 {
            self.choose_matching(particles)?;
        }
        self.update_partition(&atoms)?;
        let is_matched = particles.stamp.is_some() && particles.stamp == self.matched_stamp;
        if is_matched || particles.is_empty() {
            return Ok(());
        }

        let topology = &self.partition.topology;
        if self.partition.atom_count == 0 && particles.kinds.len() == particles.len() {
            match_by_type(topology, particles)?;
        } else if self.id_column.is_some() {
            match_by_id(topology, &self.ids, self.first_id, particles)?;
        } else {
            self.check_order_matches(atoms.total_count)?;
            match_by_order(&self.partition, atoms.local_range, particles)?;
        }
        assign_kind_values(topology, particles)?;
        self.matched_stamp = particles.stamp;
        Ok(())
    }

    /// Chooses how atoms are matched, from the first frame that has any. Collective.
    fn choose_matching(&mut self, particles: &Particles) -> Result<()> {
        let has_local_types = particles
            .kind_table
            .iter()
            .any(|kind| kind.type_name.is_some());
        let has_types = self.communicator.any(has_local_types);
        if has_types != self.has_types {
            self.has_types = has_types;
            let id_column = self.id_column.as_deref();
            self.partition = read_partition(&self.create_request(), id_column, &self.communicator)?;
        }
        if self.communicator.any(self.ids.contains(&0.0)) {
            self.first_id = 0;
        }
        if self.partition.atom_count == 0 && has_types {
            self.id_column = None;
        }
        self.is_matching_chosen = true;
        Ok(())
    }

    /// Reads the topology again if any rank's `atoms` are outside its partition. Collective.
    fn update_partition(&mut self, atoms: &Partition) -> Result<()> {
        if self.id_column.is_some() || atoms.total_count != self.partition.atom_count {
            return Ok(());
        }
        let lacks_atoms = !self.partition.contains(&atoms.local_range);
        if self.communicator.any(lacks_atoms) {
            let select_range = |atom_count| add_margin(atoms.local_range.clone(), atom_count);
            self.partition =
                TopologyPartition::read(&self.create_request(), &self.communicator, select_range)?;
        }
        Ok(())
    }

    /// Fails unless a frame of `frame_atom_count` atoms can be matched by their order.
    fn check_order_matches(&self, frame_atom_count: u64) -> Result<()> {
        let atom_count = self.partition.atom_count;
        ensure!(
            frame_atom_count == atom_count,
            "it has {atom_count} atoms, but the frame has {frame_atom_count}"
        );
        let topology = &self.partition.topology;
        let is_uniform = topology.kinds.len() == 1 && topology.atom_masses.is_empty();
        ensure!(
            is_uniform || !self.source.description().format.contains("dump"),
            "the atoms of a dump can be in any order, so it needs the column `id` to be matched"
        );
        Ok(())
    }
}

impl Source for TopologySource {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        self.source.advance()
    }

    fn read(&mut self, columns: &[String], particles: &mut Particles) -> Result<()> {
        let outcome = self.read_with_ids(columns, particles);
        self.communicator.propagate_error(outcome)?;
        let is_complete = self
            .communicator
            .propagate_error(self.source.is_complete())?;
        if is_complete {
            self.apply_topology(particles)
                .with_context(|| format_location(&self.path))?;
        }
        Ok(())
    }

    fn is_complete(&mut self) -> Result<bool> {
        self.source.is_complete()
    }

    fn name(&self) -> String {
        self.source.name()
    }

    fn progress(&self) -> Option<f64> {
        self.source.progress()
    }
}

/// Reads a topology. Each rank needs all atoms to match an `id_column`, but otherwise only those
/// that it will probably read. Collective.
fn read_partition(
    request: &TopologyRequest,
    id_column: Option<&str>,
    communicator: &Communicator,
) -> Result<TopologyPartition> {
    TopologyPartition::read(request, communicator, |atom_count| match id_column {
        Some(_) => 0..atom_count,
        None => add_margin(communicator.local_range(atom_count), atom_count),
    })
}

fn format_location(path: &Path) -> String {
    format!("the topology {}", path.display())
}
