//! Which axes of an atom are free, from the groups of the fixes that integrate or hold it.

use kohort_model::execution::ExecutionContext;

use super::axes::{Axes, collect_axes, contains_axis};
use super::deck_state::{DeckState, RunKind};
use crate::lammps::atoms::AtomArrays;
use crate::lammps::objects::Fix;

const ALL_AXES: Axes = 0b111;
/// The bit of the group `all`.
const ALL_GROUP_BIT: i32 = 1;
/// Velocities along a held axis count as one common drift if they differ by less than this fraction
/// of the speed.
const DRIFT_TOLERANCE: f32 = 1e-4;

/// The styles that act in the first half of a step, but do not move their atoms by their
/// velocities.
const NON_INTEGRATORS: [&str; 21] = [
    "DUMMY",
    "append/atoms",
    "atc",
    "dpd/energy",
    "drude/transform/direct",
    "drude/transform/inverse",
    "langevin",
    "langevin/eff",
    "lb/fluid",
    "press/langevin",
    "recenter",
    "rheo/thermal",
    "shardlow",
    "smd/adjust_dt",
    "smd/setvel",
    "sph/stationary",
    "surface/global",
    "tfmc",
    "ti/spring",
    "tmd",
    "wall/piston",
];

/// How an atom moves, apart from the constraints of its molecule or body.
#[derive(Clone, Copy, PartialEq)]
pub enum Mobility {
    /// No integrator moves it.
    Stationary,
    /// Its velocity is prescribed on all axes.
    Driven,
    Mobile {
        free_axes: Axes,
    },
    Unknown,
}

/// A fix that keeps the other atoms' forces from acting along some axes.
struct Hold {
    group_bit: i32,
    axes: Axes,
    /// The groups that a later thermostat adds random forces to, which makes them thermal again.
    released_bits: i32,
    /// For `fix setforce` in a region: the force components that mark an atom as inside.
    region_force: Option<[f64; 3]>,
    /// Whether its partly held atoms drift at different velocities, which would be taken for heat.
    has_uneven_drift: bool,
}

impl Hold {
    fn applies_to(&self, atoms: &AtomArrays, atom: usize) -> bool {
        let mask = atoms.masks[atom];
        let has_force = |expected: [f64; 3]| {
            let matches = |actual: &[f64; 3]| collect_axes(|axis| actual[axis] == expected[axis]);
            atoms
                .forces
                .get(atom)
                .is_some_and(|actual| matches(actual) & self.axes == self.axes)
        };
        mask & self.group_bit != 0
            && mask & self.released_bits == 0
            && self.region_force.is_none_or(has_force)
    }
}

/// The effect of the deck's fixes on an atom, by the groups that it is in.
pub struct Rules {
    pub dimension: u8,
    /// The axes that the dimension has.
    pub all_axes: Axes,
    integrated_bits: i32,
    unknown_bits: i32,
    /// In the order of their fixes; those of `fix move` come first, since they also hold against
    /// random forces.
    holds: Vec<Hold>,
    motion_hold_count: usize,
}

impl Rules {
    /// Collects the rules of `fixes`. Collective.
    pub fn new(fixes: &[Fix], deck: &DeckState, dimension: u8) -> Self {
        let mut rules = Self {
            dimension,
            all_axes: ALL_AXES >> (3 - dimension),
            integrated_bits: 0,
            unknown_bits: 0,
            holds: Vec::new(),
            motion_hold_count: 0,
        };
        for fix in fixes
            .iter()
            .filter(|fix| !fix.is_rigid() && !fix.is_shake())
        {
            if rules.add_fix(fix, deck.get_arguments(&fix.id)).is_none() {
                rules.unknown_bits |= fix.group_bit;
            }
        }
        let has_integrator = rules.integrated_bits != 0 || fixes.iter().any(Fix::is_rigid);
        if !has_integrator && deck.run_kind == RunKind::Evaluation {
            // The velocities are the initial condition of a run whose integrator is still to be
            // defined.
            rules.integrated_bits = ALL_GROUP_BIT;
        }
        rules
    }

    /// Adds the rules of one fix; `None` if its effect cannot be counted.
    fn add_fix(&mut self, fix: &Fix, arguments: Option<&[String]>) -> Option<()> {
        let style = fix.style.as_str();
        // `fix srd` moves its particles after the forces.
        if style == "srd" || (fix.has_initial_integrate() && !NON_INTEGRATORS.contains(&style)) {
            self.integrated_bits |= fix.group_bit;
        }
        let create_hold = |axes| Hold {
            group_bit: fix.group_bit,
            axes,
            released_bits: 0,
            region_force: None,
            has_uneven_drift: false,
        };
        match style {
            "move" => self.add_motion_hold(create_hold(parse_prescribed_axes(arguments?)?)),
            "nve/noforce" | "nve/asphere/noforce" | "meso/move" | "smd/move_tri_surf" => {
                self.add_motion_hold(create_hold(ALL_AXES));
            }
            "freeze" => self.holds.push(create_hold(ALL_AXES)),
            "setforce" | "aveforce" => {
                let (components, options) = arguments?.split_first_chunk::<3>()?;
                let mut hold = create_hold(collect_axes(|axis| components[axis] != "NULL"));
                if options.iter().any(|word| word == "region") {
                    hold.region_force =
                        Some(parse_constants(components).filter(|_| style == "setforce")?);
                }
                self.holds.push(hold);
            }
            "planeforce" => self
                .holds
                .push(create_hold(parse_cartesian_direction(arguments?)?)),
            "lineforce" => self.holds.push(create_hold(
                ALL_AXES & !parse_cartesian_direction(arguments?)?,
            )),
            "langevin" | "langevin/drude" | "langevin/eff" | "gld" | "gle" | "ffl" | "gjf" => {
                self.holds[self.motion_hold_count..]
                    .iter_mut()
                    .for_each(|hold| hold.released_bits |= fix.group_bit);
            }
            // These store velocities that are not thermal.
            "brownian" | "brownian/sphere" | "brownian/asphere" | "ipi" => return None,
            _ if fix.removes_dof() => return None,
            _ => {}
        }
        Some(())
    }

    fn add_motion_hold(&mut self, hold: Hold) {
        self.holds.insert(0, hold);
        self.motion_hold_count += 1;
    }

    /// Returns the axes along which no fix holds a local or ghost atom.
    #[inline]
    pub fn get_free_axes(&self, atoms: &AtomArrays, atom: usize) -> Axes {
        let holds = self
            .holds
            .iter()
            .filter(|hold| hold.applies_to(atoms, atom));
        holds.fold(self.all_axes, |free_axes, hold| free_axes & !hold.axes)
    }

    /// Returns the mobility of a local or ghost atom. `fix rigid` does not count as an integrator
    /// here.
    #[inline]
    pub fn get_mobility(&self, atoms: &AtomArrays, atom: usize) -> Mobility {
        let mask = atoms.masks[atom];
        if mask & self.integrated_bits == 0 {
            return Mobility::Stationary;
        }
        let free_axes = self.get_free_axes(atoms, atom);
        let has_uneven_drift = |hold: &Hold| hold.has_uneven_drift && hold.applies_to(atoms, atom);
        if free_axes == 0 {
            Mobility::Driven
        } else if mask & self.unknown_bits != 0 || self.holds.iter().any(has_uneven_drift) {
            Mobility::Unknown
        } else {
            Mobility::Mobile { free_axes }
        }
    }

    /// Finds the holds whose atoms keep individual velocities along the held axes. Collective.
    pub fn check_partial_holds(&mut self, atoms: &AtomArrays, context: &ExecutionContext) {
        let is_partial = |hold: &Hold| hold.axes & self.all_axes != self.all_axes;
        let is_uneven: Vec<_> = self
            .holds
            .iter()
            .map(|hold| is_partial(hold) && self.is_drift_uneven(hold, atoms, context))
            .collect();
        self.holds
            .iter_mut()
            .zip(is_uneven)
            .for_each(|(hold, is_uneven)| hold.has_uneven_drift = is_uneven);
    }

    fn is_drift_uneven(&self, hold: &Hold, atoms: &AtomArrays, context: &ExecutionContext) -> bool {
        // For each axis, the maxima of the velocity and of its negative.
        let mut maxima = [[encode_ordered(f32::NEG_INFINITY); 2]; 3];
        for atom in (0..atoms.local_count).filter(|&atom| hold.applies_to(atoms, atom)) {
            if let Mobility::Mobile { .. } = self.get_mobility(atoms, atom) {
                for ([upper, lower], velocity) in maxima.iter_mut().zip(atoms.velocities[atom]) {
                    *upper = encode_ordered(velocity as f32).max(*upper);
                    *lower = encode_ordered(-velocity as f32).max(*lower);
                }
            }
        }
        context
            .communicator
            .all_reduce_max(maxima.as_flattened_mut());
        let maxima = maxima.map(|pair| pair.map(decode_ordered));
        let max_speed = maxima.as_flattened().iter().copied().fold(0.0, f32::max);
        let is_uneven =
            |axis: usize| maxima[axis][0] + maxima[axis][1] > DRIFT_TOLERANCE * max_speed;
        (0..3).any(|axis| contains_axis(hold.axes & self.all_axes, axis) && is_uneven(axis))
    }
}

/// Maps a number to an integer with the same order.
fn encode_ordered(value: f32) -> i64 {
    let magnitude = i64::from(value.abs().to_bits());
    if value < 0.0 { -magnitude } else { magnitude }
}

fn decode_ordered(encoded: i64) -> f32 {
    f32::from_bits(encoded.unsigned_abs() as u32).copysign(encoded as f32)
}

/// Returns the axes along which `fix move` prescribes the motion. It integrates those that are
/// `NULL`.
fn parse_prescribed_axes(arguments: &[String]) -> Option<Axes> {
    let (style, values) = arguments.split_first()?;
    let is_given = |index: usize| values.get(index).is_some_and(|value| value != "NULL");
    match style.as_str() {
        "linear" | "wiggle" => Some(collect_axes(is_given)),
        // Three displacements, then three velocities.
        "variable" => Some(collect_axes(|axis| is_given(axis) || is_given(3 + axis))),
        "rotate" | "transrot" => Some(ALL_AXES),
        _ => None,
    }
}

/// Parses three components, with 0 for `NULL`; `None` if one is a variable.
fn parse_constants(components: &[String; 3]) -> Option<[f64; 3]> {
    let [x, y, z] = components.each_ref().map(|word| {
        if word == "NULL" {
            Some(0.0)
        } else {
            word.parse().ok()
        }
    });
    Some([x?, y?, z?])
}

/// Returns the axis that a direction lies along; `None` if it is oblique.
fn parse_cartesian_direction(arguments: &[String]) -> Option<Axes> {
    let direction = parse_constants(arguments.first_chunk()?)?;
    Some(collect_axes(|axis| direction[axis] != 0.0)).filter(|axes| axes.count_ones() == 1)
}
