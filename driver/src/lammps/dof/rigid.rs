//! The degrees of freedom in the bodies of `fix rigid` and its variants.
//!
//! A body may span ranks. Each rank sends the moments of its part to the rank that the body's
//! number selects, which returns their total. So a rank's traffic grows only with the bodies that
//! it has atoms of.

use kohort_core::point::{add, cross, dot, scale, sub};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::HELD_DOF;
use kohort_model::{compute_rotational_mobility, invert_inertia};
use rustc_hash::FxHashMap;

use super::axes::{Axes, collect_axes, contains_axis};
use super::mobility::Rules;
use crate::lammps::atoms::AtomArrays;
use crate::lammps::objects::{ExchangeBuffer, Fix};

/// The moment of inertia of a solid sphere, over m r².
const SPHERE_INERTIA_FACTOR: f64 = 0.4;
/// A body counts as driven if more than this fraction of its kinetic energy is on axes that are
/// switched off.
const DRIVEN_ENERGY_FRACTION: f64 = 1e-6;
/// An axis adds no rotation if its pivot is below this fraction of the trace, as the axis of a
/// linear body does.
const PIVOT_TOLERANCE: f64 = 1e-9;

type AngularTensor = [[f64; 3]; 3];

/// The moments of some atoms of a body, about their center of mass.
#[derive(Clone, Copy, Default)]
struct Moments {
    mass: f64,
    center: [f64; 3],
    velocity: [f64; 3],
    angular_momentum: [f64; 3],
    inertia: AngularTensor,
    /// The numbers of atoms that no other fix holds on all axes, and on any axis.
    unheld_count: f64,
    held_count: f64,
    /// The number of ellipsoids, lines and triangles, whose own inertia is not known here.
    aspherical_count: f64,
}

/// The words of a message about one body: its number, then its moments.
const RECORD_LENGTH: usize = 23;

impl Moments {
    fn from_atom(atoms: &AtomArrays, atom: usize, position: [f64; 3], rules: &Rules) -> Self {
        let mass = atoms.get_mass(atom);
        let moment = atoms
            .radii
            .get(atom)
            .map_or(0.0, |radius| SPHERE_INERTIA_FACTOR * mass * radius * radius);
        let free_axes = rules.get_free_axes(atoms, atom);
        let is_aspherical = atoms
            .shape_indices
            .iter()
            .any(|indices| indices.get(atom).is_some_and(|&index| index >= 0));
        Self {
            mass,
            center: position,
            velocity: atoms.velocities[atom],
            angular_momentum: [0.0; 3],
            inertia: [[moment, 0.0, 0.0], [0.0, moment, 0.0], [0.0, 0.0, moment]],
            unheld_count: f64::from(free_axes != 0),
            held_count: f64::from(free_axes != rules.all_axes),
            aspherical_count: f64::from(is_aspherical),
        }
    }

    /// Adds other atoms by the parallel axis theorem, which does not lose precision far from the
    /// origin.
    fn merge(&mut self, other: &Self) {
        let weight = other.mass / (self.mass + other.mass);
        let reduced_mass = self.mass * weight;
        let offset = sub(other.center, self.center);
        let relative_velocity = sub(other.velocity, self.velocity);
        for (axis, row) in self.inertia.iter_mut().enumerate() {
            *row = sub(
                add(*row, other.inertia[axis]),
                scale(offset, reduced_mass * offset[axis]),
            );
            row[axis] += reduced_mass * dot(offset, offset);
        }
        let orbital_momentum = scale(cross(offset, relative_velocity), reduced_mass);
        self.angular_momentum = add(
            add(self.angular_momentum, other.angular_momentum),
            orbital_momentum,
        );
        self.center = add(self.center, scale(offset, weight));
        self.velocity = add(self.velocity, scale(relative_velocity, weight));
        self.mass += other.mass;
        self.unheld_count += other.unheld_count;
        self.held_count += other.held_count;
        self.aspherical_count += other.aspherical_count;
    }

    fn iterate_fields(&mut self) -> impl Iterator<Item = &mut f64> {
        let scalars = [
            &mut self.mass,
            &mut self.unheld_count,
            &mut self.held_count,
            &mut self.aspherical_count,
        ];
        let vectors = [
            &mut self.center,
            &mut self.velocity,
            &mut self.angular_momentum,
        ];
        scalars
            .into_iter()
            .chain(vectors.into_iter().chain(&mut self.inertia).flatten())
    }

    fn encode(mut self, body: i64, message: &mut Vec<i64>) {
        message.push(body);
        message.extend(self.iterate_fields().map(|value| value.to_bits() as i64));
    }
}

fn decode_records(message: &[i64]) -> impl Iterator<Item = (i64, Moments)> {
    message.chunks_exact(RECORD_LENGTH).map(|record| {
        let mut moments = Moments::default();
        moments
            .iterate_fields()
            .zip(&record[1..])
            .for_each(|(value, &bits)| *value = f64::from_bits(bits as u64));
        (record[0], moments)
    })
}

fn merge_into(bodies: &mut FxHashMap<i64, Moments>, body: i64, moments: Moments) {
    bodies
        .entry(body)
        .and_modify(|total| total.merge(&moments))
        .or_insert(moments);
}

/// Replaces the moments of this rank's part of each body by those of the entire body. Collective.
fn reduce_moments(bodies: &mut FxHashMap<i64, Moments>, context: &ExecutionContext) {
    if context.communicator.rank_count() == 1 {
        return;
    }
    let mut requests = vec![Vec::new(); context.communicator.rank_count()];
    for (body, moments) in bodies.drain() {
        // Body numbers often have a common stride, which a multiplicative hash spreads over the
        // ranks.
        let hash = (body as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        moments.encode(
            body,
            &mut requests[hash as usize % context.communicator.rank_count()],
        );
    }
    let requests = context.communicator.exchange_messages(requests);

    let mut totals = FxHashMap::default();
    for (body, moments) in requests.iter().flat_map(|request| decode_records(request)) {
        merge_into(&mut totals, body, moments);
    }
    let mut responses = vec![Vec::new(); context.communicator.rank_count()];
    for (request, response) in requests.iter().zip(&mut responses) {
        request
            .iter()
            .step_by(RECORD_LENGTH)
            .for_each(|body| totals[body].encode(*body, response));
    }
    bodies.extend(
        context
            .communicator
            .exchange_messages(responses)
            .iter()
            .flat_map(|response| decode_records(response)),
    );
}

/// A `force` or `torque` keyword: the bodies that it applies to, numbered from 1, and the axes that
/// are on.
struct AxisFlags {
    bodies: std::ops::RangeInclusive<i64>,
    axes: Axes,
}

fn parse_axis_flags(arguments: &[String], keyword: &str) -> Vec<AxisFlags> {
    let parse_keyword = |words: &[String]| {
        let [name, range, switches @ ..] = words else {
            return None;
        };
        if name != keyword
            || switches
                .iter()
                .any(|switch| switch != "on" && switch != "off")
        {
            return None;
        }
        let (first, last) = range.split_once('*').unwrap_or((range, range));
        let bodies = first.parse().unwrap_or(1)..=last.parse().unwrap_or(i64::MAX);
        Some(AxisFlags {
            bodies,
            axes: collect_axes(|axis| switches[axis] == "on"),
        })
    };
    arguments.windows(5).filter_map(parse_keyword).collect()
}

/// Returns the axes that the last applicable keyword leaves on for the body with a zero-based
/// `index`.
fn find_enabled_axes(flags: &[AxisFlags], index: i64, default_axes: Axes) -> Axes {
    flags
        .iter()
        .rfind(|flags| flags.bodies.contains(&(index + 1)))
        .map_or(default_axes, |flags| flags.axes)
}

enum BodyMotion {
    /// The covariances of the velocity (its trace) and of the angular velocity, over
    /// k<sub>B</sub>T.
    Thermal {
        center: [f64; 3],
        translation: f64,
        rotation: AngularTensor,
    },
    Driven,
    Unknown,
}

impl BodyMotion {
    fn new(moments: &Moments, force_axes: Axes, torque_axes: Axes, dimension: u8) -> Self {
        let mut total_energy = 0.0;
        let mut driven_energy = 0.0;
        for axis in 0..3 {
            let translation = moments.mass * moments.velocity[axis].powi(2);
            let moment = moments.inertia[axis][axis];
            let rotation = if moment > 0.0 {
                moments.angular_momentum[axis].powi(2) / moment
            } else {
                0.0
            };
            total_energy += translation + rotation;
            driven_energy += if contains_axis(force_axes, axis) {
                0.0
            } else {
                translation
            };
            driven_energy += if contains_axis(torque_axes, axis) {
                0.0
            } else {
                rotation
            };
        }
        let is_switched_off = force_axes | torque_axes == 0;
        if is_switched_off
            || moments.unheld_count == 0.0
            || driven_energy > DRIVEN_ENERGY_FRACTION * total_energy
        {
            return Self::Driven;
        }
        if moments.held_count > 0.0 || moments.aspherical_count > 0.0 {
            return Self::Unknown;
        }
        Self::Thermal {
            center: moments.center,
            translation: f64::from(force_axes.count_ones()) / moments.mass,
            rotation: restrict_rotation(invert_inertia(moments.inertia, dimension), torque_axes),
        }
    }

    fn compute_share(&self, mass: f64, position: [f64; 3]) -> f32 {
        match *self {
            Self::Thermal {
                center,
                translation,
                rotation,
            } => {
                (mass
                    * (translation + compute_rotational_mobility(rotation, sub(position, center))))
                    as f32
            }
            Self::Driven => HELD_DOF,
            Self::Unknown => f32::NAN,
        }
    }
}

/// Returns the covariance of the angular velocity if the angular momentum is zero outside
/// `torque_axes`.
///
/// That is the sum of the steps of a Cholesky decomposition of the inverse inertia, with those axes
/// as pivots.
fn restrict_rotation(inverse_inertia: AngularTensor, torque_axes: Axes) -> AngularTensor {
    let trace: f64 = (0..3).map(|axis| inverse_inertia[axis][axis]).sum();
    let mut remainder = inverse_inertia;
    for axis in (0..3).filter(|&axis| contains_axis(torque_axes, axis)) {
        let pivot_row = remainder[axis];
        if pivot_row[axis] > PIVOT_TOLERANCE * trace {
            remainder = [0, 1, 2].map(|row| {
                sub(
                    remainder[row],
                    scale(pivot_row, pivot_row[row] / pivot_row[axis]),
                )
            });
        }
    }
    [0, 1, 2].map(|row| sub(inverse_inertia[row], remainder[row]))
}

/// Replaces the entry in `dof` of each atom in a body of `fix` by its share. Collective.
pub fn assign_body_dof(
    fix: &Fix,
    arguments: Option<&[String]>,
    atoms: &AtomArrays,
    rules: &Rules,
    context: &ExecutionContext,
    dof: &mut [f32],
) {
    // The `small` styles number a body by an atom ID, and have no keywords that switch axes off.
    let is_small = fix.style.ends_with("/small");
    let first_body = i64::from(is_small);
    let mut buffer: ExchangeBuffer = [0.0; _];
    let mut members = Vec::new();
    let mut bodies = FxHashMap::default();
    for atom in 0..atoms.local_count {
        // The first two values are the bits of integers: the body, and the atom's image relative to
        // it.
        let packed = fix.pack_atom(atom, &mut buffer);
        let body = packed[0].to_bits() as i64;
        if body >= first_body {
            let mut position = atoms.unwrap_position(atom, packed[1].to_bits() as i64);
            position[usize::from(rules.dimension)..].fill(0.0);
            merge_into(
                &mut bodies,
                body,
                Moments::from_atom(atoms, atom, position, rules),
            );
            members.push((atom, body, position));
        }
    }
    reduce_moments(&mut bodies, context);

    let arguments = arguments.filter(|_| !is_small).unwrap_or_default();
    let force_flags = parse_axis_flags(arguments, "force");
    let torque_flags = parse_axis_flags(arguments, "torque");
    let rotation_axes = collect_axes(|axis| rules.dimension == 3 || axis == 2);
    let describe_motion = |(body, moments)| {
        let force_axes = find_enabled_axes(&force_flags, body, rules.all_axes);
        let torque_axes = find_enabled_axes(&torque_flags, body, rotation_axes);
        (
            body,
            BodyMotion::new(&moments, force_axes, torque_axes, rules.dimension),
        )
    };
    let motions: FxHashMap<i64, BodyMotion> = bodies.into_iter().map(describe_motion).collect();
    for (atom, body, position) in members {
        dof[atom] = motions[&body].compute_share(atoms.get_mass(atom), position);
    }
}
