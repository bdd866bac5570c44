//! Kohonen training, by Balmelli's schedule.

use crate::error::Error;
use crate::lattice::Lattice;
use crate::memory::Memory;
use crate::neuron::NeuronState;
use crate::number::Number;
use crate::sampler::KeyedRng;
use crate::scalar::Scalar;
use crate::search::{KdTree, scan_nearest};
use crate::settings::{Initialization, Training};
use crate::vector::Point;

/// The published initial learning rate, for a random start.
const RANDOM_ALPHA_PERCENT: i64 = 90;
/// The initial learning rate for a fitted lattice, which is already in order.
const FITTED_ALPHA_PERCENT: i64 = 50;
/// The published number of steps at each radius.
const MAX_STAGE_STEPS: u64 = 2500;
/// The number of neurons that the published schedule is for.
const PUBLISHED_NEURON_COUNT: u64 = 216;
/// The published schedule lowers α this number of times.
const ALPHA_UPDATE_COUNT: u64 = 20;
/// The cap on the default radius, which bounds the number of stages.
const MAX_DEFAULT_RADIUS: u32 = 64;
/// The cap on steps × neurons. Wide neighbourhoods on a large lattice get shorter stages, which
/// keeps training to about 10⁹ moves.
const MAX_NEURON_STEPS: u64 = 2_000_000_000;
/// The steps for each neuron of a fitted lattice.
const FITTED_STEPS_PER_NEURON: u64 = 30;
/// The steps at radius zero for each neuron beyond the published count, so that each wins some.
const EXTRA_STEPS_PER_NEURON: u64 = 10;
/// Updating a k-d tree is faster than scanning only while a step moves under 1/64 of the neurons.
const TREE_MOVED_FRACTION_DIVISOR: usize = 64;
/// The boxes of the k-d tree only grow, so it is rebuilt after this number of moves per neuron.
const MOVES_PER_NEURON_PER_REBUILD: usize = 4;

/// The parameters of a training run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule<S> {
    /// The number of steps, each of which draws one atom.
    pub iterations: u64,
    /// The initial learning rate α.
    pub alpha: S,
    /// The decay Φ of the learning rate: α becomes α / (1 + Φα).
    pub phi: S,
    /// The number of steps between decays of α.
    pub alpha_interval: u64,
    /// The initial Manhattan distance from the winner within which neurons move with it.
    pub radius: u32,
    /// The number of steps after which the radius drops by one, down to zero.
    pub radius_interval: u64,
}

impl<S: Scalar> Schedule<S> {
    /// Completes `training` with the defaults for `lattice`.
    ///
    /// With nothing set but a random start, a 6×6×6 lattice gets the published values.
    pub fn new(training: &Training<S>, lattice: &Lattice) -> Self {
        let neuron_count = lattice.neuron_count() as u64;
        let default_alpha = match training.init {
            Initialization::Fitted => S::from_percent(FITTED_ALPHA_PERCENT),
            Initialization::Random => S::from_percent(RANDOM_ALPHA_PERCENT),
        };
        let default_radius = match training.init {
            Initialization::Fitted => 0,
            Initialization::Random => {
                let [nx, ny, nz] = lattice.grid();
                nx.max(ny).max(nz).min(MAX_DEFAULT_RADIUS)
            }
        };
        let radius = training.radius.unwrap_or(default_radius);
        // There is one stage for each positive radius, and two at radius zero.
        let stage_count = u64::from(radius) + 2;
        let stage_steps =
            (MAX_NEURON_STEPS / (stage_count * neuron_count)).clamp(1, MAX_STAGE_STEPS);
        let iterations = training.iterations.unwrap_or(match training.init {
            Initialization::Fitted => FITTED_STEPS_PER_NEURON * neuron_count,
            Initialization::Random => {
                let extra_neuron_count = neuron_count.saturating_sub(PUBLISHED_NEURON_COUNT);
                stage_steps * stage_count + EXTRA_STEPS_PER_NEURON * extra_neuron_count
            }
        });
        Self {
            iterations,
            alpha: training.alpha.unwrap_or(default_alpha),
            phi: training.phi.unwrap_or(S::ONE),
            alpha_interval: training
                .alpha_interval
                .unwrap_or(iterations / ALPHA_UPDATE_COUNT)
                .max(1),
            radius,
            radius_interval: training
                .radius_interval
                .unwrap_or((iterations / stage_count).min(stage_steps))
                .max(1),
        }
    }

    /// Trains `neurons` on atoms drawn uniformly from `sample`, which must not be empty.
    pub(crate) fn train_neurons<M: Memory>(
        &self,
        lattice: &Lattice,
        neurons: &mut [NeuronState<S>],
        sample: &[Point<S>],
        rng: &mut KeyedRng,
    ) -> Result<(), Error> {
        let mut alpha = self.alpha;
        let mut radius = self.radius as usize;
        let mut tree = KdTree::<S, M>::default();
        let mut moves_until_rebuild = 0_usize;
        let mut moved_count = 1;
        for step in 1..=self.iterations {
            let atom = sample[rng.next_index(sample.len())];
            let uses_tree =
                !M::OPTIMIZE_FOR_SIZE && TREE_MOVED_FRACTION_DIVISOR * moved_count < neurons.len();
            if uses_tree && moves_until_rebuild == 0 {
                tree.rebuild(neurons.len(), &|index| neurons[index].position)?;
                moves_until_rebuild = MOVES_PER_NEURON_PER_REBUILD * neurons.len();
            }
            let nearest = if uses_tree {
                tree.find_nearest(atom, &|index| Some(neurons[index].position))
            } else {
                scan_nearest(neurons.iter().map(|neuron| neuron.position), atom)
            };
            let winner = nearest.map_or(0, |(winner, _)| winner);

            moved_count = 0;
            lattice.for_each_neighbour_range(winner, radius, |range| {
                moved_count += range.len();
                for (index, neuron) in range.clone().zip(&mut neurons[range]) {
                    neuron.move_toward(atom, alpha);
                    if uses_tree {
                        tree.update_point(index, neuron.position);
                    }
                }
            });
            moves_until_rebuild = if uses_tree {
                moves_until_rebuild.saturating_sub(moved_count)
            } else {
                0
            };

            if step % self.alpha_interval == 0 {
                alpha = self.decay_alpha(alpha);
            }
            if step % self.radius_interval == 0 {
                radius = radius.saturating_sub(1);
            }
        }
        Ok(())
    }

    fn decay_alpha(&self, alpha: S) -> S {
        S::narrow(alpha.widen() / (S::Wide::ONE + self.phi.widen() * alpha.widen()))
    }
}
