// Tick marks at round values.

import { formatNumber } from "#format";

/** A step is one of these times a power of 10, or the next power of 10. */
const STEP_MANTISSAS = [1, 2, 5];
/** The factor by which a step may be smaller than the exact one, so that the nearest round step is chosen. */
const STEP_TOLERANCE_FACTOR = 1.5;
/** Enough to distinguish the ticks of a narrow range, and too few to show rounding errors. */
const TICK_LABEL_DIGITS = 12;

/** @typedef {{value: number, label: string}} Tick */

/**
 * Returns about `targetCount` ticks from `min` to `max`.
 * @type {(min: number, max: number, targetCount: number) => Tick[]}
 */
export function computeTicks(min, max, targetCount) {
  if (!(max > min)) return [{ value: min, label: formatNumber(min) }];
  const exactStep = (max - min) / targetCount;
  const powerOfTen = 10 ** Math.floor(Math.log10(exactStep));
  const mantissa = STEP_MANTISSAS.find((candidate) => STEP_TOLERANCE_FACTOR * candidate * powerOfTen >= exactStep);
  const step = powerOfTen * (mantissa ?? 10);
  const firstMultiple = Math.ceil(min / step);
  const tickCount = Math.floor(max / step) - firstMultiple + 1;
  return Array.from({ length: tickCount }, (_, index) => {
    const value = (firstMultiple + index) * step;
    return { value, label: formatNumber(value, TICK_LABEL_DIGITS) };
  });
}
