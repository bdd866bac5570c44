// Mouse and touch input on the viewport.

/** @import {ScreenPoint} from "#types" */
/** @import {Viewer} from "#viewer" */
/** @import {ZoomController} from "#zoom" */
import { getCanvas, getElement, hideMessage } from "#dom";
import { computeSelectionBounds, pickSphere } from "#picking";
import { hideTooltip, showTooltip } from "#tooltip";

/** The bit of the left button in `MouseEvent.buttons`. */
const PRIMARY_BUTTON_MASK = 1;
/** The logarithm of the magnification per unit of `WheelEvent.deltaY`, which is in pixels or in lines. */
const DOLLY_RATE_PER_PIXEL = 0.0012;
const DOLLY_RATE_PER_LINE = 0.04;

/** @type {(event: MouseEvent) => ScreenPoint} */
const getPointerPosition = (event) => ({ x: event.offsetX, y: event.offsetY });

/**
 * Returns the distance between two touches. It is never 0, because a pinch divides by it.
 * @type {(a: ScreenPoint, b: ScreenPoint) => number}
 */
const computePinchDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) || 1;

/** @type {(start: ScreenPoint, end: ScreenPoint) => void} */
function showSelectionRectangle(start, end) {
  const rectangle = getElement("selection-rectangle");
  rectangle.style.left = `${Math.min(start.x, end.x)}px`;
  rectangle.style.top = `${Math.min(start.y, end.y)}px`;
  rectangle.style.width = `${Math.abs(start.x - end.x)}px`;
  rectangle.style.height = `${Math.abs(start.y - end.y)}px`;
  rectangle.hidden = false;
}

class PointerHandler {
  /** @type {Map<number, ScreenPoint>} The last position of each pressed pointer, by its id. */
  #pressedPointers = new Map();
  /** @type {ScreenPoint | undefined} The first corner of the selection rectangle, during a Shift-drag. */
  #selectionStart;
  #viewer;
  #zoom;

  /**
   * @param {Viewer} viewer
   * @param {ZoomController} zoom
   */
  constructor(viewer, zoom) {
    this.#viewer = viewer;
    this.#zoom = zoom;
  }

  get #spheres() {
    return this.#viewer.displayed?.scene.spheres ?? [];
  }

  /** @param {PointerEvent} event */
  handlePress(event) {
    const position = getPointerPosition(event);
    hideMessage();
    getCanvas("overlay").setPointerCapture(event.pointerId);
    this.#pressedPointers.set(event.pointerId, position);
    this.#selectionStart = event.shiftKey ? position : undefined;
    this.#updateTooltip(position);
  }

  /** @param {PointerEvent} event */
  handleMove(event) {
    const position = getPointerPosition(event);
    const previousPosition = this.#pressedPointers.get(event.pointerId);
    if (!previousPosition) {
      this.#updateTooltip(position);
      return;
    }
    hideTooltip();
    if (this.#selectionStart) {
      showSelectionRectangle(this.#selectionStart, position);
      return;
    }
    this.#dragCamera(event, previousPosition);
    this.#pressedPointers.set(event.pointerId, position);
    this.#viewer.requestRender();
  }

  /** @param {PointerEvent} event */
  handleRelease(event) {
    const selectionStart = this.#selectionStart;
    this.#pressedPointers.delete(event.pointerId);
    this.#selectionStart = undefined;
    getElement("selection-rectangle").hidden = true;
    if (!selectionStart) return;

    const box = computeSelectionBounds(this.#spheres, this.#viewer.camera, selectionStart, getPointerPosition(event));
    if (box) this.#zoom.zoomToBox(box);
  }

  /** @param {MouseEvent} event */
  handleDoubleClick(event) {
    const sphere = pickSphere(this.#spheres, this.#viewer.camera, getPointerPosition(event));
    if (sphere) this.#zoom.zoomToPoint(sphere.centre);
  }

  /** @param {WheelEvent} event */
  handleWheel(event) {
    event.preventDefault();
    hideTooltip();
    const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? DOLLY_RATE_PER_PIXEL : DOLLY_RATE_PER_LINE;
    this.#viewer.camera.dolly(Math.exp(-event.deltaY * rate));
    this.#viewer.requestRender();
  }

  /**
   * @param {PointerEvent} event
   * @param {ScreenPoint} previousPosition
   */
  #dragCamera(event, previousPosition) {
    const { camera } = this.#viewer;
    const position = getPointerPosition(event);
    const deltaX = position.x - previousPosition.x;
    const deltaY = position.y - previousPosition.y;
    const otherTouch = [...this.#pressedPointers].find(([id]) => id !== event.pointerId)?.[1];
    const isOtherButtonPressed = (event.buttons & ~PRIMARY_BUTTON_MASK) !== 0;
    if (otherTouch) {
      camera.dolly(computePinchDistance(position, otherTouch) / computePinchDistance(previousPosition, otherTouch));
      // The midpoint of the two touches moves half as far as this one.
      camera.pan(deltaX / 2, deltaY / 2);
    } else if (isOtherButtonPressed || event.ctrlKey) {
      camera.pan(deltaX, deltaY);
    } else {
      camera.orbit(deltaX, deltaY);
    }
  }

  /** @param {ScreenPoint} position */
  #updateTooltip(position) {
    const { camera, displayed, run } = this.#viewer;
    const sphere = pickSphere(this.#spheres, camera, position);
    if (sphere && displayed) showTooltip(run, displayed, sphere, position);
    else hideTooltip();
  }
}

/** @type {(viewer: Viewer, zoom: ZoomController) => void} */
export function bindPointer(viewer, zoom) {
  const handler = new PointerHandler(viewer, zoom);
  const overlay = getCanvas("overlay");
  overlay.onpointerdown = (event) => handler.handlePress(event);
  overlay.onpointermove = (event) => handler.handleMove(event);
  overlay.onpointerup = (event) => handler.handleRelease(event);
  overlay.onpointercancel = (event) => handler.handleRelease(event);
  overlay.onpointerleave = (event) => {
    if (event.pointerType === "mouse") hideTooltip();
  };
  overlay.ondblclick = (event) => handler.handleDoubleClick(event);
  overlay.oncontextmenu = (event) => event.preventDefault();
  overlay.addEventListener("wheel", (event) => handler.handleWheel(event), { passive: false });
}
