// Keyboard shortcuts.

/** @import {Viewer} from "#viewer" */
/** @import {ZoomController} from "#zoom" */
import { ORIENTATIONS } from "#camera";

/** The length of the drag that an arrow key is equivalent to. */
const ARROW_STEP_PIXELS = 20;
const DOLLY_STEP_FACTOR = 1.2;

/** @typedef {(event: KeyboardEvent) => void} KeyAction */

/**
 * Returns the action of an arrow key whose direction on screen is (`directionX`, `directionY`), with y down.
 * @type {(viewer: Viewer, directionX: number, directionY: number) => KeyAction}
 */
function createArrowAction({ camera, player }, directionX, directionY) {
  const deltaX = directionX * ARROW_STEP_PIXELS;
  const deltaY = directionY * ARROW_STEP_PIXELS;
  return (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (target.id === "scrub") player.stepFrames(directionX - directionY);
    else if (event.shiftKey) camera.pan(deltaX, deltaY);
    else camera.orbit(deltaX, deltaY);
  };
}

/** @type {(viewer: Viewer, zoom: ZoomController) => Record<string, KeyAction | undefined>} */
function createKeyActions(viewer, zoom) {
  const { camera, player } = viewer;
  return {
    " ": () => player.togglePlayback(),
    ",": () => player.stepFrames(-1),
    ".": () => player.stepFrames(1),
    Home: () => player.seek(0),
    End: () => player.seekToEnd(),
    ArrowLeft: createArrowAction(viewer, -1, 0),
    ArrowRight: createArrowAction(viewer, 1, 0),
    ArrowUp: createArrowAction(viewer, 0, -1),
    ArrowDown: createArrowAction(viewer, 0, 1),
    "+": () => camera.dolly(DOLLY_STEP_FACTOR),
    "=": () => camera.dolly(DOLLY_STEP_FACTOR),
    "-": () => camera.dolly(1 / DOLLY_STEP_FACTOR),
    x: () => camera.setOrientation(ORIENTATIONS.x),
    y: () => camera.setOrientation(ORIENTATIONS.y),
    z: () => camera.setOrientation(ORIENTATIONS.z),
    r: () => viewer.resetView(),
    Enter: () => zoom.zoomToPoint(camera.pose.target),
    Escape: () => zoom.zoomOut(),
  };
}

/**
 * Returns whether the key operates the focused control, in which case it is not a shortcut.
 * @param {KeyboardEvent} event
 */
function isHandledByControl(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("select, [type=text], [type=number]")) return event.key !== "Escape";
  if (target.matches("button, summary, [type=checkbox]")) return event.key === " " || event.key === "Enter";
  return target.matches("#panel [type=range]") && event.key.startsWith("Arrow");
}

/** @type {(viewer: Viewer, zoom: ZoomController) => void} */
export function bindKeyboard(viewer, zoom) {
  const actions = createKeyActions(viewer, zoom);
  document.onkeydown = (event) => {
    const action = actions[event.key];
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (!action || hasModifier || isHandledByControl(event)) return;
    event.preventDefault();
    action(event);
    viewer.requestRender();
  };
}
