//! Where frames come from. Each format is one [`Source`].

mod binary;
mod cells;
mod components;
mod frame_selection;
mod input;
mod kind_cache;
mod kind_table;
mod move_mask;
mod paths;
mod root_only;
mod segment;
mod series;
mod text;
mod topology;
mod traits;

pub use self::frame_selection::TrajectoryReader;
pub(crate) use self::input::open_cloud;
pub use self::input::{is_live, open};
pub use self::paths::{is_pattern, is_pipe, list_paths};
pub use self::root_only::RootOnlySource;
pub use self::text::{TABLE_FORMAT, visit_position_blocks};
pub use self::traits::Source;
