//! Replay of the atoms from which a result was computed.

mod frame_verifier;
mod region;
mod subset;
mod trajectory;

pub use self::subset::AtomSubset;
pub use self::trajectory::{TrajectoryReplay, find_replay_input};
