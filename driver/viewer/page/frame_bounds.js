// The bounding boxes that the camera is fitted to.

/** @import {Box, Cell, Frame} from "#types" */
import { computeBoundingBox, computeCorners, expandBox } from "#box";
import { estimateMedianRadius, findColumn, getRowCount } from "#frame";
import { estimateMedian } from "#statistics";
import { getVector } from "#vector";

/** A neuron with at most this fraction of the median atom count is sparse, and must not inflate the bounds. */
const SPARSE_COUNT_FRACTION = 0.25;
/** The padding around the centres of the rows, in median radii, so that their spheres fit. */
const PADDING_RADII = 1.3;
/** If the atom count grows by more than this factor during the run, the last frame determines the initial bounds. */
const ATOM_GROWTH_THRESHOLD = 1.5;
/** Limits on expanding the initial bounds, which keep the rows large on screen. See `expandBox`. */
const MAX_MOTION_EXPANSION_RATIO = 0.5;
const MAX_OUTLIER_EXPANSION_RATIO = 2;
const MAX_CELL_EXPANSION_RATIO = 0.06;

/** @type {(cell: Cell) => Box} */
function computeCellBounds(cell) {
  const corners = computeCorners(cell).map((centre) => ({ centre, radius: 0 }));
  return /** @type {Box} */ (computeBoundingBox(corners));
}

/**
 * Returns the bounding box of the rows that are not sparse, or that of the cell if there are none.
 * @type {(frame: Frame) => Box}
 */
export function computeFrameBounds(frame) {
  const atomCounts = findColumn(frame, "count")?.values;
  const medianCount = atomCounts ? estimateMedian(atomCounts.length, (row) => atomCounts[row]) : 0;
  const radius = PADDING_RADII * estimateMedianRadius(frame);
  const spheres = [];
  for (let row = 0; row < getRowCount(frame); row++) {
    const isDense = !atomCounts || atomCounts[row] > SPARSE_COUNT_FRACTION * medianCount;
    if (isDense) spheres.push({ centre: getVector(frame.position, row), radius });
  }
  return computeBoundingBox(spheres) ?? computeCellBounds(frame.cell);
}

/**
 * Returns `bounds`, expanded toward the outliers of `frame`.
 * @type {(bounds: Box, frame: Frame) => Box}
 */
export function expandToOutliers(bounds, { outliers }) {
  return outliers ? expandBox(bounds, computeFrameBounds(outliers), MAX_OUTLIER_EXPANSION_RATIO) : bounds;
}

/**
 * Returns the bounds of the initial view: those of the rows, expanded toward the other end of the run and the cell.
 * @type {(firstFrame: Frame, lastFrame: Frame) => Box}
 */
export function computeInitialBounds(firstFrame, lastFrame) {
  const hasGrown = lastFrame.atoms > ATOM_GROWTH_THRESHOLD * firstFrame.atoms;
  const primaryFrame = hasGrown ? lastFrame : firstFrame;
  const secondaryFrame = hasGrown ? firstFrame : lastFrame;
  const primaryBounds = computeFrameBounds(primaryFrame);
  const motionBounds = expandBox(primaryBounds, computeFrameBounds(secondaryFrame), MAX_MOTION_EXPANSION_RATIO);
  return expandBox(motionBounds, computeCellBounds(primaryFrame.cell), MAX_CELL_EXPANSION_RATIO);
}
