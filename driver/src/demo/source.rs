//! A running scene as a source of frames.

use kohort_formats::files::Destination;
use kohort_formats::source::Source;
use kohort_model::Result;
use kohort_model::communicator::Communicator;
use kohort_model::frame::{FrameHeader, MotionData, Particles, SourceDescription, resize_buffer};
use kohort_model::units::{UnitStyle, Units};

use super::dynamics::{Dynamics, convert_step_to_time};
use super::recorder::TrajectoryRecorder;
use super::scene::Scene;

/// The parameters of a demo.
pub struct DemoOptions {
    pub scene: Scene,
    /// The approximate number of atoms; `None` for the scene's default.
    pub atom_count: Option<u32>,
    /// The number of frames; `None` for the scene's default.
    pub frame_count: Option<u32>,
    /// The trajectory to which this rank writes all atoms; `None` on all ranks but the root.
    pub trajectory_destination: Option<Destination>,
}

/// A source whose frames come from a running scene.
pub struct DemoSource {
    description: SourceDescription,
    communicator: Communicator,
    dynamics: Box<dyn Dynamics>,
    steps_per_frame: u32,
    frame_count: u32,
    next_frame_index: u32,
    recorder: Option<TrajectoryRecorder>,
}

impl DemoSource {
    /// Sets up a scene. Collective.
    pub fn new(options: &DemoOptions, communicator: &Communicator) -> Result<Self> {
        let setup = options.scene.create_setup(options.atom_count);
        let frame_count = options.frame_count.unwrap_or(setup.default_frame_count);
        let recorder = match &options.trajectory_destination {
            Some(destination) => {
                TrajectoryRecorder::create(destination, &setup, frame_count).map(Some)
            }
            None => Ok(None),
        };
        let description = SourceDescription {
            format: format!("the {} demo", options.scene.name()),
            units: Units {
                style: Some(UnitStyle::LJ),
                ..Units::default()
            },
            dimension: Some(3),
            frame_count: Some(frame_count.into()),
            max_atom_count: Some(setup.dynamics.snapshot().positions.len() as u64),
            ..SourceDescription::default()
        };
        Ok(Self {
            description,
            communicator: communicator.clone(),
            dynamics: setup.dynamics,
            steps_per_frame: setup.steps_per_frame,
            frame_count,
            next_frame_index: 0,
            recorder: communicator.propagate_error(recorder)?,
        })
    }

    /// Writes the atoms to the trajectory, if there is one, and commits it after the last frame.
    fn record_frame(&mut self, frame_index: u32) -> Result<()> {
        let Some(recorder) = self.recorder.take() else {
            return Ok(());
        };
        recorder.write_frame(frame_index as usize, &self.dynamics.snapshot())?;
        if frame_index + 1 == self.frame_count {
            return recorder.commit();
        }
        self.recorder = Some(recorder);
        Ok(())
    }
}

impl Source for DemoSource {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let frame_index = self.next_frame_index;
        if frame_index == self.frame_count {
            return Ok(None);
        }
        if frame_index > 0 {
            self.dynamics.advance_steps(self.steps_per_frame);
        }
        self.record_frame(frame_index)?;
        self.next_frame_index += 1;

        let snapshot = self.dynamics.snapshot();
        let step = i64::from(frame_index) * i64::from(self.steps_per_frame);
        Ok(Some(FrameHeader {
            step: Some(step),
            time: Some(convert_step_to_time(step)),
            atom_count: snapshot.positions.len() as u64,
            cell: Some(snapshot.cell),
            motion: MotionData::Velocities(1.0),
        }))
    }

    fn read(&mut self, _: &[String], particles: &mut Particles) -> Result<()> {
        let snapshot = self.dynamics.snapshot();
        let local_range = self
            .communicator
            .local_slice_range(snapshot.positions.len());
        let positions = particles.positions.resize_single(local_range.len())?;
        positions.copy_from_slice(&snapshot.positions[local_range.clone()]);
        let velocities = resize_buffer(&mut particles.velocities, local_range.len())?;
        velocities.copy_from_slice(&snapshot.velocities[local_range]);
        // A constant stamp, since the kinds and the masses never change.
        particles.stamp = Some(0);
        Ok(())
    }

    fn name(&self) -> String {
        self.description.format.clone()
    }
}
