// Polling of the server for the new frames of an unfinished run.

/** @import {Run, Status} from "#types" */
/** @import {Viewer} from "#viewer" */
/** @import {ZoomController} from "#zoom" */
import { showMessage } from "#dom";
import { fetchPacket } from "#packet_source";

const POLL_INTERVAL_MS = 1000;

/**
 * Appends the new frames to the timeline. A viewer that is paused on the last frame moves to the new last frame.
 * @param {Viewer} viewer
 */
async function extendTimeline(viewer) {
  const { player } = viewer;
  /** @type {{packet: Run}} */
  const { packet: update } = await fetchPacket(`run?from=${viewer.run.timeline.length}`);
  const wasPausedAtEnd = player.isAtEnd && !player.isPlaying;
  viewer.run = { ...update, timeline: viewer.run.timeline.concat(update.timeline) };
  player.setFrameCount(viewer.run.timeline.length);
  if (wasPausedAtEnd) player.seekToEnd();
}

/**
 * Applies each change of the server's status, until a request fails. Reloads the page if the result is replaced.
 * @type {(viewer: Viewer, zoom: ZoomController) => Promise<void>}
 */
export async function followRun(viewer, zoom) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    /** @type {{packet: Status}} */
    const { packet: status } = await fetchPacket("status");
    const previousStatus = viewer.status;
    if (status.edition !== previousStatus.edition) {
      location.reload();
      return;
    }
    if (JSON.stringify(status) === JSON.stringify(previousStatus)) continue;

    await extendTimeline(viewer);
    viewer.status = status;
    if (status.noZoom !== previousStatus.noZoom) zoom.updateControls();
    if (status.note !== previousStatus.note) showMessage(status.note);
    viewer.invalidateScene();
  }
}
