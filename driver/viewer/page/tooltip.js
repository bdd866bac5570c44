// The tooltip with the values of the row under the pointer.

/** @import {Column, DisplayOptions, Frame, FrameSnapshot, Run, ScreenPoint, Sphere, Vector} from "#types" */
import { createTextElement, getElement } from "#dom";
import { appendUnit, formatInteger, formatNumber } from "#format";
import { findColumn, hasAtomRows } from "#frame";
import { add, clamp, getVector } from "#vector";

/** The column `name_error` holds the uncertainty of the column `name`. */
const UNCERTAINTY_SUFFIX = "_error";
/** The values of an atom's winner neuron that its tooltip includes. */
const WINNER_LABELS = ["count", "temperature", "granular temperature"];
const POINTER_OFFSET_PIXELS = 16;

// Significant digits.
const UNCERTAINTY_DIGITS = 2;
const VECTOR_DIGITS = 3;
const POSITION_DIGITS = 4;
/** A shifted system is far from the origin, so its positions differ only in their later digits. */
const SHIFTED_POSITION_DIGITS = 9;

/** @typedef {{label: string, text: string}} TooltipEntry */
/** @typedef {{snapshot: FrameSnapshot, options: DisplayOptions}} DisplayState */

/** @type {(vector: Vector, significantDigits: number) => string} */
function formatVector(vector, significantDigits) {
  return vector.map((component) => formatNumber(component, significantDigits)).join(", ");
}

/** @type {(frame: Frame, name: string) => boolean} */
function isUncertaintyColumn(frame, name) {
  return (
    name.endsWith(UNCERTAINTY_SUFFIX) && findColumn(frame, name.slice(0, -UNCERTAINTY_SUFFIX.length)) !== undefined
  );
}

/**
 * Formats the value of `column` in `row`, with its uncertainty and unit.
 * @type {(frame: Frame, column: Column, row: number) => string}
 */
function formatValue(frame, { name, unit, width, values }, row) {
  if (name === "kind" && frame.kinds.length > 0) return frame.kinds[values[row]];
  // The server sends integers, and nothing else, in double precision.
  if (values instanceof Float64Array) return name === "count" ? formatInteger(values[row]) : `${values[row]}`;

  let text = width === 3 ? formatVector(getVector(values, row), VECTOR_DIGITS) : formatNumber(values[row]);
  const uncertainty = findColumn(frame, name + UNCERTAINTY_SUFFIX)?.values[row] ?? NaN;
  if (Number.isFinite(uncertainty)) text += ` ± ${formatNumber(uncertainty, UNCERTAINTY_DIGITS)}`;
  const isUnknown = width !== 3 && !Number.isFinite(values[row]);
  return isUnknown ? text : appendUnit(text, unit);
}

/**
 * Lists the values of `row`. The components of tensors are many, so only the one called `colourName` is included.
 * @type {(frame: Frame, row: number, colourName: string) => TooltipEntry[]}
 */
function listColumnEntries(frame, row, colourName) {
  return frame.columns
    .filter(({ name, isTensorComponent }) => !isTensorComponent || name === colourName)
    .filter(({ name }) => name !== "radius" && !isUncertaintyColumn(frame, name))
    .map((column) => ({ label: column.name.replaceAll("_", " "), text: formatValue(frame, column, row) }));
}

/** @type {(run: Run, displayed: DisplayState, sphere: Sphere) => TooltipEntry[]} */
function listEntries(run, { snapshot, options }, { row, isOutlier }) {
  const frame = isOutlier ? /** @type {Frame} */ (snapshot.frame.outliers) : snapshot.frame;
  const winnerFrame = isOutlier ? snapshot.frame : snapshot.resultFrame;
  const colourName = options.colourField.field.name;
  const entries = listColumnEntries(frame, row, colourName);
  const position = add(getVector(frame.position, row), run.shift);
  const positionDigits = run.shift.some((offset) => offset !== 0) ? SHIFTED_POSITION_DIGITS : POSITION_DIGITS;
  entries.push({ label: "position", text: appendUnit(formatVector(position, positionDigits), run.units.length) });

  const winner = hasAtomRows(frame) ? findColumn(frame, "neuron")?.values[row] : undefined;
  if (winner === undefined) return entries;
  for (const { label, text } of listColumnEntries(winnerFrame, winner, colourName)) {
    if (WINNER_LABELS.includes(label)) entries.push({ label: `neuron's ${label}`, text });
  }
  return entries;
}

/**
 * Moves `tooltip` to the right of the pointer, or to its left if it would leave the viewport.
 * @type {(tooltip: HTMLElement, pointer: ScreenPoint) => void}
 */
function positionTooltip(tooltip, { x, y }) {
  const stage = getElement("stage");
  const fitsOnRight = x + POINTER_OFFSET_PIXELS + tooltip.offsetWidth < stage.clientWidth;
  const left = fitsOnRight ? x + POINTER_OFFSET_PIXELS : x - POINTER_OFFSET_PIXELS - tooltip.offsetWidth;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${clamp(y + POINTER_OFFSET_PIXELS, 0, stage.clientHeight - tooltip.offsetHeight)}px`;
}

/** @type {(run: Run, displayed: DisplayState, sphere: Sphere, pointer: ScreenPoint) => void} */
export function showTooltip(run, displayed, sphere, pointer) {
  const tooltip = getElement("tooltip");
  tooltip.replaceChildren();
  for (const { label, text } of listEntries(run, displayed, sphere)) {
    tooltip.append(createTextElement("dt", label), createTextElement("dd", text));
  }
  tooltip.hidden = false;
  positionTooltip(tooltip, pointer);
}

export function hideTooltip() {
  getElement("tooltip").hidden = true;
}
