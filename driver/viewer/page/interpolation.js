// Interpolation of the rows between two frames.

/** @import {Cell, FieldOption, Frame, FrameSnapshot, Vector} from "#types" */
import { createValueAccessor } from "#fields";
import { createRadiusAccessor, estimateMedianRadius, findColumn } from "#frame";
import { AXES, addScaled, cross, dot, getVector, norm, subtract } from "#vector";

/** In a result without generations, a neuron that moves more than this many radii between two frames was relocated. */
const MAX_INTERPOLATION_RADII = 6;

/**
 * Returns the number of times that each neuron has been relocated, if the result has that.
 * @type {(frame: Frame) => Float64Array | undefined}
 */
function findGenerations(frame) {
  const values = findColumn(frame, "generation")?.values;
  // A property with that name is in single precision.
  return values instanceof Float64Array ? values : undefined;
}

/**
 * Returns a function that maps a displacement to its minimum image in `cell`.
 * @type {(cell: Cell) => (displacement: Vector) => Vector}
 */
function createMinimumImage({ edges, periodic }) {
  const faceNormals = AXES.map((axis) => cross(edges[(axis + 1) % 3], edges[(axis + 2) % 3]));
  const volume = dot(edges[0], faceNormals[0]);
  const periodicAxes = AXES.filter((axis) => periodic[axis] && volume !== 0);
  return (displacement) => {
    let image = displacement;
    for (const axis of periodicAxes) {
      const wrapCount = Math.round(dot(displacement, faceNormals[axis]) / volume);
      image = addScaled(image, edges[axis], -wrapCount);
    }
    return image;
  };
}

/**
 * Returns a function that gives the displacement of a row to the adjacent frame, or undefined if it was relocated.
 * @type {(frame: Frame, adjacentFrame: Frame) => (row: number) => Vector | undefined}
 */
function createDisplacementAccessor(frame, adjacentFrame) {
  const toMinimumImage = createMinimumImage(frame.cell);
  const generations = findGenerations(frame);
  const adjacentGenerations = findGenerations(adjacentFrame);
  const getRadius = createRadiusAccessor(frame);
  const medianRadius = estimateMedianRadius(frame);
  return (row) => {
    const offset = subtract(getVector(adjacentFrame.position, row), getVector(frame.position, row));
    const displacement = toMinimumImage(offset);
    const isRelocated =
      generations && adjacentGenerations
        ? generations[row] !== adjacentGenerations[row]
        : norm(displacement) > MAX_INTERPOLATION_RADII * Math.max(getRadius(row), medianRadius);
    return isRelocated ? undefined : displacement;
  };
}

/**
 * Returns a function that gives the interpolated centre and radius of a row.
 *
 * A neuron that is lost or relocated does not move: it shrinks at its old position and grows at its new one.
 * @type {(snapshot: FrameSnapshot) => (row: number) => {centre: Vector, radius: number}}
 */
export function createSphereInterpolator({ frame, adjacentFrame, interpolationWeight: weight }) {
  const getRadius = createRadiusAccessor(frame);
  const getAdjacentRadius = createRadiusAccessor(adjacentFrame);
  const getDisplacement = createDisplacementAccessor(frame, adjacentFrame);
  return (row) => {
    const centre = getVector(frame.position, row);
    const radius = getRadius(row);
    if (weight === 0 || radius === 0) return { centre, radius };

    const adjacentRadius = getAdjacentRadius(row);
    const displacement = getDisplacement(row);
    if (adjacentRadius === 0 || !displacement) return { centre, radius: radius * (1 - 2 * weight) };
    return { centre: addScaled(centre, displacement, weight), radius: radius + weight * (adjacentRadius - radius) };
  };
}

/**
 * Returns a function that gives the interpolated value of `option` for a row. The adjacent frame is ignored where it
 * has NaN, and for a relocated neuron.
 * @type {(snapshot: FrameSnapshot, option: FieldOption) => (row: number) => number}
 */
export function createValueInterpolator({ frame, adjacentFrame, resultFrame, interpolationWeight: weight }, option) {
  const getValue = createValueAccessor(option, frame, resultFrame);
  if (weight === 0) return getValue;
  const getAdjacentValue = createValueAccessor(option, adjacentFrame, resultFrame);
  const getDisplacement = createDisplacementAccessor(frame, adjacentFrame);
  return (row) => {
    const value = getValue(row);
    if (!getDisplacement(row)) return value;
    const increment = weight * (getAdjacentValue(row) - value);
    return Number.isNaN(increment) ? value : value + increment;
  };
}
