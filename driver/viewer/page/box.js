// Geometry of axis-aligned boxes and of parallelepipeds, such as simulation cells.

/** @import {Box, Vector} from "#types" */
import { AXES, add, addScaled, clamp, scale, subtract } from "#vector";

/** @typedef {{origin: Vector, edges: Vector[]}} Parallelepiped */

/** @type {(box: Box) => Vector} */
export const getCentre = (box) => scale(add(box.min, box.max), 0.5);

/** @type {(box: Box) => Vector} */
export const getExtent = (box) => subtract(box.max, box.min);

/**
 * Returns the intersection of two boxes, or undefined if it has no volume.
 * @type {(a: Box, b: Box) => Box | undefined}
 */
export function intersectBoxes(a, b) {
  const min = AXES.map((axis) => Math.max(a.min[axis], b.min[axis]));
  const max = AXES.map((axis) => Math.min(a.max[axis], b.max[axis]));
  return AXES.every((axis) => min[axis] < max[axis]) ? { min, max } : undefined;
}

/**
 * Returns the bounding box of `spheres`, or undefined if there are none.
 * @type {(spheres: Iterable<{centre: Vector, radius: number}>) => Box | undefined}
 */
export function computeBoundingBox(spheres) {
  const box = { min: [Infinity, Infinity, Infinity], max: [-Infinity, -Infinity, -Infinity] };
  for (const sphere of spheres) {
    for (const axis of AXES) {
      box.min[axis] = Math.min(box.min[axis], sphere.centre[axis] - sphere.radius);
      box.max[axis] = Math.max(box.max[axis], sphere.centre[axis] + sphere.radius);
    }
  }
  return box.min[0] <= box.max[0] ? box : undefined;
}

/**
 * Expands `box` toward `target`. Each face moves by at most `maxRatio` times the longest side of `box`.
 * @type {(box: Box, target: Box, maxRatio: number) => Box}
 */
export function expandBox(box, target, maxRatio) {
  const maxMargin = maxRatio * Math.max(...getExtent(box));
  return {
    min: AXES.map((axis) => clamp(target.min[axis], box.min[axis] - maxMargin, box.min[axis])),
    max: AXES.map((axis) => clamp(target.max[axis], box.max[axis], box.max[axis] + maxMargin)),
  };
}

/**
 * Returns a sub-box of `box` whose longest side is half as long, centred as near to `centre` as `box` allows.
 * @type {(box: Box, centre: Vector) => Box}
 */
export function halveBox(box, centre) {
  const extent = getExtent(box);
  const maxSide = Math.max(...extent) / 2;
  const sides = extent.map((side) => Math.min(side, maxSide));
  const min = AXES.map((axis) => clamp(centre[axis] - sides[axis] / 2, box.min[axis], box.max[axis] - sides[axis]));
  return { min, max: add(min, sides) };
}

/** @type {(box: Box) => Parallelepiped} */
export function toParallelepiped(box) {
  const [x, y, z] = getExtent(box);
  return {
    origin: box.min,
    edges: [
      [x, 0, 0],
      [0, y, 0],
      [0, 0, z],
    ],
  };
}

/**
 * Returns the 8 corners. Bit `axis` of a corner's index is set if `edges[axis]` is added to the origin.
 * @type {(shape: Parallelepiped) => Vector[]}
 */
export function computeCorners({ origin, edges }) {
  return Array.from({ length: 8 }, (_, index) =>
    AXES.reduce((corner, axis) => addScaled(corner, edges[axis], (index >> axis) & 1), origin),
  );
}

/**
 * Returns the end points of the 12 edges.
 * @type {(shape: Parallelepiped) => {start: Vector, end: Vector}[]}
 */
export function computeEdgeSegments(shape) {
  const corners = computeCorners(shape);
  const segments = [];
  for (const [index, start] of corners.entries()) {
    for (const axis of AXES) {
      const axisBit = 1 << axis;
      if ((index & axisBit) === 0) segments.push({ start, end: corners[index | axisBit] });
    }
  }
  return segments;
}
