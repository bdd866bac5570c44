// Mapping of field values to colours.

/** @import {Range, Vector} from "#types" */
import { clamp, getVector, scale } from "#vector";

/** The number of RGB triples in a colour map from the server. */
export const COLOUR_MAP_SIZE = 256;
const MAX_CHANNEL_VALUE = 255;
const NAN_COLOUR = [0.55, 0.55, 0.55];

/**
 * Maps `range` linearly to the interval from 0 to 1. If `range` is a single value, returns 0.5.
 * @type {(value: number, range: Range) => number}
 */
export const normalizeValue = (value, [start, end]) => (end === start ? 0.5 : (value - start) / (end - start));

/**
 * Returns a function that maps a value to a colour with channels from 0 to 1. Values are clamped to `range`.
 * @type {(colourMap: Uint8Array, range: Range) => (value: number) => Vector}
 */
export function createColourMapper(colourMap, range) {
  const colours = Array.from({ length: COLOUR_MAP_SIZE }, (_, index) =>
    scale(getVector(colourMap, index), 1 / MAX_CHANNEL_VALUE),
  );
  return (value) => {
    if (Number.isNaN(value)) return NAN_COLOUR;
    return colours[Math.round((COLOUR_MAP_SIZE - 1) * clamp(normalizeValue(value, range), 0, 1))];
  };
}
