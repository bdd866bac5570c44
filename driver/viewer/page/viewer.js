// The render loop, which keeps the viewport in sync with the player, the control panel and the camera.

/** @import {Box, DisplayOptions, FrameSnapshot, RenderQuality, Run, Scene, Status} from "#types" */
import { expandBox, intersectBoxes } from "#box";
import { Camera, ORIENTATIONS } from "#camera";
import { getSurfaceLevel, syncPanel } from "#controls";
import { getCanvas, getElement, resetContext, showMessage } from "#dom";
import { computeFrameBounds, expandToOutliers } from "#frame_bounds";
import { FrameStore } from "#frame_store";
import { drawOverlay } from "#overlay";
import { Player } from "#player";
import { getPixelRatio, Renderer } from "#renderer";
import { buildScene } from "#scene";
import { formatSummary } from "#summary";

/** The idle time after which a draft is rendered again in high quality. */
const REFINE_DELAY_MS = 200;
/** If a high-quality render takes less time than this, drafts are no longer used. */
const FAST_RENDER_MS = 20;
/** Lets `fitView` include rows far outside the initial bounds. See `expandBox`. */
const MAX_FIT_EXPANSION_RATIO = 1000;

export class Viewer {
  camera = new Camera();
  player = new Player(() => this.invalidateScene());
  /** @type {{snapshot: FrameSnapshot, options: DisplayOptions, scene: Scene} | undefined} */
  displayed;
  /** @type {Set<() => void>} Called after each render, except for a refinement. */
  renderListeners = new Set();
  /** @type {RenderQuality} The quality during playback and camera motion. */
  interactiveQuality = "draft";
  #renderer = new Renderer(getCanvas("scene"));
  #stage = getElement("stage");
  #isSceneStale = true;
  #isRenderScheduled = false;
  #refineTimerId = 0;
  /** @type {number | undefined} The time of the previous animation frame, during playback. */
  #previousTimestampMs;
  #initialBounds;

  /**
   * @param {Run} run
   * @param {Status} status
   * @param {Box} initialBounds
   */
  constructor(run, status, initialBounds) {
    this.run = run;
    this.status = status;
    this.#initialBounds = initialBounds;
    this.frameStore = new FrameStore(
      run.shift,
      () => this.invalidateScene(),
      (error) => this.#handleLoadError(error),
    );
    this.player.setFrameCount(run.timeline.length);
    this.player.position = status.growing ? run.timeline.length - 1 : 0;
    new ResizeObserver(() => this.invalidateScene()).observe(this.#stage);
    this.#renderer.canvas.addEventListener("webglcontextlost", () =>
      showMessage("The browser took the graphics away. Reload the page."),
    );
    this.invalidateScene();
  }

  /** Schedules a rebuild of the scene, and a render. */
  invalidateScene() {
    this.#isSceneStale = true;
    this.requestRender();
  }

  /** Schedules a render of the current scene, which suffices after the camera has moved. */
  requestRender() {
    clearTimeout(this.#refineTimerId);
    this.#stage.ariaBusy = "true";
    if (this.#isRenderScheduled) return;
    this.#isRenderScheduled = true;
    requestAnimationFrame((timestampMs) => this.#handleAnimationFrame(timestampMs));
  }

  resetView() {
    this.camera.setOrientation(this.run.flat ? ORIENTATIONS.z : ORIENTATIONS.oblique);
    this.fitView();
  }

  /** Fits the camera to all rows, which may have left the initial bounds; in a zoom, to those in its region. */
  fitView() {
    let bounds = this.#initialBounds;
    if (this.displayed) {
      const { resultFrame } = this.displayed.snapshot;
      bounds = expandBox(bounds, computeFrameBounds(resultFrame), MAX_FIT_EXPANSION_RATIO);
      bounds = expandToOutliers(bounds, resultFrame);
    }
    const { zoomRegion } = this.frameStore;
    if (zoomRegion) bounds = intersectBoxes(zoomRegion, bounds) ?? zoomRegion;
    this.camera.fitBox(bounds);
    this.requestRender();
  }

  /**
   * Renders the scene and its overlay into `canvas`, for saving.
   * @param {HTMLCanvasElement} canvas
   * @param {RenderQuality} quality
   */
  renderToCanvas(canvas, quality) {
    if (!this.displayed) return;
    const { camera } = this;
    const { snapshot, options, scene } = this.displayed;
    this.#renderer.renderScene(scene, camera, quality);
    const context = resetContext(canvas, this.#stage, getPixelRatio(quality));
    context.drawImage(this.#renderer.canvas, 0, 0, camera.width, camera.height);
    drawOverlay(context, camera, this.run, snapshot.frameIndex, options);
  }

  /** @param {unknown} error */
  #handleLoadError(error) {
    this.player.pause();
    showMessage(error);
    this.invalidateScene();
  }

  /** @param {number} timestampMs */
  #handleAnimationFrame(timestampMs) {
    const { camera, player } = this;
    this.#isRenderScheduled = false;
    camera.width = Math.max(this.#stage.clientWidth, 1);
    camera.height = Math.max(this.#stage.clientHeight, 1);
    if (this.#isSceneStale) this.#updateScene();
    this.#renderViewport();

    const elapsedSeconds = (timestampMs - (this.#previousTimestampMs ?? timestampMs)) / 1000;
    this.#previousTimestampMs = player.isPlaying ? timestampMs : undefined;
    // Playback waits for a snapshot that is still loading; its arrival schedules the next animation frame.
    if (this.#isSceneStale || this.#isRenderScheduled) return;
    if (player.isPlaying) {
      player.advancePosition(elapsedSeconds);
      this.invalidateScene();
    } else {
      this.#refineTimerId = setTimeout(() => this.#refineViewport(), REFINE_DELAY_MS);
    }
  }

  /** Displays the snapshot at the playback position. While that loads, the previous snapshot is used. */
  #updateScene() {
    const loadedSnapshot = this.frameStore.requestSnapshot(this.player, getSurfaceLevel());
    this.#isSceneStale = !loadedSnapshot;
    const snapshot = loadedSnapshot ?? this.displayed?.snapshot;
    if (snapshot) this.#displaySnapshot(snapshot);
    this.player.updateControls(this.run);
  }

  /** @param {FrameSnapshot} snapshot */
  #displaySnapshot(snapshot) {
    const isFirstSnapshot = !this.displayed;
    const { zoomRegion } = this.frameStore;
    const options = syncPanel(this.run, snapshot, zoomRegion ?? this.#initialBounds);
    this.displayed = { snapshot, options, scene: buildScene(snapshot, options, zoomRegion) };
    if (isFirstSnapshot) this.resetView();
    getElement("summary").textContent = formatSummary(this.run, this.status, snapshot, zoomRegion);
  }

  #renderViewport() {
    if (!this.displayed) return;
    const { snapshot, options, scene } = this.displayed;
    this.#renderer.renderScene(scene, this.camera, this.interactiveQuality);
    drawOverlay(resetContext(getCanvas("overlay")), this.camera, this.run, snapshot.frameIndex, options);
    for (const listener of this.renderListeners) listener();
  }

  /** Replaces a draft with a high-quality render, and keeps that quality if the render was fast. */
  #refineViewport() {
    if (this.displayed && this.interactiveQuality === "draft") {
      const startMs = performance.now();
      this.#renderer.renderScene(this.displayed.scene, this.camera, "high");
      this.#renderer.waitForGpu();
      if (performance.now() - startMs < FAST_RENDER_MS) this.interactiveQuality = "high";
    }
    this.#stage.ariaBusy = "false";
  }
}
