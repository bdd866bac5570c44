//! The control record and the units of a DCD file.

use kohort_model::units::Units;
use kohort_model::{Result, ensure};

use super::records::{CONTROL_BYTES, RecordReader};

/// CHARMM's unit of time.
const PS_PER_AKMA_UNIT: f64 = 0.048_888_212_9;
/// CP2K's unit of time.
const PS_PER_FEMTOSECOND: f64 = 1e-3;
/// Later CHARMM versions store the cell as a symmetric matrix. All other programs write version 24.
const LAST_VERSION_WITH_ANGLES: u32 = 25;

/// The first record of the file.
pub struct ControlRecord {
    /// Too low in a file that its writer did not close.
    pub frame_count: u64,
    pub first_step: i64,
    pub step_interval: i64,
    pub fixed_atom_count: u64,
    /// In the writer's unit of time.
    pub time_step: f64,
    pub has_cell: bool,
    pub has_cell_matrix: bool,
    /// A frame's records with one float per atom: x, y, z, and optionally a 4th axis and charges.
    pub array_count: u64,
}

impl ControlRecord {
    pub fn read(records: &mut RecordReader) -> Result<Self> {
        let offset = records.consume_record(CONTROL_BYTES)?;
        let file = &records.file;
        ensure!(
            file.read_bytes(offset, 4)? == b"CORD",
            "this DCD file holds velocities, and no positions"
        );
        let fields: [u32; 20] = file.read_header(offset + 4, 80)?.read_u32_array();
        let version = fields[19];
        // X-PLOR has no version, and a double-precision time step where the others' flags begin.
        let is_xplor = version == 0;
        let is_flag_set = |index: usize| !is_xplor && fields[index] == 1;
        let has_fourth_axis = is_flag_set(11);
        let has_charges = is_flag_set(12);
        let time_step_bytes = if is_xplor { 8 } else { 4 };
        Ok(Self {
            frame_count: fields[0].into(),
            first_step: fields[1].cast_signed().into(),
            step_interval: fields[2].max(1).into(),
            fixed_atom_count: fields[8].into(),
            time_step: file
                .read_header(offset + 40, 8)?
                .read_float(time_step_bytes),
            has_cell: is_flag_set(10),
            has_cell_matrix: version > LAST_VERSION_WITH_ANGLES,
            array_count: 3 + u64::from(has_fourth_axis) + u64::from(has_charges),
        })
    }
}

/// Returns the units and the time step of a file, which depend on the program named in its `title`.
pub fn resolve_units(title: &str, stored_time_step: f64) -> (Units, Option<f64>) {
    if title.contains("LAMMPS") {
        // LAMMPS writes in the units of its run.
        return (Units::default(), Some(stored_time_step));
    }
    let time_step = match stored_time_step {
        _ if title.contains("created by CP2K") => Some(stored_time_step * PS_PER_FEMTOSECOND),
        // Converters write 1 for an unknown time step.
        1.0 => None,
        _ => Some(stored_time_step * PS_PER_AKMA_UNIT),
    };
    (Units::from_molecular_labels("Angstrom", "ps"), time_step)
}
