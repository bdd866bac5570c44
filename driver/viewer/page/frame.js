// Accessors for the rows of a frame.

/** @import {Column, Frame} from "#types" */
import { estimateMedian } from "#statistics";

/** @type {(frame: Frame, name: string) => Column | undefined} */
export const findColumn = (frame, name) => frame.columns.find((column) => column.name === name);

/** @type {(frame: Frame) => boolean} */
export const hasAtomRows = (frame) => frame.atomRadius !== null;

/** @type {(frame: Frame) => number} */
export const getRowCount = (frame) => frame.position.length / 3;

/** @type {(frame: Frame) => (row: number) => number} */
export function createRadiusAccessor(frame) {
  const radii = findColumn(frame, "radius")?.values;
  return (row) => frame.atomRadius ?? radii?.[row] ?? 0;
}

/** @type {(frame: Frame) => number} */
export const estimateMedianRadius = (frame) => estimateMedian(getRowCount(frame), createRadiusAccessor(frame));
