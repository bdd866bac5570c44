//! Deciding which steps of a deck are mapped, and when the deck must stop.

use std::time::{Duration, Instant};

use kohort_model::config::Config;
use kohort_model::execution::ExecutionContext;
use kohort_model::record::Record;
use kohort_model::{Result, invalid_data};
use kohort_pipeline::{Coupling, RunReport};

use super::dof::RunKind;
use super::hooks::{Event, Observer};
use super::probe::{self, Probe};
use super::simulation::Simulation;

/// A check for a stop request synchronizes the ranks, so fast steps are checked only about this
/// often.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// Bounds the delay of a stop if the steps suddenly become slower.
const MAX_POLL_INTERVAL: u32 = 128;

/// Chooses the steps at which the ranks check for a stop request.
struct PollSchedule {
    interval: u32,
    remaining_steps: u32,
    last_poll: Instant,
}

impl PollSchedule {
    fn new() -> Self {
        Self {
            interval: 1,
            remaining_steps: 1,
            last_poll: Instant::now(),
        }
    }

    /// Counts a step, and returns whether a check is due. Collective.
    fn count_step(&mut self, context: &ExecutionContext) -> bool {
        self.remaining_steps -= 1;
        if self.remaining_steps > 0 {
            return false;
        }
        let is_slow = context
            .communicator
            .any(self.last_poll.elapsed() > POLL_PERIOD);
        let interval = if is_slow {
            self.interval / 2
        } else {
            self.interval * 2
        }
        .clamp(1, MAX_POLL_INTERVAL);
        *self = Self {
            interval,
            remaining_steps: interval,
            last_poll: Instant::now(),
        };
        true
    }
}

/// How a [`Mapper`] reports to the command.
pub struct Callbacks<'a> {
    /// Receives each new record.
    pub show_record: &'a mut dyn FnMut(&Record),
    /// Receives the status with which LAMMPS ends the process and the outcome of [`Mapper::close`];
    /// returns the status.
    pub conclude_at_exit: &'a dyn Fn(u8, Result<Option<RunReport>>) -> u8,
}

/// Maps a simulation's frames as its steps go by.
pub struct Mapper<'a> {
    context: &'a ExecutionContext,
    deck_name: String,
    every: i64,
    group: Option<String>,
    /// `None` once it is closed.
    coupling: Option<Coupling>,
    callbacks: Callbacks<'a>,
    probe: Probe,
    /// The step of the last frame, if the atoms have not moved since. A run that starts there does
    /// not repeat it.
    mapped_step: Option<i64>,
    /// The last step that the hooks reported.
    observed_step: i64,
    /// The error for `input.group`, while the deck does not define that group.
    group_error: Option<String>,
    poll_schedule: PollSchedule,
    /// Whether all ranks have agreed to stop.
    is_stopping: bool,
    /// Whether this rank has ended the deck between two commands.
    has_requested_quit: bool,
}

impl<'a> Mapper<'a> {
    /// Creates a mapper for the steps that are multiples of `every`.
    pub fn new(
        context: &'a ExecutionContext,
        config: &Config,
        deck_name: String,
        every: u32,
        coupling: Coupling,
        callbacks: Callbacks<'a>,
    ) -> Self {
        Self {
            context,
            deck_name,
            every: every.into(),
            group: config.input.group.clone(),
            coupling: Some(coupling),
            callbacks,
            probe: Probe::new(config),
            mapped_step: None,
            observed_step: 0,
            group_error: None,
            poll_schedule: PollSchedule::new(),
            is_stopping: false,
            has_requested_quit: false,
        }
    }

    /// Writes the result. There is no report if the deck was stopped before the first frame.
    /// Collective.
    pub fn close(&mut self) -> Result<Option<RunReport>> {
        let mut coupling = self
            .coupling
            .take()
            .ok_or_else(|| invalid_data!("the result is already closed"))?;
        let was_stopped =
            self.context.communicator.any(self.has_requested_quit) || self.is_stopping;
        let has_failed = coupling.failure().is_some();
        match coupling.session() {
            // This records the reason for the report.
            Some(session) if was_stopped => _ = session.must_stop()?,
            Some(_) => {}
            None if has_failed => {}
            None if was_stopped => return Ok(None),
            None => coupling.fail(&self.explain_missing_frames()),
        }
        self.context
            .communicator
            .catch_panic(|| coupling.close(&self.deck_name))
    }

    /// Records that the deck has ended in an error, so that the frames so far replace no older
    /// result.
    pub fn mark_deck_failed(&mut self) {
        if let Some(session) = self.coupling.as_mut().and_then(Coupling::session) {
            session.mark_failed();
        }
    }

    fn explain_missing_frames(&self) -> kohort_model::Error {
        match &self.group_error {
            Some(message) => invalid_data!("{}: {message}", self.deck_name),
            None => invalid_data!(
                "{}: there was no frame to map: no `run` reached a multiple of --every {}, and `minimize` and `rerun` \
                 are not mapped",
                self.deck_name,
                self.every
            ),
        }
    }

    /// Maps the current step if it is due, and prepares for the next that is. Collective.
    fn visit_step(&mut self, simulation: &mut Simulation) {
        let step = simulation.get_step();
        self.observed_step = step;
        let is_due = step % self.every == 0 && self.mapped_step != Some(step);
        let has_failed = self
            .coupling
            .as_ref()
            .is_none_or(|coupling| coupling.failure().is_some());
        if is_due && !has_failed {
            let context = self.context;
            if let Err(error) = context
                .communicator
                .catch_panic(|| self.map_frame(simulation))
            {
                self.report_failure(&error);
            }
            self.probe.schedule_frame(simulation, step + self.every);
        }
        if self.poll_schedule.count_step(self.context) || is_due {
            self.poll_stop_request(simulation);
        }
    }

    fn map_frame(&mut self, simulation: &mut Simulation) -> Result<()> {
        let group_bit = match self
            .group
            .as_deref()
            .map(|name| find_group_bit(simulation, name))
            .transpose()
        {
            Ok(bit) => bit,
            Err(message) => {
                // A deck may define the group after its first runs.
                if self.group_error.is_none() {
                    self.context.warn(format!(
                        "{message}. No frame is mapped until the deck defines it"
                    ));
                }
                self.group_error = Some(message);
                return Ok(());
            }
        };
        self.group_error = None;
        self.mapped_step = Some(simulation.get_step());
        let Some(coupling) = &mut self.coupling else {
            return Ok(());
        };

        simulation.sync_host_arrays();
        let description = self.probe.describe(simulation)?;
        let header = probe::read_header(simulation, self.context, group_bit);
        let record = coupling.submit_frame(&description, &header, |columns, particles| {
            self.probe
                .read_particles(simulation, self.context, group_bit, columns, particles)
        })?;
        record.iter().for_each(&mut self.callbacks.show_record);
        Ok(())
    }

    /// Ends the run if any rank has been asked to stop. Collective.
    fn poll_stop_request(&mut self, simulation: &mut Simulation) {
        let Some(coupling) = &mut self.coupling else {
            return;
        };
        let has_failed = coupling.failure().is_some();
        self.is_stopping |= match coupling.session().filter(|_| !has_failed) {
            Some(session) => session.must_stop().unwrap_or(true),
            None if has_failed => self
                .context
                .communicator
                .any(self.context.cancellation.is_cancelled()),
            // The wall time waits for the first frame, so that a job which is queued again makes
            // progress.
            None => self
                .context
                .communicator
                .any(is_signal_pending(self.context)),
        };
        if self.is_stopping {
            simulation.force_timeout();
        }
    }

    fn report_failure(&mut self, error: &kohort_model::Error) {
        self.coupling
            .iter_mut()
            .for_each(|coupling| coupling.fail(error));
        self.context.warn(format!(
            "no more frames are mapped, but the simulation goes on: {error}"
        ));
    }
}

fn is_signal_pending(context: &ExecutionContext) -> bool {
    matches!(
        context.cancellation.stop_reason(),
        Some(kohort_model::execution::StopReason::Signal(_))
    )
}

/// Returns the mask bit of the group `name`, or a message that lists the groups.
fn find_group_bit(simulation: &Simulation, name: &str) -> Result<i32, String> {
    let groups = simulation.list_groups();
    groups
        .iter()
        .find(|(own_name, _)| own_name == name)
        .map(|&(_, bit)| bit)
        .ok_or_else(|| {
            let names: Vec<_> = groups.iter().map(|(name, _)| name.as_str()).collect();
            format!(
                "input.group is `{name}`, but the groups at step {} are: {}",
                simulation.get_step(),
                names.join(", ")
            )
        })
}

impl Observer for Mapper<'_> {
    fn handle_event(&mut self, simulation: &mut Simulation, event: Event) {
        match event {
            Event::FixDefined { id, arguments } => self.probe.deck.record_fix(id, arguments),
            Event::SystemCreated => self.mapped_step = None,
            Event::RunRequested => self.probe.prepare_run(simulation),
            Event::SetupStarted => {
                self.probe.record_setup(simulation);
                self.poll_schedule = PollSchedule::new();
            }
            Event::RunStarted { step_count } => {
                self.probe.deck.run_kind = if step_count == 0 {
                    RunKind::Evaluation
                } else {
                    RunKind::Dynamics
                };
                self.visit_step(simulation);
                self.probe.schedule_frame(
                    simulation,
                    (self.observed_step / self.every + 1) * self.every,
                );
            }
            Event::StepEnded => {
                self.mapped_step = None;
                self.visit_step(simulation);
            }
            Event::RunEnded => {
                let step = simulation.get_step();
                if step != self.observed_step {
                    self.context.warn(format!(
                        "the run up to step {step} was not mapped: it did not report its steps"
                    ));
                }
            }
            Event::Iterated => {
                self.mapped_step = None;
                if self.poll_schedule.count_step(self.context) {
                    self.poll_stop_request(simulation);
                }
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    fn request_quit(&mut self) -> bool {
        self.has_requested_quit |= self.is_stopping || is_signal_pending(self.context);
        self.has_requested_quit
    }

    fn finish_at_exit(&mut self, status: u8) -> u8 {
        if status != 0 {
            self.mark_deck_failed();
            let message = format!(
                "{}: LAMMPS exited with status {status}; see its log",
                self.deck_name
            );
            match self
                .coupling
                .as_mut()
                .and_then(|coupling| coupling.session().is_none().then_some(coupling))
            {
                Some(coupling) => coupling.fail(&invalid_data!("{message}")),
                None => self.context.warn(message),
            }
        }
        let report = self.close();
        (self.callbacks.conclude_at_exit)(status, report)
    }
}
