//! The configuration: its keys, their limits, and how they are loaded.

mod frames;
mod input;
mod load;
mod region;
mod series;
mod settings;
mod tables;
mod validate;
mod values;
mod wall_time;

pub use self::frames::FrameSlice;
pub use self::input::InputConfig;
pub use self::load::ConfigLoader;
pub use self::region::{Region, ShiftedRegion};
pub use self::series::{FileOrder, FileRelation};
pub use self::tables::{
    Config, MapConfig, OutputConfig, PropertyConfig, PropertyReducer, RunConfig, TrackConfig,
    TrainConfig, TrainingStart,
};
pub use self::values::{DegreesOfFreedom, KindLabel, OneOrMore, VirialSetting};
pub use self::wall_time::WallTime;
