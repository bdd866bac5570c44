//! The cell of each frame, and the shift of the run.

use kohort_model::config::InputConfig;
use kohort_model::frame::InputCell;
use kohort_model::record::CellGeometry;
use kohort_model::{Result, ensure};

use super::origin::infer_origin;
use super::partition::LocalPartition;
use super::shift::compute_shift;

/// The number of atoms from which the origin and the shift are estimated.
const SAMPLE_SIZE: u64 = 2048;
/// The number of atoms that confirm the previous frame's origin.
const QUICK_SAMPLE_SIZE: u64 = 256;

/// Completes the cell that the input states with its origin and its periodic axes.
pub(super) struct CellResolver {
    /// `input.periodic`, for each axis.
    configured_periodic: Option<[bool; 3]>,
    /// Set by the first frame.
    shift: Option<[f64; 3]>,
    previous_geometry: Option<CellGeometry>,
}

impl CellResolver {
    pub fn new(input: &InputConfig) -> Self {
        let configured_periodic = input.periodic.as_ref().map(|flags| match flags.as_slice() {
            &[is_periodic] => [is_periodic; 3],
            flags => std::array::from_fn(|axis| flags.get(axis) == Some(&true)),
        });
        Self {
            configured_periodic,
            shift: None,
            previous_geometry: None,
        }
    }

    /// Restores the state after a frame with `geometry`.
    pub fn restore(&mut self, shift: [f64; 3], geometry: CellGeometry) {
        self.shift = Some(shift);
        self.previous_geometry = Some(geometry);
    }

    /// The vector that is subtracted from every position.
    pub fn shift(&self) -> [f64; 3] {
        self.shift.unwrap_or_default()
    }

    /// Resolves the frame's cell, if it has one. The first frame also sets the shift. Collective.
    pub fn resolve_cell(
        &mut self,
        input_cell: Option<InputCell>,
        dimension: Option<u8>,
        partition: &LocalPartition,
    ) -> Result<Option<CellGeometry>> {
        let geometry = match input_cell {
            Some(cell) => {
                let cell = self.apply_settings(cell, dimension)?;
                Some(CellGeometry {
                    edges: cell.edges,
                    origin: cell
                        .origin
                        .unwrap_or_else(|| self.find_origin(cell.edges, partition)),
                    periodic: cell.periodic,
                })
            }
            None => {
                ensure!(
                    self.configured_periodic.unwrap_or_default() == [false; 3],
                    "`input.periodic` is set, but the input has no cell"
                );
                None
            }
        };
        if self.shift.is_none() {
            let sample = partition.sample_positions(SAMPLE_SIZE);
            self.shift = Some(compute_shift(&sample, geometry.as_ref()));
        }
        self.previous_geometry = geometry;
        Ok(geometry)
    }

    /// Validates `cell`, and applies `input.periodic` and the dimension to it.
    fn apply_settings(&self, mut cell: InputCell, dimension: Option<u8>) -> Result<InputCell> {
        let mut components = cell.edges.iter().chain(&cell.origin).flatten();
        ensure!(
            components.all(|component| component.is_finite()),
            "the cell is not finite: {:?}",
            cell.edges
        );
        cell.periodic = self.configured_periodic.unwrap_or(cell.periodic);
        if dimension == Some(2) {
            cell.periodic[2] = false;
            // A cell without a third edge gets unit thickness, centred on its plane.
            if cell.edges[2] == [0.0; 3] {
                cell.edges[2][2] = 1.0;
                if let Some(origin) = &mut cell.origin {
                    origin[2] -= 0.5;
                }
            }
        }
        Ok(cell)
    }

    /// Infers the origin of a cell with `edges` from a sample of the atoms. Collective.
    fn find_origin(&self, edges: [[f64; 3]; 3], partition: &LocalPartition) -> [f64; 3] {
        let previous = self.previous_geometry.as_ref();
        let infer_from_sample =
            |sample_size| infer_origin(edges, &partition.sample_positions(sample_size), previous);
        if let Some(previous) = previous {
            let origin = infer_from_sample(QUICK_SAMPLE_SIZE);
            if origin == previous.origin {
                return origin;
            }
        }
        infer_from_sample(SAMPLE_SIZE)
    }
}
