//! The frames of one particle group.

use std::collections::HashMap;
use std::ops::Range;

use kohort_model::Result;
use kohort_model::config::InputConfig;
use kohort_model::execution::MIN_ATOMS_PER_TASK;
use kohort_model::frame::{FrameHeader, MotionData, Particles, SourceDescription, resize_buffer};
use kohort_model::units::{ASE_SPEED, Units};
use rayon::prelude::*;

use super::element::{AtomElement, SampleKey};
use super::particle_group::{Creator, ParticleGroup, find_root};
use super::simulation_box::SimulationBox;
use super::species::assign_kinds;
use super::units::{read_unit_style, resolve_momentum_factor};
use crate::numbers::NumericValue;
use crate::source::binary::file_log::FileLog;
use crate::source::binary::format::{BinaryFormat, FrameReader};
use crate::source::binary::hdf_vectors::{ArraySample, read_vectors};
use crate::source::components::parse_component_name;
use crate::source::kind_cache::KindCache;
use crate::source::move_mask;

pub(in crate::source::binary) const FORMAT: BinaryFormat = BinaryFormat {
    name: "H5MD",
    recognize: |file| file.is_hdf5(),
    open: |file, log| {
        Ok(Box::new(ParticleGroupReader::open(
            file.open_hdf5()?,
            file.input,
            &log,
        )?))
    },
};

/// The elements whose sample is valid until their next one. Any other applies to its own step only.
const PERSISTENT_ELEMENTS: [&str; 3] = ["id", "mass", "species"];

/// The element `velocity` or `momentum`.
struct MotionElement {
    values: AtomElement,
    meaning: MotionData,
}

impl MotionElement {
    /// Uses `velocity` if there is one, and else the momenta of `group`. Sets `units.velocity`.
    fn open(
        group: &ParticleGroup,
        velocity: Option<AtomElement>,
        creator: Creator,
        input: &InputConfig,
        units: &mut Units,
    ) -> Result<Option<Self>> {
        let momentum = group.open_element("momentum", group.width)?;
        let mut factor = 1.0;
        if creator == Creator::ZnH5md {
            units.velocity = Some("Angstrom fs-1".into());
            factor = ASE_SPEED;
        }
        if let Some(values) = velocity {
            let meaning = MotionData::Velocities(factor);
            return Ok(Some(Self { values, meaning }));
        }
        let Some(values) = momentum else {
            return Ok(None);
        };
        if creator == Creator::Other {
            factor = resolve_momentum_factor(units, values.element.read_unit(), input.units)?;
        }
        let meaning = MotionData::Momenta(factor);
        Ok(Some(Self { values, meaning }))
    }
}

struct ParticleGroupReader {
    description: SourceDescription,
    group: hdf5::Group,
    creator: Creator,
    position: AtomElement,
    times: Vec<f64>,
    motion: Option<MotionElement>,
    species: Option<AtomElement>,
    mass: Option<AtomElement>,
    id: Option<AtomElement>,
    move_mask: Option<AtomElement>,
    has_nan_padding: bool,
    simulation_box: SimulationBox,
    /// The elements from which columns were read; `None` for one without samples.
    column_elements: HashMap<String, Option<AtomElement>>,
    /// Keyed by the sample indices of the species, the masses and the move mask.
    kind_cache: KindCache<[usize; 3]>,
    next_frame_index: usize,
}

impl ParticleGroupReader {
    fn open(file: &hdf5::File, input: &InputConfig, log: &FileLog) -> Result<Self> {
        let root = find_root(file)?;
        let (group, position) = ParticleGroup::open(&root, input.group.as_deref())?;
        let frame_count = position.count_written_samples();
        if frame_count < position.array.frame_count() {
            log.warn_truncated(frame_count as u64);
        }

        let creator = Creator::read(&root);
        let velocity = group.open_element("velocity", group.width)?;
        let mass = group.open_element("mass", 1)?;
        let times = position.element.read_times()?;
        let mut units = Units {
            style: read_unit_style(&root),
            length: position.element.read_unit(),
            time: position.element.read_time_unit(),
            velocity: velocity
                .as_ref()
                .and_then(|velocity| velocity.element.read_unit()),
            mass: mass.as_ref().and_then(|mass| mass.element.read_unit()),
        };
        let motion = MotionElement::open(&group, velocity, creator, input, &mut units)?;
        let simulation_box = SimulationBox::open(&group.group, units.length.as_deref(), input)?;
        let move_mask = group.open_move_mask()?;
        let description = SourceDescription {
            has_virial: false,
            format: format!("{}, group {}", FORMAT.name, group.group.name()),
            units,
            dimension: if group.width == 2 {
                Some(2)
            } else {
                simulation_box.dimension
            },
            columns: group.list_columns()?,
            frame_count: Some(frame_count as u64),
            max_atom_count: Some(group.atom_count as u64),
            marks_held_atoms: move_mask.is_some(),
            has_groups: true,
        };
        Ok(Self {
            description,
            creator,
            has_nan_padding: creator == Creator::ZnH5md
                || position.array.fill_value().is_some_and(f64::is_nan),
            position,
            times,
            motion,
            species: group.open_element("species", 1)?,
            mass,
            id: group.open_element("id", 1)?,
            move_mask,
            simulation_box,
            column_elements: HashMap::new(),
            kind_cache: KindCache::default(),
            next_frame_index: 0,
            group: group.group,
        })
    }

    fn current_key(&self) -> SampleKey {
        match self.position.element.sample_keys() {
            Some(keys) => keys[self.next_frame_index - 1],
            None => SampleKey::default(),
        }
    }

    /// Finds the velocities or momenta of the current frame.
    fn find_motion_sample(&self) -> Option<ArraySample<'_>> {
        let values = &self.motion.as_ref()?.values;
        Some(ArraySample {
            array: &values.array,
            index: values.element.find_sample(self.current_key())?,
        })
    }

    /// Reads the positions, velocities and ids of `atoms`, and returns [`Self::mark_atom_rows`].
    fn read_vectors(&self, atoms: &Range<usize>, particles: &mut Particles) -> Result<Vec<bool>> {
        let position = ArraySample {
            array: &self.position.array,
            index: self.next_frame_index - 1,
        };
        let motion = self.find_motion_sample();
        read_vectors(position, motion, atoms, particles)?;
        self.read_ids(atoms, particles)?;
        let is_atom = self.mark_atom_rows(particles);
        let is_padding = |row: usize| is_atom.get(row - atoms.start) == Some(&false);
        for sample in motion.into_iter().chain([position]) {
            sample
                .array
                .storage()
                .check_written(sample.index, atoms.clone(), is_padding)?;
        }
        Ok(is_atom)
    }

    /// Reads the ids of `atoms`, unless the file has none or `particles` has the constant ones.
    fn read_ids(&self, atoms: &Range<usize>, particles: &mut Particles) -> Result<()> {
        let Some(id) = &self.id else {
            return Ok(());
        };
        if id.element.sample_keys().is_some() || particles.ids.is_empty() {
            let ids = resize_buffer(&mut particles.ids, atoms.len())?;
            id.read_latest(self.current_key(), atoms.start, 0, ids)?;
        }
        Ok(())
    }

    /// Returns whether each row holds an atom; empty if the file has no padding. A row is padding
    /// if its `id` is the fill value, or if its position is and the fill value is NaN.
    fn mark_atom_rows(&self, particles: &Particles) -> Vec<bool> {
        if let Some(id) = &self.id
            && (id.element.sample_keys().is_some() || id.array.fill_value().is_some())
        {
            let fill_value = id.array.fill_value().map(i64::cast);
            let is_atom = |&id: &i64| match fill_value {
                Some(fill_value) => id != fill_value && id != -1,
                // Writers that declare no fill value pad with negative ids.
                None => id >= 0,
            };
            return particles.ids.iter().map(is_atom).collect();
        }
        if !self.has_nan_padding {
            return Vec::new();
        }
        let is_atom = |row| !particles.positions.get(row)[..2].iter().all(|x| x.is_nan());
        let rows = (0..particles.len()).into_par_iter();
        rows.with_min_len(MIN_ATOMS_PER_TASK).map(is_atom).collect()
    }

    /// Reads the species numbers, masses and degrees of freedom of `atoms`.
    fn read_static_properties(
        &self,
        atoms: &Range<usize>,
        particles: &mut Particles,
    ) -> Result<()> {
        let key = self.current_key();
        if let Some(species) = &self.species {
            let kinds = resize_buffer(&mut particles.kinds, atoms.len())?;
            species.read_latest::<i32>(key, atoms.start, 0, bytemuck::cast_slice_mut(kinds))?;
        }
        if let Some(mass) = &self.mass {
            let masses = resize_buffer(&mut particles.masses, atoms.len())?;
            mass.read_latest(key, atoms.start, 0, masses)?;
        }
        if let Some(mask) = &self.move_mask {
            let mut components = vec![vec![0.0_f32; atoms.len()]; mask.array.width()];
            for (axis, values) in components.iter_mut().enumerate() {
                mask.read_latest(key, atoms.start, axis, values)?;
            }
            move_mask::fill_dof(&components, &mut particles.dof);
        }
        Ok(())
    }

    fn read_column(
        &mut self,
        column: &str,
        atoms: &Range<usize>,
        output: &mut Vec<f32>,
    ) -> Result<()> {
        let (name, component) = if self.group.link_exists(column) {
            (column, 0)
        } else {
            parse_component_name(column)
        };
        if !self.column_elements.contains_key(name) {
            let element = AtomElement::open(&self.group, name)?;
            self.column_elements.insert(name.into(), element);
        }
        let output = resize_buffer(output, atoms.len())?;
        let key = self.current_key();
        if let Some(values) = &self.column_elements[name] {
            if PERSISTENT_ELEMENTS.contains(&name) {
                return values.read_latest(key, atoms.start, component, output);
            }
            if let Some(sample_index) = values.element.find_sample(key) {
                return values.read_component(sample_index, atoms.start, component, output);
            }
        }
        output.fill(f32::NAN);
        Ok(())
    }

    /// Starts prefetching the next frame of each element.
    fn end_frame(&self) {
        let elements = [&self.species, &self.mass, &self.id]
            .into_iter()
            .chain(self.column_elements.values())
            .flatten()
            .chain(self.motion.as_ref().map(|motion| &motion.values))
            .chain([&self.position]);
        for element in elements {
            element.array.end_frame();
        }
    }
}

impl FrameReader for ParticleGroupReader {
    fn description(&self) -> &SourceDescription {
        &self.description
    }

    fn advance(&mut self) -> Result<Option<FrameHeader>> {
        let frame_index = self.next_frame_index;
        if Some(frame_index as u64) == self.description.frame_count {
            return Ok(None);
        }
        self.next_frame_index += 1;
        Ok(Some(FrameHeader {
            step: self
                .position
                .element
                .sample_keys()
                .map(|keys| keys[frame_index].step),
            time: self.times.get(frame_index).copied(),
            atom_count: self.position.array.atom_count() as u64,
            cell: self.simulation_box.read_cell(self.current_key())?,
            motion: match &self.motion {
                Some(motion) if self.find_motion_sample().is_some() => motion.meaning,
                _ => MotionData::Unknown,
            },
        }))
    }

    fn read(
        &mut self,
        atoms: Range<usize>,
        columns: &[String],
        particles: &mut Particles,
    ) -> Result<()> {
        particles.columns.resize(columns.len(), Vec::new());
        for (name, values) in columns.iter().zip(&mut particles.columns) {
            self.read_column(name, &atoms, values)?;
        }
        let key = self.current_key();
        let sample_indices = [&self.species, &self.mass, &self.move_mask].map(|values| {
            values
                .as_ref()
                .map_or(0, |values| values.element.find_latest_sample(key))
        });
        let is_stale = self
            .kind_cache
            .invalidate_if_stale(sample_indices, particles);
        let is_atom = self.read_vectors(&atoms, particles)?;
        if is_stale {
            self.read_static_properties(&atoms, particles)?;
        }
        self.end_frame();
        if is_atom.contains(&false) {
            particles.retain(&is_atom);
        }
        if is_stale && let Some(species) = &self.species {
            assign_kinds(&species.element.value, self.creator, particles)?;
        }
        Ok(())
    }
}
