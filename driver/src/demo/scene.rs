//! The list of scenes.

use clap::ValueEnum;

use super::dynamics::SceneSetup;
use super::{impact, paper};

/// What to simulate. All scenes but the first are the experiments of Balmelli's paper.
#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum Scene {
    /// A projectile hits a crystal slab
    #[default]
    Impact,
    /// A lattice unfolds from a random start in 250,000 atoms
    Uniform,
    /// Neurons are lost in the gap between two boxes
    TwoBoxes,
    /// Temperature reveals a warm line inside a cube
    WarmLine,
    /// Neurons between two sheets have few atoms, and are small
    TwoSquares,
    /// Neurons follow 2,000 atoms that fly apart
    Burst,
    /// A few of 2,000 atoms bounce
    Bounce,
}

impl Scene {
    /// The scene's name on the command line.
    pub fn name(self) -> String {
        self.to_possible_value()
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }

    /// The TOML with the published method and values, if the scene is one of the paper's.
    pub fn paper_config(self) -> Option<&'static str> {
        Some(match self {
            Self::Impact => return None,
            Self::Uniform => include_str!("../../../configs/paper/uniform.toml"),
            Self::TwoBoxes => include_str!("../../../configs/paper/two-boxes.toml"),
            Self::WarmLine => include_str!("../../../configs/paper/warm-line.toml"),
            Self::TwoSquares => include_str!("../../../configs/paper/two-squares.toml"),
            Self::Burst => include_str!("../../../configs/paper/burst.toml"),
            Self::Bounce => include_str!("../../../configs/paper/bounce.toml"),
        })
    }

    /// Creates the scene with about `atom_count` atoms, or with its default count.
    pub(super) fn create_setup(self, atom_count: Option<u32>) -> SceneSetup {
        let resolve_count = |default| atom_count.unwrap_or(default);
        match self {
            Self::Impact => impact::create_impact(resolve_count(20_000)),
            Self::Uniform => paper::create_uniform(resolve_count(250_000)),
            Self::TwoBoxes => paper::create_two_boxes(resolve_count(170_000)),
            Self::WarmLine => paper::create_warm_line(resolve_count(250_000)),
            Self::TwoSquares => paper::create_two_squares(resolve_count(20_000)),
            Self::Burst => paper::create_burst(resolve_count(2_000)),
            Self::Bounce => paper::create_bounce(resolve_count(2_000)),
        }
    }
}
