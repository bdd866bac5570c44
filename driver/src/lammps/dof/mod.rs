//! Each atom's degrees of freedom, from the fixes that move, hold or constrain it.
//!
//! They are derived anew for each frame from the atoms' group masks and the fixes' own per-atom
//! data. So they follow dynamic groups, inserted molecules and atoms that change ranks.

mod assignment;
mod axes;
mod deck_state;
mod mobility;
mod rigid;
mod shake;

pub use self::assignment::{STATIONARY_DOF, compute_dof};
pub use self::deck_state::{DeckState, RunKind};
