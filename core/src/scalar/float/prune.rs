//! Removing from a list the sites that cannot win in a box.

use fearless_simd::prelude::*;

use super::block::{BLOCK_WIDTH, FloatBlock};
use crate::bounds::Bounds;
use crate::scalar::traits::{REFERENCE_SITE_COUNT, ReferenceSites};
use crate::vector::{Point, dot, scale, sub};

/// This fraction of the squared lengths covers the rounding of the test, and of the distances that
/// it predicts.
const RELATIVE_TOLERANCE: f32 = 1.0 / (1 << 17) as f32;
/// This covers squared lengths that underflow.
const ABSOLUTE_TOLERANCE: f32 = 1e-36;
/// The surviving sites of this number of blocks are buffered before they are stored as blocks.
const BLOCKS_PER_ROUND: usize = 3;
/// The buffer holds one round, the partial block before it, and a block of padding.
const BUFFER_CAPACITY: usize = (BLOCKS_PER_ROUND + 2) * BLOCK_WIDTH;

/// One reference site of a [`DominanceTest`].
#[derive(Clone, Copy, Default)]
struct ReferenceTerm {
    /// The offset w from the centre of the box.
    offset: Point<f32>,
    /// The right-hand side of the inequality, with its tolerance.
    threshold: f32,
}

/// Tests whether a reference site is nearer than another site everywhere in a box.
///
/// Let the box have the half-widths h, and let z and w be offsets from its centre. The site z is
/// nowhere nearer than w if |z|² − |w|² > 2 Σ h|z − w|. That takes fewer operations in the form
/// Σ z(z + 2h) − 4 Σ h max(z, w) > Σ w(w − 2h).
struct DominanceTest {
    centre: Point<f32>,
    sides: Point<f32>,
    references: [ReferenceTerm; REFERENCE_SITE_COUNT],
    /// The site nearest to the centre. Later sites at the same position never win.
    central_site: u32,
    central_position: Point<f32>,
}

impl DominanceTest {
    #[inline(always)]
    fn new(sites: &[Point<f32>], bounds: &Bounds<f32>, references: &ReferenceSites) -> Self {
        let centre = bounds.centre();
        let sides = scale(sub(bounds.high, centre), 2.0);
        let min_tolerance = dot(sides, sides) * RELATIVE_TOLERANCE + ABSOLUTE_TOLERANCE;
        let mut test = Self {
            centre,
            sides,
            references: Default::default(),
            central_site: references[0],
            central_position: sites[references[0] as usize],
        };
        for (term, &site) in test.references.iter_mut().zip(references) {
            let offset = sub(sites[site as usize], centre);
            let threshold =
                dot(offset, sub(scale(offset, 1.0 + RELATIVE_TOLERANCE), sides)) + min_tolerance;
            *term = ReferenceTerm { offset, threshold };
        }
        test
    }

    /// Returns the mask of the `sites` that may win. An empty lane gives NaN, and so is not set.
    #[inline(always)]
    fn compute_candidate_mask<V: Simd>(
        &self,
        [x, y, z]: [V::f32s; 3],
        sites: V::u32s,
    ) -> V::mask32s {
        let Self {
            centre,
            sides,
            central_site,
            central_position: central,
            ..
        } = *self;
        let is_coincident = x.simd_eq(central[0]) & y.simd_eq(central[1]) & z.simd_eq(central[2]);
        let is_distinct = !is_coincident | sites.simd_eq(central_site);
        let x = x - centre[0];
        let y = y - centre[1];
        let z = z - centre[2];
        let mut site_term = x * x.mul_add(1.0 - RELATIVE_TOLERANCE, sides[0]);
        site_term = y.mul_add(y.mul_add(1.0 - RELATIVE_TOLERANCE, sides[1]), site_term);
        site_term = z.mul_add(z.mul_add(1.0 - RELATIVE_TOLERANCE, sides[2]), site_term);
        let mut excesses = [site_term; REFERENCE_SITE_COUNT];
        for (excess, &ReferenceTerm { offset, threshold }) in
            excesses.iter_mut().zip(&self.references)
        {
            *excess = x
                .max(offset[0])
                .mul_add(-2.0 * sides[0], site_term - threshold);
            *excess = y.max(offset[1]).mul_add(-2.0 * sides[1], *excess);
            *excess = z.max(offset[2]).mul_add(-2.0 * sides[2], *excess);
        }
        let max_excess = excesses[0]
            .max(excesses[1])
            .max(excesses[2].max(excesses[3]))
            .max(excesses[4]);
        is_distinct & max_excess.simd_le(0.0)
    }
}

/// Implements `Kernels::prune_sites`.
#[inline(always)]
pub(super) fn prune_sites<V: Simd>(
    simd: V,
    blocks: &[FloatBlock],
    sites: &[Point<f32>],
    bounds: &Bounds<f32>,
    references: &ReferenceSites,
    output: &mut [FloatBlock],
) -> usize {
    let test = DominanceTest::new(sites, bounds, references);
    let width = V::f32s::LEN;
    let mut coordinate_buffers = [[0.0; BUFFER_CAPACITY]; 3];
    let mut site_buffer = [0; BUFFER_CAPACITY];
    let mut buffered_count = 0;
    let mut full_block_count = 0;
    for round in blocks.chunks(BLOCKS_PER_ROUND) {
        for block in round {
            for start in (0..BLOCK_WIDTH).step_by(width) {
                let position = [
                    V::f32s::from_slice(simd, &block.coordinates[0][start..][..width]),
                    V::f32s::from_slice(simd, &block.coordinates[1][start..][..width]),
                    V::f32s::from_slice(simd, &block.coordinates[2][start..][..width]),
                ];
                let indices = V::u32s::from_slice(simd, &block.sites[start..][..width]);
                let mask = test.compute_candidate_mask::<V>(position, indices);
                for axis in 0..3 {
                    position[axis]
                        .compress(mask)
                        .store_slice(&mut coordinate_buffers[axis][buffered_count..][..width]);
                }
                indices
                    .compress(mask)
                    .store_slice(&mut site_buffer[buffered_count..][..width]);
                buffered_count += mask.to_bitmask().count_ones() as usize;
            }
        }

        for buffer in &mut coordinate_buffers {
            buffer[buffered_count..][..BLOCK_WIDTH].fill(f32::INFINITY);
        }
        for (start, block) in (0..buffered_count)
            .step_by(BLOCK_WIDTH)
            .zip(&mut output[full_block_count..])
        {
            for (coordinates, buffer) in block.coordinates.iter_mut().zip(&coordinate_buffers) {
                coordinates.copy_from_slice(&buffer[start..][..BLOCK_WIDTH]);
            }
            block
                .sites
                .copy_from_slice(&site_buffer[start..][..BLOCK_WIDTH]);
        }

        // The partial last block stays in the buffers, so that the next round can fill it.
        let partial_start = buffered_count / BLOCK_WIDTH * BLOCK_WIDTH;
        for buffer in &mut coordinate_buffers {
            buffer.copy_within(partial_start..partial_start + BLOCK_WIDTH, 0);
        }
        site_buffer.copy_within(partial_start..partial_start + BLOCK_WIDTH, 0);
        full_block_count += buffered_count / BLOCK_WIDTH;
        buffered_count %= BLOCK_WIDTH;
    }
    full_block_count * BLOCK_WIDTH + buffered_count
}
