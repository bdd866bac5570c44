//! The per-atom virial for `input.virial = true`, from a compute that Kohort adds to the deck's.

use std::ffi::CStr;

use kohort_model::{Context, Result};

use super::simulation::{Provider, Simulation};

const COMPUTE_ID: &CStr = c"kohort_virial";

/// Whether the current system has the compute. `clear` removes it.
pub fn has_compute(simulation: &Simulation) -> bool {
    simulation.has_id(c"compute", COMPUTE_ID)
}

/// Adds the compute, unless it exists or there is no system yet.
pub fn add_compute(simulation: &mut Simulation) {
    if simulation.get_setting(c"box_exist") == 1 && !has_compute(simulation) {
        // `virial` selects pairs, bonds, kspace and fixes, and leaves out the kinetic term.
        simulation.add_compute(&[COMPUTE_ID, c"all", c"stress/atom", c"NULL", c"virial"]);
    }
}

/// Reads the six components for the local atoms, in a step for which LAMMPS has tallied them.
/// Collective, but it may fail on some ranks only.
pub fn read_components(simulation: &mut Simulation, components: &mut [Vec<f32>; 6]) -> Result<()> {
    let id = COMPUTE_ID.to_string_lossy();
    for (column, values) in (1..).zip(components) {
        *values = simulation
            .evaluate_column(Provider::Compute, &id, Some(column))
            .context("input.virial")?;
    }
    Ok(())
}
