// The track of the frame slider, with a plot of the system temperature.

/** @import {Run, TimelineEntry} from "#types" */
import { getThemeColour, resetContext } from "#dom";
import { formatAxisLabel, formatNumber } from "#format";

// Lengths are in CSS pixels.
const SIDE_MARGIN = 5;
const BOTTOM_MARGIN = 6;
const CAPTION_TOP = 2;
const CAPTION_HEIGHT = 20;
const MIN_CAPTION_GAP = 20;
const CURVE_BOTTOM_PADDING = 4;
const CURVE_LINE_WIDTH = 1.5;
const TRACK_HEIGHT = 3;
const CURSOR_OVERHANG = 2;
const THUMB_RADIUS = 4.5;

const AREA_OPACITY = 0.14;
/** The y axis spans at least this fraction of the maximum, so that small fluctuations are not magnified. */
const MIN_RELATIVE_SPAN = 0.1;

/**
 * @typedef {object} TrackLayout
 * @property {number} width
 * @property {number} top
 * @property {(position: number) => number} getX Maps a frame index to its x coordinate.
 */

/**
 * Returns the range of the known temperatures, or undefined if there are none.
 * @param {TimelineEntry[]} timeline
 */
function computeTemperatureRange(timeline) {
  let min = Infinity;
  let max = -Infinity;
  for (const { temperature } of timeline) {
    if (temperature === null) continue;
    min = Math.min(min, temperature);
    max = Math.max(max, temperature);
  }
  return min <= max ? { min, max } : undefined;
}

/** @type {(context: CanvasRenderingContext2D, track: TrackLayout, position: number) => void} */
function drawTrack(context, track, position) {
  context.fillStyle = getThemeColour("border");
  context.fillRect(SIDE_MARGIN, track.top, track.width, TRACK_HEIGHT);
  context.fillStyle = getThemeColour("accent");
  context.fillRect(SIDE_MARGIN, track.top, track.getX(position) - SIDE_MARGIN, TRACK_HEIGHT);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {TrackLayout} track
 * @param {TimelineEntry[]} timeline At least one entry has a temperature.
 * @param {{min: number, max: number}} range
 */
function drawTemperatureCurve(context, track, timeline, { min, max }) {
  const bottom = track.top - CURVE_BOTTOM_PADDING;
  const span = Math.max(max - min, MIN_RELATIVE_SPAN * max) || 1;
  const points = [];
  for (const [index, { temperature }] of timeline.entries()) {
    if (temperature === null) continue;
    const heightFraction = 0.5 + (temperature - (min + max) / 2) / span;
    points.push({ x: track.getX(index), y: bottom - (bottom - CAPTION_HEIGHT) * heightFraction });
  }

  const colour = getThemeColour("accent");
  context.beginPath();
  for (const { x, y } of points) context.lineTo(x, y);
  context.strokeStyle = colour;
  context.lineWidth = CURVE_LINE_WIDTH;
  context.lineJoin = "round";
  context.stroke();

  context.lineTo(points[points.length - 1].x, track.top);
  context.lineTo(points[0].x, track.top);
  context.fillStyle = colour;
  context.globalAlpha = AREA_OPACITY;
  context.fill();
  context.globalAlpha = 1;
}

/**
 * Draws `leftText`, and `rightText` if both fit.
 * @type {(context: CanvasRenderingContext2D, track: TrackLayout, leftText: string, rightText: string) => void}
 */
function drawCaptions(context, track, leftText, rightText) {
  context.fillStyle = getThemeColour("muted-text");
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "top";
  context.fillText(leftText, SIDE_MARGIN, CAPTION_TOP, track.width);
  if (context.measureText(leftText + rightText).width + MIN_CAPTION_GAP < track.width) {
    context.textAlign = "right";
    context.fillText(rightText, SIDE_MARGIN + track.width, CAPTION_TOP);
  }
}

/** @type {(context: CanvasRenderingContext2D, track: TrackLayout, position: number) => void} */
function drawCursor(context, track, position) {
  const x = track.getX(position);
  const top = CAPTION_HEIGHT - CURSOR_OVERHANG;
  context.fillStyle = getThemeColour("text");
  context.fillRect(x - 0.5, top, 1, track.top - top);
  context.beginPath();
  context.arc(x, track.top + TRACK_HEIGHT / 2, THUMB_RADIUS, 0, 2 * Math.PI);
  context.fill();
}

/** @type {(canvas: HTMLCanvasElement, run: Run, position: number) => void} */
export function drawTimeline(canvas, { timeline, plot }, position) {
  const context = resetContext(canvas);
  const width = canvas.clientWidth - 2 * SIDE_MARGIN;
  /** @type {TrackLayout} */
  const track = {
    width,
    top: canvas.clientHeight - BOTTOM_MARGIN,
    getX: (index) => SIDE_MARGIN + (width * index) / Math.max(timeline.length - 1, 1),
  };
  drawTrack(context, track, position);

  const range = computeTemperatureRange(timeline);
  if (range) {
    drawTemperatureCurve(context, track, timeline, range);
    const label = formatAxisLabel(plot.name.replaceAll("_", " "), plot.unit);
    const temperature = timeline[Math.round(position)].temperature ?? NaN;
    const rangeText = `${formatNumber(range.min)} to ${formatNumber(range.max)}`;
    drawCaptions(context, track, `${label}  ${formatNumber(temperature)}`, rangeText);
  }
  drawCursor(context, track, position);
}
