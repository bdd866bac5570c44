//! Saving a demo's atoms as an H5MD trajectory.

use std::path::Path;

use hdf5::Dataset;
use kohort_formats::files::{AtomicFile, Destination};
use kohort_formats::hdf::h5md::{H5mdWriter, PARTICLES, write_frames, write_text_attribute};
use kohort_model::{Context, Result};

use super::dynamics::{AtomSnapshot, SceneSetup, convert_step_to_time};

/// Writes a trajectory, which appears at its destination only once it is complete.
pub struct TrajectoryRecorder {
    file: TrajectoryFile,
    atomic_file: AtomicFile,
    error_context: String,
}

impl TrajectoryRecorder {
    pub fn create(destination: &Destination, setup: &SceneSetup, frame_count: u32) -> Result<Self> {
        let atomic_file = AtomicFile::new(destination)?;
        let error_context = format!("cannot write {}", destination.name().display());
        let file = TrajectoryFile::create(atomic_file.path(), setup, frame_count);
        Ok(Self {
            file: file.context(&error_context)?,
            atomic_file,
            error_context,
        })
    }

    pub fn write_frame(&self, frame_index: usize, snapshot: &AtomSnapshot) -> Result<()> {
        self.file
            .write_frame(frame_index, snapshot)
            .context(&self.error_context)
    }

    pub fn commit(self) -> Result<()> {
        self.file.close().context(self.error_context)?;
        self.atomic_file.commit()
    }
}

/// An open H5MD file with its time-dependent datasets.
struct TrajectoryFile {
    position: Dataset,
    velocity: Dataset,
    edges: Dataset,
    origin: Dataset,
    writer: H5mdWriter,
}

impl TrajectoryFile {
    fn create(path: &Path, setup: &SceneSetup, frame_count: u32) -> Result<Self> {
        let snapshot = setup.dynamics.snapshot();
        let steps: Vec<_> = (0..frame_count)
            .map(|frame_index| i64::from(frame_index) * i64::from(setup.steps_per_frame))
            .collect();
        let times: Vec<_> = steps.iter().copied().map(convert_step_to_time).collect();
        let writer = H5mdWriter::create(path, snapshot.cell.periodic, &steps, &times, None)?;
        let parameters = writer.require_group("parameters/kohort")?;
        write_text_attribute(&parameters, "unit_style", "lj")?;
        let atom_shape = [snapshot.positions.len(), 3];
        Ok(Self {
            position: writer.create_element::<f32>(
                &format!("{PARTICLES}/position"),
                &atom_shape,
                None,
            )?,
            velocity: writer.create_element::<f32>(
                &format!("{PARTICLES}/velocity"),
                &atom_shape,
                None,
            )?,
            edges: writer.create_element::<f64>(
                &format!("{PARTICLES}/box/edges"),
                &[3, 3],
                None,
            )?,
            origin: writer.create_element::<f64>(&format!("{PARTICLES}/box/origin"), &[3], None)?,
            writer,
        })
    }

    fn write_frame(&self, index: usize, snapshot: &AtomSnapshot) -> Result<()> {
        let cell = &snapshot.cell;
        write_frames(&self.position, index, snapshot.positions.as_flattened())?;
        write_frames(&self.velocity, index, snapshot.velocities.as_flattened())?;
        write_frames(&self.edges, index, cell.edges.as_flattened())?;
        write_frames(&self.origin, index, &cell.origin.unwrap_or_default())
    }

    fn close(self) -> Result<()> {
        // HDF5 keeps a file open while any of its datasets is.
        drop([self.position, self.velocity, self.edges, self.origin]);
        self.writer.close()
    }
}
