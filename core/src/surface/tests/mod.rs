//! Property tests of the parts of the module that are not public.

mod counters;
mod geometry;
mod mesh_edits;
mod searches;
mod support;
