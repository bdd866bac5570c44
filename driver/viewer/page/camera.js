// A perspective camera that orbits a target, with z up.

/** @import {Box, Vector} from "#types" */
import { computeCorners, getCentre, getExtent, toParallelepiped } from "#box";
import { addScaled, clamp, cross, dot, norm, subtract } from "#vector";

/** The tangent of half the field of view, across the shorter side of the viewport. */
const TAN_HALF_FIELD_OF_VIEW = 0.24;
/** The fraction of the viewport that a fitted box may fill. */
const MAX_FILL_FRACTION = 0.88;
/** The height that a fitted box leaves free for the annotations. */
const ANNOTATION_HEIGHT_PIXELS = 40;
/** A fitted box is shifted up, because the annotations below it are taller than those above. */
const FIT_SHIFT_PIXELS = 12;
const ORBIT_RADIANS_PER_PIXEL = 0.007;
/** The shaders need the inverse of the distance in single precision. */
const MIN_DISTANCE = 1e-30;
const MAX_DISTANCE = 1e30;

/** @typedef {{yaw: number, pitch: number}} Orientation In radians. */
/** @typedef {Orientation & {target: Vector, distance: number}} Pose It is replaced, never modified. */

/**
 * @typedef {object} ProjectedPoint
 * @property {number} x In CSS pixels.
 * @property {number} y In CSS pixels.
 * @property {number} depth The distance from the eye along the view direction.
 * @property {number} pixelsPerUnit The scale of lengths at that depth.
 */

export const ORIENTATIONS = {
  x: { yaw: Math.PI / 2, pitch: 0 },
  y: { yaw: 0, pitch: 0 },
  z: { yaw: 0, pitch: Math.PI / 2 },
  oblique: { yaw: 0.52, pitch: 0.4 },
};

export class Camera {
  /** @type {Pose} */
  pose = { target: [0, 0, 0], distance: 1, yaw: 0, pitch: 0 };
  /** The size of the viewport in CSS pixels. */
  width = 1;
  height = 1;

  /** The size of a CSS pixel at a depth of 1. */
  get pixelSize() {
    return (2 * TAN_HALF_FIELD_OF_VIEW) / Math.min(this.width, this.height);
  }

  /** Returns the unit vectors of eye space. `back` points from the target to the eye. */
  computeBasis() {
    const { yaw, pitch } = this.pose;
    const right = [Math.cos(yaw), Math.sin(yaw), 0];
    const back = [Math.sin(yaw) * Math.cos(pitch), -Math.cos(yaw) * Math.cos(pitch), Math.sin(pitch)];
    return { right, up: cross(back, right), back };
  }

  computeUniforms() {
    const { right, up, back } = this.computeBasis();
    return {
      viewRotation: [...right, ...up, ...back],
      cameraTarget: this.pose.target,
      worldToEyeScale: [1 / this.pose.distance],
      focalLength: [this.width, this.height].map((side) => 2 / (side * this.pixelSize)),
      pixelSize: [this.pixelSize],
    };
  }

  /** @returns {(point: Vector) => ProjectedPoint} */
  createProjector() {
    const { right, up, back } = this.computeBasis();
    const { target, distance } = this.pose;
    return (point) => {
      const offset = subtract(point, target);
      const depth = distance - dot(offset, back);
      const pixelsPerUnit = 1 / (depth * this.pixelSize);
      return {
        x: this.width / 2 + dot(offset, right) * pixelsPerUnit,
        y: this.height / 2 - dot(offset, up) * pixelsPerUnit,
        depth,
        pixelsPerUnit,
      };
    };
  }

  /** @param {Orientation} orientation */
  setOrientation({ yaw, pitch }) {
    this.pose = { ...this.pose, yaw, pitch };
  }

  /**
   * Centres `box` and moves to the minimum distance at which all of it is visible.
   * @param {Box} box
   */
  fitBox(box) {
    const { right, up, back } = this.computeBasis();
    const target = getCentre(box);
    const freeHeight = Math.max(this.height - ANNOTATION_HEIGHT_PIXELS, 1);
    const minDistances = computeCorners(toParallelepiped(box)).map((corner) => {
      const offset = subtract(corner, target);
      const relativeX = Math.abs(dot(offset, right)) / this.width;
      const relativeY = Math.abs(dot(offset, up)) / freeHeight;
      return dot(offset, back) + (2 * Math.max(relativeX, relativeY)) / (MAX_FILL_FRACTION * this.pixelSize);
    });
    const distance = Math.max(...minDistances, norm(getExtent(box))) || 1;
    this.pose = { ...this.pose, target, distance };
    this.pan(0, -FIT_SHIFT_PIXELS);
  }

  /**
   * Rotates about the target, for a drag in CSS pixels.
   * @param {number} deltaX
   * @param {number} deltaY
   */
  orbit(deltaX, deltaY) {
    const yaw = this.pose.yaw - ORBIT_RADIANS_PER_PIXEL * deltaX;
    const pitch = clamp(this.pose.pitch + ORBIT_RADIANS_PER_PIXEL * deltaY, -Math.PI / 2, Math.PI / 2);
    this.setOrientation({ yaw, pitch });
  }

  /**
   * Moves the target parallel to the viewport, for a drag in CSS pixels.
   * @param {number} deltaX
   * @param {number} deltaY
   */
  pan(deltaX, deltaY) {
    const { right, up } = this.computeBasis();
    const unitsPerPixel = this.pixelSize * this.pose.distance;
    const shiftedTarget = addScaled(this.pose.target, right, -deltaX * unitsPerPixel);
    this.pose = { ...this.pose, target: addScaled(shiftedTarget, up, deltaY * unitsPerPixel) };
  }

  /**
   * Divides the distance to the target by `magnification`.
   * @param {number} magnification
   */
  dolly(magnification) {
    this.pose = { ...this.pose, distance: clamp(this.pose.distance / magnification, MIN_DISTANCE, MAX_DISTANCE) };
  }
}
