//! Streaming the points of a file, and its faces if they are requested.

mod detection;
mod items;
mod las;
mod obj;
mod off;
mod ply;
mod ply_row;
mod text;
mod trajectory;

pub use self::detection::read_file;
pub use self::items::{CloudItem, ReadOptions};
