//! Taking a frame out of LAMMPS at the end of a step.

use std::collections::BTreeSet;

use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{
    AtomKind, FrameHeader, HELD_DOF, MotionData, Particles, SourceDescription, resize_buffer,
};
use kohort_model::units::{UnitStyle, Units};
use kohort_model::{Result, invalid_data};
use rayon::prelude::*;

use super::atoms::AtomArrays;
use super::dof::{self, DeckState, STATIONARY_DOF};
use super::simulation::Simulation;
use super::{properties, virial};

/// Reads frames from a paused simulation.
pub struct Probe {
    /// The sources of the properties.
    sources: Vec<String>,
    /// Those that the deck did not define in the previous frame.
    undefined_sources: BTreeSet<String>,
    /// The steps in which LAMMPS tallies for its computes: that of the last setup, and the one last
    /// requested.
    setup_step: Option<i64>,
    requested_step: Option<i64>,
    /// Whether `input.virial` is `true`.
    requests_virial: bool,
    /// Whether the virial's compute existed at the last setup, without which it is not tallied.
    is_virial_set_up: bool,
    /// What the degrees of freedom depend on, apart from the simulation.
    pub deck: DeckState,
}

impl Probe {
    pub fn new(config: &Config) -> Self {
        Self {
            sources: properties::list_sources(config),
            undefined_sources: BTreeSet::new(),
            setup_step: None,
            requested_step: None,
            requests_virial: config.input.requests_simulation_virial(),
            is_virial_set_up: false,
            deck: DeckState::default(),
        }
    }

    /// What the simulation says of itself.
    pub fn describe(&self, simulation: &Simulation) -> Result<SourceDescription> {
        let style = UnitStyle::try_from(simulation.get_unit_style())
            .map_err(|error| invalid_data!("{error}"))?;
        Ok(SourceDescription {
            format: "LAMMPS".into(),
            units: Units {
                style: Some(style),
                ..Units::default()
            },
            dimension: Some(simulation.get_dimension()),
            columns: self.sources.clone(),
            marks_held_atoms: true,
            has_virial: self.requests_virial,
            ..SourceDescription::default()
        })
    }

    /// Adds what the frames of a run need to the simulation, before that run's setup.
    pub fn prepare_run(&self, simulation: &mut Simulation) {
        if self.requests_virial {
            virial::add_compute(simulation);
        }
    }

    /// Records that LAMMPS sets up at the current step, for which it tallies everything.
    pub fn record_setup(&mut self, simulation: &Simulation) {
        self.setup_step = Some(simulation.get_step());
        self.requested_step = None;
        self.is_virial_set_up = virial::has_compute(simulation);
    }

    /// Prepares for a frame at a future `step`.
    pub fn schedule_frame(&mut self, simulation: &mut Simulation, step: i64) {
        self.setup_step = None;
        let mut sources = self.sources.iter();
        if self.requests_virial || sources.any(|source| properties::needs_tallies(source)) {
            simulation.request_tallies(step);
            self.requested_step = Some(step);
        }
    }

    /// Reads the atoms whose mask has `group_bit`, with the named `columns`. Collective.
    pub fn read_particles(
        &mut self,
        simulation: &mut Simulation,
        context: &ExecutionContext,
        group_bit: Option<i32>,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<()> {
        particles.columns.clear();
        for source in columns {
            particles
                .columns
                .push(self.read_column(simulation, context, source)?);
        }

        if self.requests_virial {
            self.read_virial(simulation, context, &mut particles.virial)?;
        }

        let atoms = simulation.get_atoms();
        let atom_count = atoms.local_count;
        context
            .communicator
            .propagate_error(allocate_buffers(particles, atom_count))?;
        copy_ids(&atoms, &mut particles.ids);
        dof::compute_dof(simulation, &atoms, &self.deck, context, &mut particles.dof);

        let Particles {
            positions,
            velocities,
            kinds,
            masses,
            dof,
            ..
        } = particles;
        let rows = (
            positions.resize_double(atom_count)?,
            velocities,
            kinds,
            masses,
            dof,
        )
            .into_par_iter();
        rows.enumerate().with_min_len(MIN_ATOMS_PER_TASK).for_each(
            |(atom, (position, velocity, kind, mass, dof))| {
                *position = atoms.positions[atom];
                *velocity = atoms.velocities[atom].map(|component| component as f32);
                *kind = atoms.types[atom] as u32;
                *mass = atoms.get_mass(atom) as f32;
                if *dof == STATIONARY_DOF {
                    *dof = HELD_DOF;
                    *velocity = [0.0; 3];
                }
            },
        );
        particles.kind_table = (0..=simulation.get_setting(c"ntypes"))
            .map(AtomKind::from_type)
            .collect();
        if let Some(bit) = group_bit {
            particles.retain(
                &atoms.masks[..atom_count]
                    .iter()
                    .map(|mask| mask & bit != 0)
                    .collect::<Vec<_>>(),
            );
        }
        Ok(())
    }

    /// Whether LAMMPS has tallied for its computes in the current step.
    fn is_tallied(&self, simulation: &Simulation) -> bool {
        [self.setup_step, self.requested_step].contains(&Some(simulation.get_step()))
    }

    /// Reads the per-atom virial; NaN if it is not available in this step. Collective.
    fn read_virial(
        &self,
        simulation: &mut Simulation,
        context: &ExecutionContext,
        components: &mut [Vec<f32>; 6],
    ) -> Result<()> {
        if self.is_virial_set_up && self.is_tallied(simulation) && virial::has_compute(simulation) {
            let outcome = virial::read_components(simulation, components);
            return context.communicator.propagate_error(outcome);
        }
        context.warn(format!(
            "the stress is NaN at step {}, since LAMMPS did not tally the virial in it, as at the \
             start of a run with `pre no`",
            simulation.get_step()
        ));
        components.fill(vec![f32::NAN; simulation.get_setting(c"nlocal") as usize]);
        Ok(())
    }

    /// Reads one property; NaN if it is not available in this step. Collective.
    fn read_column(
        &mut self,
        simulation: &mut Simulation,
        context: &ExecutionContext,
        source: &str,
    ) -> Result<Vec<f32>> {
        let step = simulation.get_step();
        if !properties::is_defined(simulation, source) {
            if self.undefined_sources.insert(source.into()) {
                context.warn(format!(
                    "the deck has no {source} at step {step}, so it is NaN until it is defined"
                ));
            }
        } else if self.is_tallied(simulation) || !properties::needs_tallies(source) {
            self.undefined_sources.remove(source);
            return context
                .communicator
                .propagate_error(properties::read_values(simulation, source));
        } else {
            context.warn(format!(
                "{source} is NaN at step {step}, since the run that starts there has `pre no`"
            ));
        }
        Ok(vec![f32::NAN; simulation.get_setting(c"nlocal") as usize])
    }
}

fn allocate_buffers(particles: &mut Particles, atom_count: usize) -> Result<()> {
    particles.positions.resize_double(atom_count)?;
    resize_buffer(&mut particles.velocities, atom_count)?;
    resize_buffer(&mut particles.kinds, atom_count)?;
    resize_buffer(&mut particles.masses, atom_count)?;
    resize_buffer(&mut particles.dof, atom_count)?;
    resize_buffer(&mut particles.ids, atom_count)?;
    Ok(())
}

/// Fills `ids` from the local atoms, or clears it if they have none.
fn copy_ids(atoms: &AtomArrays, ids: &mut Vec<i64>) {
    // With `atom_modify id no`, all are 0.
    if atoms.ids.get(0).unwrap_or_default() == 0 {
        ids.clear();
    }
    let entries = ids.par_iter_mut().with_min_len(MIN_ATOMS_PER_TASK);
    entries
        .enumerate()
        .for_each(|(atom, id)| *id = atoms.ids.get(atom).unwrap_or_default());
}

/// Reads the header of a frame of the atoms whose mask has `group_bit`. Collective.
pub fn read_header(
    simulation: &Simulation,
    context: &ExecutionContext,
    group_bit: Option<i32>,
) -> FrameHeader {
    let atoms = simulation.get_atoms();
    let masks = &atoms.masks[..atoms.local_count];
    // LAMMPS updates its own total only when it checks for lost atoms.
    let mut atom_count = [group_bit.map_or(masks.len(), |bit| {
        masks.iter().filter(|&mask| mask & bit != 0).count()
    }) as i64];
    context.communicator.all_reduce_sum(&mut atom_count);
    FrameHeader {
        step: Some(simulation.get_step()),
        time: Some(simulation.get_time()),
        atom_count: atom_count[0] as u64,
        cell: Some(atoms.cell),
        motion: MotionData::Velocities(1.0),
    }
}
