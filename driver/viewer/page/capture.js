// Saving of the viewport as an image, and of playback as a video.

/** @import {Viewer} from "#viewer" */
import { getButton, showMessage } from "#dom";

const VIDEO_BITS_PER_SECOND = 16e6;
/** The time that the encoder gets for the last video frames. */
const ENCODER_FLUSH_MS = 500;
/** The time that the browser gets to start a download. */
const OBJECT_URL_LIFETIME_MS = 60_000;

/** @type {(blob: Blob, fileName: string) => void} */
function downloadBlob(blob, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

/** @type {(viewer: Viewer, fileStem: string) => void} */
function saveImage(viewer, fileStem) {
  const { frame } = viewer.run.timeline[viewer.displayed?.snapshot.frameIndex ?? 0];
  const canvas = document.createElement("canvas");
  viewer.renderToCanvas(canvas, "high");
  canvas.toBlob((blob) => {
    if (blob) downloadBlob(blob, `${fileStem}-${frame}.png`);
    else showMessage("The picture could not be made.");
  });
}

/**
 * Plays and records from the current frame until the last one, or until playback is paused.
 * @type {(viewer: Viewer, fileStem: string) => void}
 */
function recordVideo(viewer, fileStem) {
  const { player } = viewer;
  const button = getButton("save-video");
  const canvas = document.createElement("canvas");
  viewer.renderToCanvas(canvas, viewer.interactiveQuality);
  const recorder = new MediaRecorder(canvas.captureStream(), { videoBitsPerSecond: VIDEO_BITS_PER_SECOND });
  recorder.ondataavailable = ({ data }) => {
    const extension = data.type.includes("mp4") ? "mp4" : "webm";
    downloadBlob(data, `${fileStem}.${extension}`);
  };

  function recordFrame() {
    viewer.renderToCanvas(canvas, viewer.interactiveQuality);
    if (player.isPlaying) return;
    viewer.renderListeners.delete(recordFrame);
    player.isLooping = true;
    button.textContent = "Video";
    setTimeout(() => recorder.stop(), ENCODER_FLUSH_MS);
  }

  viewer.renderListeners.add(recordFrame);
  player.isLooping = false;
  button.textContent = "Stop";
  recorder.start();
  player.play();
}

/** @param {Viewer} viewer */
export function bindCaptureButtons(viewer) {
  const fileStem = viewer.run.name.replace(/(\.kohort)?\.[^.]*$/, "");
  getButton("save-picture").onclick = () => saveImage(viewer, fileStem);
  getButton("save-video").onclick = () => {
    // Only a recording turns looping off.
    const isRecording = !viewer.player.isLooping;
    if (isRecording) viewer.player.pause();
    else recordVideo(viewer, fileStem);
  };
}
