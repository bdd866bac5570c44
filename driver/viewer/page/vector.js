// Arithmetic on vectors of three components.

/** @import {Vector} from "#types" */

export const AXES = [0, 1, 2];

/**
 * Returns `a + factor * b`.
 * @type {(a: Vector, b: Vector, factor: number) => Vector}
 */
export const addScaled = (a, b, factor) => [a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]];

/** @type {(a: Vector, b: Vector) => Vector} */
export const add = (a, b) => addScaled(a, b, 1);

/** @type {(a: Vector, b: Vector) => Vector} */
export const subtract = (a, b) => addScaled(a, b, -1);

/** @type {(vector: Vector, factor: number) => Vector} */
export const scale = (vector, factor) => addScaled([0, 0, 0], vector, factor);

/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Vector, b: Vector) => Vector} */
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** @type {(vector: Vector) => number} */
export const norm = (vector) => Math.sqrt(dot(vector, vector));

/**
 * Returns the vector at `index` in a flat array of triples.
 * @type {(values: ArrayLike<number>, index: number) => Vector}
 */
export const getVector = (values, index) => [values[3 * index], values[3 * index + 1], values[3 * index + 2]];

/** @type {(value: number, min: number, max: number) => number} */
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
