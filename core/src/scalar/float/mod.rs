//! `f32` arithmetic, at any vector width.
//!
//! No result depends on whether a multiplication is fused with an addition, and no kernel sums
//! floats across lanes, so all widths give the same bits.

mod accumulator;
mod arithmetic;
mod block;
mod kernels;
mod lanes;
mod masks;
mod packed_moments;
mod prune;
mod quantization;

pub(crate) use arithmetic::{ROUNDING_BIAS_64, wide_power_of_two};
pub(crate) use lanes::{LINE_LANE_COUNT, for_each_transposed_line};
pub(crate) use masks::{MAX_RUN_COUNT, find_extreme_atoms, find_run_ends};
pub(crate) use packed_moments::SPILL_ATOM_COUNT;
pub(crate) use quantization::{add_to_tiers, dequantize_sum, quantize_in_tier};
