// The playback position and the controls of the timeline.

/** @import {Run} from "#types" */
import { getButton, getCanvas, getElement, getInput, getSelect } from "#dom";
import { formatInteger } from "#format";
import { drawTimeline } from "#timeline_plot";
import { clamp } from "#vector";

/** Limits one step of playback, so that a slow render does not skip much of the run. */
const MAX_STEP_SECONDS = 0.25;

export class Player {
  /** A frame index. The rows are interpolated if it is fractional. */
  position = 0;
  frameCount = 1;
  isPlaying = false;
  isLooping = true;
  #onSeek;

  /** @param {() => void} onSeek */
  constructor(onSeek) {
    this.#onSeek = onSeek;
    getButton("play").onclick = () => this.togglePlayback();
    const slider = getInput("scrub");
    slider.oninput = () => this.seek(slider.valueAsNumber);
    slider.onchange = () => this.seek(Math.round(slider.valueAsNumber));
  }

  get isAtEnd() {
    return this.position >= this.#lastIndex;
  }

  get #lastIndex() {
    return this.frameCount - 1;
  }

  /** @param {number} frameCount */
  setFrameCount(frameCount) {
    this.frameCount = frameCount;
    getInput("scrub").max = `${this.#lastIndex}`;
    getButton("play").disabled = frameCount < 2;
  }

  /**
   * Stops playback and moves to `position`.
   * @param {number} position
   */
  seek(position) {
    this.isPlaying = false;
    this.position = clamp(position, 0, this.#lastIndex);
    this.#onSeek();
  }

  seekToEnd() {
    this.seek(this.#lastIndex);
  }

  /** @param {number} frameOffset Relative to the nearest frame. */
  stepFrames(frameOffset) {
    this.seek(Math.round(this.position) + frameOffset);
  }

  /** Starts playback at the nearest frame, or at the first frame if the position is at the end. */
  play() {
    this.seek(this.isAtEnd ? 0 : Math.round(this.position));
    this.isPlaying = this.frameCount > 1;
  }

  /** Stops playback at the nearest frame. */
  pause() {
    this.seek(Math.round(this.position));
  }

  togglePlayback() {
    if (this.isPlaying) this.pause();
    else this.play();
  }

  /** @param {number} elapsedSeconds */
  advancePosition(elapsedSeconds) {
    if (!this.isAtEnd) {
      const framesPerSecond = Number(getSelect("rate").value);
      const frameOffset = Math.min(elapsedSeconds, MAX_STEP_SECONDS) * framesPerSecond;
      this.position = Math.min(this.position + frameOffset, this.#lastIndex);
    } else if (this.isLooping) {
      this.position = 0;
    } else {
      this.isPlaying = false;
    }
  }

  /** @param {Run} run */
  updateControls(run) {
    getInput("scrub").value = `${this.position}`;
    const playButton = getButton("play");
    playButton.ariaPressed = `${this.isPlaying}`;
    playButton.ariaLabel = this.isPlaying ? "Pause" : "Play";
    const currentFrame = run.timeline[Math.round(this.position)].frame;
    const lastFrame = run.timeline[this.#lastIndex].frame;
    getElement("frame").textContent = `frame ${formatInteger(currentFrame)} / ${formatInteger(lastFrame)}`;
    drawTimeline(getCanvas("plot"), run, this.position);
  }
}
