// Zooming into a region, whose atoms the server maps again, and back out.

/** @import {Pose} from "#camera" */
/** @import {Box, Vector} from "#types" */
/** @import {Viewer} from "#viewer" */
import { getExtent, halveBox } from "#box";
import { getButton, getElement, getInput, hideMessage, showMessage } from "#dom";
import { computeFrameBounds } from "#frame_bounds";
import { add, norm, subtract } from "#vector";

const NUMBER_PATTERN = /[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?/gi;
/** A region's corners are rounded to a power of 10 that fits at least this many times into its diagonal. */
const MIN_ROUNDING_STEPS = 100;
/** Removes the binary rounding error from a multiple of a power of 10. */
const CORNER_DIGITS = 14;

/**
 * Expands `box` until its corners are round numbers in the input's coordinates. Returns undefined if it is a point.
 * @type {(box: Box, shift: Vector) => Box | undefined}
 */
function roundBoxOutward(box, shift) {
  const step = 10 ** Math.floor(Math.log10(norm(getExtent(box)) / MIN_ROUNDING_STEPS));
  if (!(step > 0)) return undefined;

  /** @type {(corner: Vector, round: (value: number) => number) => Vector} */
  function roundCorner(corner, round) {
    const rounded = add(corner, shift).map((value) => Number((round(value / step) * step).toPrecision(CORNER_DIGITS)));
    return subtract(rounded, shift);
  }

  return { min: roundCorner(box.min, Math.floor), max: roundCorner(box.max, Math.ceil) };
}

/**
 * Formats `region` as a value of the configuration key `input.region`.
 * @type {(region: Box, shift: Vector) => string}
 */
function formatRegion(region, shift) {
  return `{ min = [${add(region.min, shift).join(", ")}], max = [${add(region.max, shift).join(", ")}] }`;
}

/**
 * Parses the six numbers in `text`, ignoring all else. Returns undefined unless they are the corners of a finite box.
 * @type {(text: string, shift: Vector) => Box | undefined}
 */
function parseRegion(text, shift) {
  const numbers = (text.match(NUMBER_PATTERN) ?? []).map(Number);
  if (numbers.length !== 6) return undefined;
  const region = { min: subtract(numbers.slice(0, 3), shift), max: subtract(numbers.slice(3), shift) };
  const isValid = getExtent(region).every((side) => side >= 0 && side < Infinity);
  return isValid ? region : undefined;
}

/** @type {(reason: string) => string} */
const formatUnavailableMessage = (reason) => `No zoom, since ${reason}.`;

export class ZoomController {
  /** @type {Pose[]} The camera's pose before each zoom. */
  #poseStack = [];
  #defaultHint = getElement("zoom-hint").textContent;
  #viewer;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
    getButton("zoom-in").onclick = () => this.zoomToPoint(viewer.camera.pose.target);
    getButton("zoom-out").onclick = () => this.zoomOut();
    getInput("region").onkeydown = ({ key }) => {
      if (key === "Enter") this.#zoomToTypedRegion();
    };
    this.updateControls();
  }

  updateControls() {
    const { frameStore, run, status } = this.#viewer;
    const { zoomRegion } = frameStore;
    const isUnavailable = status.noZoom !== null;
    getButton("zoom-in").disabled = isUnavailable;
    getButton("zoom-out").disabled = !zoomRegion;
    getInput("region").disabled = isUnavailable;
    getInput("region").value = zoomRegion ? formatRegion(zoomRegion, run.shift) : "";
    getElement("zoom-hint").textContent = status.noZoom ? formatUnavailableMessage(status.noZoom) : this.#defaultHint;
  }

  /**
   * Zooms into a region around `point` that is half as long as the displayed one.
   * @param {Vector} point
   */
  zoomToPoint(point) {
    const snapshot = this.#viewer.displayed?.snapshot;
    if (!snapshot) return;
    const bounds = snapshot.zoomRegion ?? computeFrameBounds(snapshot.frame);
    this.zoomToBox(halveBox(bounds, point));
  }

  /** @param {Box} box */
  zoomToBox(box) {
    const region = roundBoxOutward(box, this.#viewer.run.shift);
    if (region) this.#zoomToRegion(region);
  }

  zoomOut() {
    const { camera, frameStore } = this.#viewer;
    frameStore.popZoom();
    camera.pose = this.#poseStack.pop() ?? camera.pose;
    this.#handleZoomChange();
  }

  #zoomToTypedRegion() {
    const region = parseRegion(getInput("region").value, this.#viewer.run.shift);
    if (region) this.#zoomToRegion(region);
    else showMessage("A region is six numbers: the lowest x, y and z, and then the highest.");
  }

  /** @param {Box} region */
  #zoomToRegion(region) {
    const { camera, frameStore, status } = this.#viewer;
    if (status.noZoom) {
      showMessage(formatUnavailableMessage(status.noZoom));
      return;
    }
    this.#poseStack.push(camera.pose);
    frameStore.pushZoom(region, (error) => {
      if (frameStore.zoomRegion === region) this.zoomOut();
      showMessage(error);
    });
    this.#viewer.fitView();
    this.#handleZoomChange();
  }

  #handleZoomChange() {
    hideMessage();
    this.updateControls();
    this.#viewer.invalidateScene();
  }
}
