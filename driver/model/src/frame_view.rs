//! A frame in the arrays of a simulation, with its validation and its conversion.

use kohort_core::frame_statistics::MAX_DOF;
use rayon::prelude::*;

use crate::array_view::{ArrayView, ElementType, copy_components};
use crate::communicator::Communicator;
use crate::error::Result;
use crate::execution::MIN_ATOMS_PER_TASK;
use crate::field_schema::TENSOR_COMPONENTS;
use crate::frame::{
    AtomKind, FrameHeader, HELD_DOF, InputCell, MotionData, Particles, PositionBuffer,
    check_atom_count, resize_buffer,
};
use crate::{ensure, usage};

/// The table of kinds has an entry for each type up to a frame's maximum, so that is limited.
const MAX_TYPE: u32 = 65_535;
/// The column that [`FrameView::ids`] supplies.
const ID_COLUMN: &str = "id";

/// One rank's part of a frame, borrowed from the caller.
///
/// Each array has `atom_count` values; a rank without atoms may omit any array. The step, the time
/// and the cell of the root rank apply to all ranks.
#[derive(Clone, Debug, Default)]
pub struct FrameView<'a> {
    /// The simulation's step.
    pub step: i64,
    /// The simulation's time, if it has one.
    pub time: Option<f64>,
    /// The cell, if there is one.
    pub cell: Option<InputCell>,
    /// The number of atoms on this rank.
    pub atom_count: usize,
    /// x, y and z. A two-dimensional system has no z, or moves in a plane of constant z.
    pub positions: [Option<ArrayView<'a>>; 3],
    /// The same components of the velocities, which are optional.
    pub velocities: [Option<ArrayView<'a>>; 3],
    /// The masses, unless `input.masses` gives them.
    pub masses: Option<ArrayView<'a>>,
    /// The types, from 0 to 65,535.
    pub types: Option<ArrayView<'a>>,
    /// The atoms' identifiers, which outliers keep. They are also the column `id`, unless `columns`
    /// has one.
    pub ids: Option<ArrayView<'a>>,
    /// Each atom's degrees of freedom, or [`HELD_DOF`].
    pub dof: Option<ArrayView<'a>>,
    /// The per-atom virial, as in [`Particles::virial`]. A two-dimensional system needs only xx, yy
    /// and xy.
    pub virial: [Option<ArrayView<'a>>; 6],
    /// The values of each `[[property]]`, by its `source`.
    pub columns: Vec<(&'a str, ArrayView<'a>)>,
}

/// What the views of all ranks determine together.
#[derive(Clone, Debug)]
pub struct FrameLayout {
    /// The header of the entire frame.
    pub header: FrameHeader,
    /// 2 if the positions have no z.
    pub dimension: Option<u8>,
    /// Whether any rank has degrees of freedom. All ranks with atoms then need them.
    pub has_dof: bool,
    /// Whether any rank has a virial. All ranks with atoms then need it.
    pub has_virial: bool,
}

impl FrameView<'_> {
    /// Combines the views of all ranks, and validates what needs no atom's values. Collective.
    pub fn resolve_layout(&self, communicator: &Communicator) -> Result<FrameLayout> {
        let local_count = communicator.propagate_error(check_atom_count(self.atom_count as u64))?;
        let total_count = communicator.exclusive_scan(local_count).total_count;
        let dimension = self.resolve_dimension(communicator, total_count)?;
        let motion = if communicator.any(self.velocities[0].is_some()) {
            MotionData::Velocities(1.0)
        } else {
            MotionData::Unknown
        };
        let header = communicator.run_on_root(|| {
            ensure!(
                self.cell.as_ref().is_none_or(is_finite),
                "the cell is not finite"
            );
            Ok(FrameHeader {
                step: Some(self.step),
                time: self.time,
                atom_count: total_count,
                cell: self.cell,
                motion,
            })
        })?;
        Ok(FrameLayout {
            header,
            dimension,
            has_dof: communicator.any(self.dof.is_some()),
            has_virial: communicator.any(self.virial.iter().any(Option::is_some)),
        })
    }

    /// Validates this rank's arrays, and converts them and the columns `column_names` into
    /// `particles`. An error is local to this rank.
    pub fn copy_atoms(
        &self,
        layout: &FrameLayout,
        column_names: &[String],
        particles: &mut Particles,
    ) -> Result<()> {
        let axis_count = usize::from(layout.dimension.unwrap_or(3));
        self.copy_positions(axis_count, &mut particles.positions)?;

        let velocity_count = self.count_values(layout.header.motion != MotionData::Unknown);
        let velocities = resize_buffer(&mut particles.velocities, velocity_count)?;
        let components = &self.velocities[..axis_count];
        copy_components("velocity", components, velocities, narrow_to_f32)?;

        let mass_count = self.count_values(self.masses.is_some());
        copy_scalars("mass", self.masses, &mut particles.masses, mass_count)?;
        self.copy_types(particles)?;
        self.copy_columns(column_names, &mut particles.columns)?;
        self.copy_virial(layout, &mut particles.virial)?;

        let id_count = self.count_values(self.ids.is_some());
        let (ids, _) = resize_buffer(&mut particles.ids, id_count)?.as_chunks_mut::<1>();
        copy_components("id", &[self.ids], ids, |id| id as i64)?;

        let dof_count = self.count_values(layout.has_dof);
        copy_scalars("dof", self.dof, &mut particles.dof, dof_count)?;
        validate_dof(&particles.dof)
    }

    /// Returns 2 if the positions have no z. Collective.
    fn resolve_dimension(
        &self,
        communicator: &Communicator,
        total_count: u64,
    ) -> Result<Option<u8>> {
        // The arrays of a rank without atoms count only if no rank has atoms.
        let is_voting = self.positions[0].is_some() && (self.atom_count > 0 || total_count == 0);
        let has_z = self.positions[2].is_some();
        let mut votes = [is_voting && !has_z, is_voting && has_z].map(i64::from);
        communicator.all_reduce_max(&mut votes);
        match votes {
            [1, 1] => Err(usage!(
                "position[2] is null on some ranks with atoms, but not on others"
            )),
            [1, _] => Ok(Some(2)),
            _ => Ok(None),
        }
    }

    /// Returns the number of values of an optional quantity.
    fn count_values(&self, is_present: bool) -> usize {
        if is_present { self.atom_count } else { 0 }
    }

    fn copy_positions(&self, axis_count: usize, buffer: &mut PositionBuffer) -> Result<()> {
        let components = &self.positions[..axis_count];
        let is_single_precision = components
            .iter()
            .all(|array| array.is_some_and(|array| array.element_type() == ElementType::F32));
        if is_single_precision {
            let rows = buffer.resize_single(self.atom_count)?;
            copy_components("position", components, rows, narrow_to_f32)
        } else {
            let rows = buffer.resize_double(self.atom_count)?;
            copy_components("position", components, rows, |value| value)
        }
    }

    fn copy_types(&self, particles: &mut Particles) -> Result<()> {
        let type_count = self.count_values(self.types.is_some());
        let (rows, _) = resize_buffer(&mut particles.kinds, type_count)?.as_chunks_mut::<1>();
        copy_components("type", &[self.types], rows, convert_type)?;
        particles.kind_table.clear();
        if let Some(&max_type) = particles.kinds.iter().max() {
            ensure!(
                max_type <= MAX_TYPE,
                "a type is not an integer from 0 to {MAX_TYPE}; check the element type of `types`"
            );
            particles.kind_table = (0..=max_type).map(AtomKind::from_type).collect();
        }
        Ok(())
    }

    fn copy_columns(&self, column_names: &[String], buffers: &mut Vec<Vec<f32>>) -> Result<()> {
        buffers.resize(column_names.len(), Vec::new());
        for (name, buffer) in column_names.iter().zip(buffers) {
            let column = self.find_column(name);
            if column.is_none() && self.atom_count > 0 {
                return Err(usage!("the frame has no column `{name}`"));
            }
            copy_scalars(name, column, buffer, self.atom_count)?;
        }
        Ok(())
    }

    fn copy_virial(&self, layout: &FrameLayout, buffers: &mut [Vec<f32>; 6]) -> Result<()> {
        let value_count = self.count_values(layout.has_virial);
        for ((name, array), buffer) in TENSOR_COMPONENTS.iter().zip(self.virial).zip(buffers) {
            if array.is_none() && layout.dimension == Some(2) && name.contains('z') {
                resize_buffer(buffer, value_count)?.fill(0.0);
            } else {
                copy_scalars(&format!("virial's {name}"), array, buffer, value_count)?;
            }
        }
        Ok(())
    }

    fn find_column(&self, name: &str) -> Option<ArrayView<'_>> {
        match self.columns.iter().find(|(source, _)| *source == name) {
            Some(&(_, values)) => Some(values),
            None if name == ID_COLUMN => self.ids,
            None => None,
        }
    }
}

fn is_finite(cell: &InputCell) -> bool {
    let vectors = cell.edges.iter().chain(&cell.origin);
    vectors.flatten().all(|component| component.is_finite())
}

fn narrow_to_f32(value: f64) -> f32 {
    value as f32
}

/// Returns `value` as an integer, or a number above [`MAX_TYPE`] if it is not one.
fn convert_type(value: f64) -> u32 {
    let integer = value as u32;
    if f64::from(integer) == value {
        integer
    } else {
        u32::MAX
    }
}

/// Resizes `buffer` to `value_count`, and fills it from `array`.
fn copy_scalars(
    name: &str,
    array: Option<ArrayView>,
    buffer: &mut Vec<f32>,
    value_count: usize,
) -> Result<()> {
    let (rows, _) = resize_buffer(buffer, value_count)?.as_chunks_mut::<1>();
    copy_components(name, &[array], rows, narrow_to_f32)
}

fn validate_dof(values: &[f32]) -> Result<()> {
    let invalid_value = values
        .par_iter()
        .with_min_len(MIN_ATOMS_PER_TASK)
        .find_first(|&&value| value != HELD_DOF && !(0.0..=MAX_DOF as f32).contains(&value));
    match invalid_value {
        Some(value) => Err(usage!(
            "`dof` must be from 0 to {MAX_DOF} or, for a held atom, {HELD_DOF}; got {value}"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POSITIONS: [[f32; 2]; 2] = [[1.0, 2.0], [3.0, 4.0]];

    fn create_planar_view() -> FrameView<'static> {
        FrameView {
            atom_count: 2,
            positions: ArrayView::from_vectors(&POSITIONS),
            ..FrameView::default()
        }
    }

    fn convert_view(view: &FrameView, column_names: &[String]) -> Result<Particles> {
        let layout = view.resolve_layout(&Communicator::single_rank())?;
        let mut particles = Particles::default();
        view.copy_atoms(&layout, column_names, &mut particles)?;
        Ok(particles)
    }

    #[test]
    fn arrays_of_each_type_are_converted() {
        let view = FrameView {
            velocities: ArrayView::from_vectors(&[[5.0_f64, 6.0], [7.0, 8.0]]),
            types: Some([2_i32, 0][..].into()),
            ids: Some([11_i64, 12][..].into()),
            columns: vec![("charge", [0.5_f32, -0.5][..].into())],
            ..create_planar_view()
        };
        let particles = convert_view(&view, &["id".into(), "charge".into()]).unwrap();
        assert!(matches!(particles.positions, PositionBuffer::Single(_)));
        assert_eq!(particles.positions.get(1), [3.0, 4.0, 0.0]);
        assert_eq!(particles.velocities, [[5.0, 6.0, 0.0], [7.0, 8.0, 0.0]]);
        assert_eq!(particles.kinds, [2, 0]);
        assert_eq!(particles.kind_table[2], AtomKind::from_type(2));
        assert_eq!(particles.columns, [[11.0, 12.0], [0.5, -0.5]]);
        assert_eq!(particles.ids, [11, 12]);
        assert!(particles.masses.is_empty() && particles.dof.is_empty());
    }

    #[test]
    fn invalid_arrays_are_rejected() {
        type Mutation = fn(&mut FrameView<'static>);
        let cases: [(Mutation, &str); 5] = [
            (
                |view| view.atom_count = 3,
                "the position has 2 values, but the frame has 3 atoms",
            ),
            (|view| view.positions[1] = None, "the position is null"),
            (
                |view| view.types = Some([1.5_f64, 1.0][..].into()),
                "a type is not an integer",
            ),
            (|view| view.dof = Some([3_i32, 64][..].into()), "got 64"),
            (|view| view.ids = None, "the frame has no column `id`"),
        ];
        for (mutate, expected) in cases {
            let mut view = create_planar_view();
            view.ids = Some([1_i32, 2][..].into());
            mutate(&mut view);
            let error = convert_view(&view, &["id".into()]).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
