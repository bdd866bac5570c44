//! Text trajectories: LAMMPS dumps, XYZ, GRO and point tables.
//!
//! In every [`format::TextFormat`], a frame is a header followed by one row per atom, so all
//! formats share one reader. Rows are parsed in a single pass; a frame is known to be complete only
//! afterwards. Each rank reads its [partition] of the bytes of an uncompressed file with a
//! [parallel scan](parallel_scan). A stream is read by the root rank.

mod appender;
mod atom_count_estimate;
mod batch;
mod comment_metadata;
mod decimals;
mod detection;
mod field_index;
mod fields;
mod first_frame;
mod foreign;
mod format;
mod frame;
mod frame_marker;
mod gro;
mod input;
mod labels;
mod lammps;
mod layout;
mod line_counts;
mod line_span;
mod lines;
mod open;
mod parallel_scan;
mod part_detection;
mod particle_slots;
mod partition;
mod partitioned_dump;
mod prefetch;
mod row_limit;
mod rows;
mod source;
mod stream;
mod table;
mod timeout;
mod xyz;
mod xyz_origin;

pub(super) use self::atom_count_estimate::{SATURATION_ATOM_COUNT, estimate_atom_count};
pub(super) use self::lines::LineReader;
pub use self::open::visit_position_blocks;
pub(super) use self::open::{is_live, open, open_cloud, open_lines, read_first_header};
pub(super) use self::part_detection::{has_all_ids, split_into_frames};
pub(super) use self::partitioned_dump::{PartitionedDump, describe_paths};
pub(super) use self::source::UNEXPECTED_Z_MESSAGE;
pub use self::table::TABLE_FORMAT;
