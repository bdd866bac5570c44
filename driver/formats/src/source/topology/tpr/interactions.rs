//! The interaction types of a force field, by their numbers in the latest file version.

use super::versions;

/// A constraint with a chemical bond.
pub const CONSTRAINT: u64 = 62;
/// A constraint without a chemical bond.
pub const UNBONDED_CONSTRAINT: u64 = 63;
/// The three constraints of rigid water.
pub const SETTLE: u64 = 64;

const INTERACTION_COUNT: u64 = 95;
/// The types that the oldest supported version lacks, each with the version that added it. Each
/// addition incremented the numbers of all later types.
const ADDED_INTERACTIONS: [(u64, u64); 4] = [(65, 121), (67, 118), (76, 117), (78, 137)];

/// The numbers of stored parameters of an interaction type.
pub struct ParameterCounts {
    pub real_count: u64,
    pub int_count: u64,
}

/// Lists the interaction types of a file `version`, in their stored order.
pub fn list_interactions(version: u64) -> Vec<u64> {
    let mut interactions: Vec<_> = (0..INTERACTION_COUNT).collect();
    for (added_interaction, first_version) in ADDED_INTERACTIONS {
        if version < first_version {
            interactions.retain(|&interaction| interaction != added_interaction);
        }
    }
    interactions
}

/// Counts the parameters of `interaction` in a file `version`.
pub fn count_parameters(interaction: u64, version: u64) -> ParameterCounts {
    let state_count = if version >= versions::TWO_STATE_RESTRICTED_POTENTIALS {
        2
    } else {
        1
    };
    let (real_count, int_count) = match interaction {
        48 | 66 | 67 => (1, 0),
        6 | 37 | 62..=64 | 68..=70 => (2, 0),
        3 | 14 | 38 | 51 | 71..=73 => (3, 0),
        0 | 1 | 5 | 10 | 11 | 13 | 15 | 24 | 33 | 36 => (4, 0),
        35 => (5, 0),
        2 | 17 | 49 | 60 => (6, 0),
        9 | 16 => (8, 0),
        20 | 23 | 52 => (12, 0),
        74 => (1, 1),
        7 | 8 | 18 | 26 => (2, 1),
        19 | 25 | 58 | 59 => (4, 1),
        53 => (5, 1),
        27 => (0, 2),
        54 => (4, 2),
        56 => (3, 3),
        12 | 21 => (2 * state_count, 0),
        22 => (6 * state_count, 0),
        28..=30 if version < versions::NO_IMPLICIT_SOLVENT => (5, 0),
        50 if version < versions::NO_THOLE_RADIUS_FACTOR => (4, 0),
        50 => (3, 0),
        _ => (0, 0),
    };
    ParameterCounts {
        real_count,
        int_count,
    }
}
