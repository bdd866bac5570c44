// The annotations that are drawn over the scene and saved with it: the colour bar, the axes and the time.

/** @import {Camera} from "#camera" */
/** @import {Tick} from "#ticks" */
/** @import {DisplayOptions, Run, TimelineEntry} from "#types" */
import { COLOUR_MAP_SIZE, normalizeValue } from "#colour_map";
import { getThemeColour } from "#dom";
import { appendUnit, formatAxisLabel, formatInteger, formatNumber } from "#format";
import { computeTicks } from "#ticks";
import { AXES, clamp, getVector } from "#vector";

// Lengths are in CSS pixels.
const MARGIN = 18;
/** The distance of the colour bar and of the axes' origin from the margin, which leaves space for their labels. */
const LABEL_INSET = 26;
const TIME_LABEL_Y = MARGIN + 6;
const TIME_DIGITS = 6;

/** Text has a halo in the background colour, so that it is legible over the scene. */
const HALO = { lineWidth: 2.5, opacity: 0.6 };

const COLOUR_BAR = {
  viewportFraction: 0.3,
  minWidth: 170,
  maxWidth: 280,
  height: 10,
  cornerRadius: 3,
  rightMargin: MARGIN + 6,
  titleOffset: 12,
  maxTitleWidthRatio: 1.5,
  /** It divides `COLOUR_MAP_SIZE - 1`, so that the gradient includes the last colour. */
  gradientStride: 5,
};

const TICKS = {
  /** Tried in order, until the labels fit. */
  targetCounts: [6, 4, 3, 2],
  length: 4,
  labelOffset: 23,
  minLabelGap: 14,
  minLabelMargin: 4,
  fallbackDigits: 6,
};

const AXIS_GIZMO = {
  colours: ["#e8625a", "#4fb36b", "#5590ee"],
  lineWidth: 2,
  length: 24,
  labelDistance: 34,
  /** An axis that is more nearly parallel to the view direction is omitted, because its label would hide the origin. */
  maxViewCosine: 0.99,
};

/** Draws annotations with one context, camera and theme. */
class OverlayRenderer {
  #textColour = getThemeColour("text");
  #haloColour = getThemeColour("stage");
  #context;
  #camera;

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Camera} camera
   */
  constructor(context, camera) {
    this.#context = context;
    this.#camera = camera;
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.lineCap = "round";
    context.lineJoin = "round";
  }

  /** @param {DisplayOptions} options */
  drawColourBar(options) {
    const context = this.#context;
    const width = clamp(COLOUR_BAR.viewportFraction * this.#camera.width, COLOUR_BAR.minWidth, COLOUR_BAR.maxWidth);
    const left = this.#camera.width - COLOUR_BAR.rightMargin - width;
    const top = this.#camera.height - MARGIN - LABEL_INSET;

    const gradient = context.createLinearGradient(left, 0, left + width, 0);
    for (let index = 0; index < COLOUR_MAP_SIZE; index += COLOUR_BAR.gradientStride) {
      gradient.addColorStop(index / (COLOUR_MAP_SIZE - 1), `rgb(${getVector(options.colourMap, index)})`);
    }
    context.fillStyle = gradient;
    context.beginPath();
    context.roundRect(left, top, width, COLOUR_BAR.height, COLOUR_BAR.cornerRadius);
    context.fill();

    const title = formatAxisLabel(options.colourField.label, options.colourField.field.unit);
    const maxWidth = COLOUR_BAR.maxTitleWidthRatio * width;
    this.#drawText(title, left + width, top - COLOUR_BAR.titleOffset, { align: "right", maxWidth });
    for (const { value, label } of this.#chooseTicks(options, width)) {
      this.#drawTick(label, left + width * normalizeValue(value, options.colourRange), top);
    }
  }

  /** @param {number[]} axes */
  drawAxes(axes) {
    const context = this.#context;
    const { right, up, back } = this.#camera.computeBasis();
    const originX = MARGIN + LABEL_INSET;
    const originY = this.#camera.height - MARGIN - LABEL_INSET;
    const backToFrontAxes = axes.toSorted((a, b) => back[a] - back[b]);
    for (const axis of backToFrontAxes) {
      if (Math.abs(back[axis]) > AXIS_GIZMO.maxViewCosine) continue;
      const colour = AXIS_GIZMO.colours[axis];
      context.strokeStyle = colour;
      context.lineWidth = AXIS_GIZMO.lineWidth;
      context.beginPath();
      context.moveTo(originX, originY);
      context.lineTo(originX + AXIS_GIZMO.length * right[axis], originY - AXIS_GIZMO.length * up[axis]);
      context.stroke();

      const labelX = originX + AXIS_GIZMO.labelDistance * right[axis];
      const labelY = originY - AXIS_GIZMO.labelDistance * up[axis];
      this.#drawText("xyz"[axis], labelX, labelY, { align: "center", colour });
    }
  }

  /**
   * @param {TimelineEntry} entry
   * @param {string | null} timeUnit
   */
  drawTime({ step, time }, timeUnit) {
    const text =
      time === null ? `step ${formatInteger(step)}` : `t = ${appendUnit(formatNumber(time, TIME_DIGITS), timeUnit)}`;
    this.#drawText(text, this.#camera.width - MARGIN, TIME_LABEL_Y, { align: "right" });
  }

  /**
   * Returns the first set of ticks whose labels fit: the kind names, round values, or else the ends of the range.
   * @param {DisplayOptions} options
   * @param {number} barWidth
   * @returns {Tick[]}
   */
  #chooseTicks({ colourRange, kindNames }, barWidth) {
    const min = Math.min(...colourRange);
    const max = Math.max(...colourRange);
    const candidates = TICKS.targetCounts.map((count) => computeTicks(min, max, count));
    const kindTicks = kindNames
      .map((label, value) => ({ value, label }))
      .filter(({ value }) => value >= min && value <= max);
    if (kindTicks.length > 0) candidates.unshift(kindTicks);

    const fittingTicks = candidates.find((ticks) =>
      ticks.every(
        ({ label }) => (this.#context.measureText(label).width + TICKS.minLabelGap) * ticks.length < barWidth,
      ),
    );
    return fittingTicks ?? colourRange.map((value) => ({ value, label: formatNumber(value, TICKS.fallbackDigits) }));
  }

  /**
   * @param {string} label
   * @param {number} x
   * @param {number} barTop
   */
  #drawTick(label, x, barTop) {
    const maxLabelX = this.#camera.width - TICKS.minLabelMargin - this.#context.measureText(label).width / 2;
    this.#drawText(label, Math.min(x, maxLabelX), barTop + TICKS.labelOffset, { align: "center" });
    this.#context.fillStyle = this.#textColour;
    this.#context.fillRect(x - 0.5, barTop + COLOUR_BAR.height, 1, TICKS.length);
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {{align: CanvasTextAlign, colour?: string, maxWidth?: number}} style
   */
  #drawText(text, x, y, { align, colour = this.#textColour, maxWidth = this.#camera.width }) {
    const context = this.#context;
    context.textAlign = align;
    context.strokeStyle = this.#haloColour;
    context.lineWidth = HALO.lineWidth;
    context.globalAlpha = HALO.opacity;
    context.strokeText(text, x, y, maxWidth);
    context.globalAlpha = 1;
    context.fillStyle = colour;
    context.fillText(text, x, y, maxWidth);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Run} run
 * @param {number} frameIndex
 * @param {DisplayOptions} options
 */
export function drawOverlay(context, camera, run, frameIndex, options) {
  const renderer = new OverlayRenderer(context, camera);
  if (run.fields.length > 0) renderer.drawColourBar(options);
  renderer.drawAxes(run.flat ? AXES.slice(0, 2) : AXES);
  if (run.timeline.length > 1) renderer.drawTime(run.timeline[frameIndex], run.units.time);
}
