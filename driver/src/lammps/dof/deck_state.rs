//! The parts of a deck that the degrees of freedom depend on.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunKind {
    #[default]
    Dynamics,
    /// `run 0`, which decks use before they define an integrator.
    Evaluation,
}

/// What cannot be read from a paused simulation.
#[derive(Default)]
pub struct DeckState {
    /// The words after the style of each fix that holds axes, by its ID.
    fix_arguments: FxHashMap<String, Option<Vec<String>>>,
    pub run_kind: RunKind,
}

impl DeckState {
    /// Records the definition of a fix, which replaces any earlier one with this `id`.
    pub fn record_fix(&mut self, id: String, arguments: Option<Vec<String>>) {
        self.fix_arguments.insert(id, arguments);
    }

    pub(super) fn get_arguments(&self, id: &str) -> Option<&[String]> {
        self.fix_arguments.get(id)?.as_deref()
    }
}
