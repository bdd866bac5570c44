//! The file versions from which the layout of a TPR file differs.

/// The version of GROMACS 5.1, which is the oldest that is read.
pub const MIN_SUPPORTED: u64 = 103;
/// Atom types have no parameters for implicit solvent.
pub const NO_IMPLICIT_SOLVENT: u64 = 113;
/// The data after the header has no XDR padding.
pub const UNPADDED: u64 = 119;
/// A Thole polarization has three parameters instead of four.
pub const NO_THOLE_RADIUS_FACTOR: u64 = 127;
/// The topology has no table of atom types.
pub const NO_ATOM_TYPES: u64 = 128;
/// Restricted angles, restricted dihedrals and combined bending-torsions have a second state.
pub const TWO_STATE_RESTRICTED_POTENTIALS: u64 = 134;
