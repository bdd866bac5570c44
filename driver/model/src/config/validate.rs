//! The limits on each key.

use std::fmt::Display;
use std::ops::{RangeBounds, RangeInclusive};

use kohort_core::Lattice;
use kohort_core::fields::MAX_STEERING_PROPERTY_COUNT;
use kohort_core::frame_statistics::MAX_DOF;

use super::input::InputConfig;
use super::region::Region;
use super::series::FileRelation;
use super::tables::{Config, PropertyConfig};
use super::values::{DegreesOfFreedom, VirialSetting};
use super::wall_time::MAX_SECONDS;
use crate::error::Result;
use crate::field_schema::{TENSOR_COMPONENTS, is_reserved_name};
use crate::usage;

/// This many take hours.
const MAX_ITERATION_COUNT: u64 = 1 << 32;
/// This many take a gigabyte.
const MAX_SAMPLE_COUNT: u32 = 1 << 26;
/// Limits `output.outliers` and `property.keep`. Every rank receives this many from each other.
const MAX_STORED_OUTLIER_COUNT: u32 = 65_536;
/// Far beyond where the learning rate vanishes after one interval.
const MAX_PHI: f64 = 1e9;
const LEARNING_RATE_RANGE: RangeInclusive<f64> = 0.0..=1.0;
/// The keys that have no meaning where a simulation supplies the atoms.
const FILE_KEYS: [&str; 6] = [
    "input.path",
    "input.series",
    "input.order",
    "input.topology",
    "input.follow",
    "input.idle_timeout",
];

/// Fails unless `condition` holds, with the message "`key` must `requirement`".
fn require(condition: bool, key: &str, requirement: impl Display) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(usage!("`{key}` must {requirement}"))
    }
}

/// Fails if `value` is set and outside `range`, which `description` states in words.
fn require_in_range<T: Display + PartialOrd>(
    key: &str,
    value: Option<T>,
    range: impl RangeBounds<T>,
    description: impl Display,
) -> Result<()> {
    match value {
        Some(value) if !range.contains(&value) => {
            Err(usage!("`{key}` must be {description}, got {value}"))
        }
        _ => Ok(()),
    }
}

fn require_outlier_count(key: &str, count: Option<u32>) -> Result<()> {
    let description = format!("at most {MAX_STORED_OUTLIER_COUNT}");
    require_in_range(key, count, ..=MAX_STORED_OUTLIER_COUNT, description)
}

impl Config {
    /// Rejects the keys that cannot apply beside LAMMPS.
    pub fn check_lammps_keys(&self) -> Result<()> {
        self.reject_keys(&["input.frames"], "beside LAMMPS")
    }

    /// Rejects the keys that cannot apply to a simulation that calls the library.
    pub fn check_library_keys(&self) -> Result<()> {
        self.reject_keys(
            &["input.frames", "input.group", "run.wall_time"],
            "in the C library",
        )
    }

    /// Rejects the keys that cannot apply to a built-in simulation.
    pub fn check_demo_keys(&self) -> Result<()> {
        self.reject_keys(&["input.group"], "in a demo")
    }

    /// Checks each value, as far as that needs no input.
    pub fn validate(&self) -> Result<()> {
        self.input.validate()?;
        self.validate_lattice()?;
        self.validate_schedule()?;
        self.validate_refinement()?;
        require_outlier_count("output.outliers", self.output.outliers)?;
        for (index, property) in self.property.iter().enumerate() {
            property.validate()?;
            let name = property.name();
            let is_unique = self.property[..index]
                .iter()
                .all(|earlier| earlier.name() != name);
            require(
                is_unique,
                "property.name",
                format!("differ for each property; `{name}` comes twice"),
            )?;
        }
        Ok(())
    }

    /// Rejects the keys that need a file, and `other_keys`.
    fn reject_keys(&self, other_keys: &[&str], context: &str) -> Result<()> {
        let values = toml::Table::try_from(self)?;
        for key in FILE_KEYS.iter().chain(other_keys) {
            let value = key
                .split_once('.')
                .and_then(|(table, name)| values.get(table)?.get(name));
            require(
                value.is_none(),
                key,
                format!("not be set {context}, where it cannot apply"),
            )?;
        }
        Ok(())
    }

    fn validate_lattice(&self) -> Result<()> {
        let has_one_shape = self.map.grid.is_none() || self.map.neurons.is_none();
        require(
            has_one_shape,
            "map.grid",
            "not be set together with `map.neurons`",
        )?;
        let is_valid = self.to_settings(0).shape.to_lattice().is_ok();
        let requirement = format!("give from 1 to {} neurons", Lattice::MAX_NEURON_COUNT);
        let Some(grid) = &self.map.grid else {
            return require(is_valid, "map.neurons", requirement);
        };
        require(
            (1..=3).contains(&grid.len()),
            "map.grid",
            "have one to three numbers, such as [8, 8, 1]",
        )?;
        require(
            is_valid,
            "map.grid",
            format!("{requirement}, unlike {grid:?}"),
        )
    }

    fn validate_refinement(&self) -> Result<()> {
        let steering_count = self.property.iter().filter(|table| table.refine).count();
        require(
            steering_count <= MAX_STEERING_PROPERTY_COUNT,
            "property.refine",
            format!(
                "be true for at most {MAX_STEERING_PROPERTY_COUNT} properties, not {steering_count}"
            ),
        )?;
        require(
            steering_count == 0 || self.is_refining(),
            "property.refine",
            "come with `track.refine = true`",
        )
    }

    fn validate_schedule(&self) -> Result<()> {
        let train = &self.train;
        for (key, alpha) in [
            ("train.alpha", train.alpha),
            ("track.alpha", self.track.alpha),
        ] {
            require_in_range(key, alpha, LEARNING_RATE_RANGE, "from 0 to 1")?;
        }
        require_in_range("train.phi", train.phi, 0.0..=MAX_PHI, "from 0 to 10⁹")?;
        require_in_range(
            "train.iterations",
            train.iterations,
            ..=MAX_ITERATION_COUNT,
            format!("at most {MAX_ITERATION_COUNT}"),
        )?;
        require_in_range(
            "train.alpha_interval",
            train.alpha_interval,
            1..,
            "at least 1",
        )?;
        require_in_range(
            "train.radius_interval",
            train.radius_interval,
            1..,
            "at least 1",
        )?;
        require_in_range(
            "track.samples",
            self.track.samples,
            ..=MAX_SAMPLE_COUNT,
            format!("at most {MAX_SAMPLE_COUNT}"),
        )
    }
}

impl InputConfig {
    fn validate(&self) -> Result<()> {
        self.validate_atom_values()?;
        self.validate_stress()?;
        require_in_range("input.dimension", self.dimension, 2..=3, "2 or 3")?;
        require_in_range(
            "input.idle_timeout",
            self.idle_timeout,
            0.0..=MAX_SECONDS,
            "from 0 to 10⁹ seconds",
        )?;
        let can_time_out = self.follow == Some(true) || self.idle_timeout.is_none();
        require(
            can_time_out,
            "input.idle_timeout",
            "come with `input.follow = true`",
        )?;
        let is_contradictory =
            self.has_relation(FileRelation::Restarts) && self.has_relation(FileRelation::Stages);
        require(
            !is_contradictory,
            "input.series",
            "not have both \"restarts\" and \"stages\"",
        )?;
        if let Some(periodic) = &self.periodic {
            let is_valid = (1..=3).contains(&periodic.as_slice().len());
            require(
                is_valid,
                "input.periodic",
                "be true, false, or one of them for each axis",
            )?;
        }
        if let Some(types) = &self.types {
            require(!types.as_slice().is_empty(), "input.types", "name a type")?;
        }
        self.region.as_ref().map_or(Ok(()), Region::validate)
    }

    fn validate_stress(&self) -> Result<()> {
        let (key, names) = match (&self.virial, &self.stress) {
            (Some(VirialSetting::Columns(names)), None) => ("input.virial", names),
            (None | Some(VirialSetting::Simulation(false)), Some(names)) => ("input.stress", names),
            (Some(_), Some(_)) => {
                return Err(usage!(
                    "`input.stress` must not be set together with `input.virial`"
                ));
            }
            (_, None) => return Ok(()),
        };
        require(
            names.len() == TENSOR_COMPONENTS.len(),
            key,
            format!(
                "name six columns ({}), not {}",
                TENSOR_COMPONENTS.join(", "),
                names.len()
            ),
        )
    }

    fn validate_atom_values(&self) -> Result<()> {
        for (kind, &mass) in self.masses.iter().flatten() {
            // Other masses are not normal `f32` numbers.
            if mass != 0.0 {
                require_in_range(
                    &format!("input.masses.{kind}"),
                    Some(mass),
                    1e-37..1e38,
                    "0, or from 1e-37 to 1e38",
                )?;
            }
        }
        let dof_values = match &self.dof_per_atom {
            Some(DegreesOfFreedom::All(dof)) => vec![*dof],
            Some(DegreesOfFreedom::ByKind(table)) => table.values().copied().collect(),
            None => Vec::new(),
        };
        for dof in dof_values {
            require_in_range(
                "input.dof_per_atom",
                Some(dof),
                0.0..=MAX_DOF as f64,
                format!("from 0 to {MAX_DOF}"),
            )?;
        }
        Ok(())
    }
}

impl Region {
    fn validate(&self) -> Result<()> {
        let has_valid_lengths =
            self.min.len() == self.max.len() && (2..=3).contains(&self.min.len());
        require(
            has_valid_lengths,
            "input.region",
            "have two or three numbers in both `min` and `max`",
        )?;
        let is_ordered = self.min.iter().zip(&self.max).all(|(min, max)| min <= max);
        require(is_ordered, "input.region", "have `min` below `max`")
    }
}

impl PropertyConfig {
    fn validate(&self) -> Result<()> {
        let name = self.name();
        require(!name.is_empty(), "property.source", "be set")?;
        let has_special_character =
            name.contains(|character: char| character == '/' || character.is_control());
        require(
            name != "." && !has_special_character,
            "property.name",
            format!("be a name without `/` or control characters, unlike {name:?}"),
        )?;
        require(
            !is_reserved_name(name),
            "property.name",
            format!("not be `{name}`, which results use"),
        )?;
        require_outlier_count("property.keep", Some(self.keep))?;
        let min = self.above.unwrap_or(f64::NEG_INFINITY);
        let max = self.below.unwrap_or(f64::INFINITY);
        require(
            min <= max,
            "property.above",
            "be a number no larger than `below`",
        )
    }
}
