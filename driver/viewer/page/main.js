// The entry point: loads the run and connects the viewer to its inputs.

import { bindCaptureButtons } from "#capture";
import { bindPanel } from "#controls";
import { getElement, showMessage } from "#dom";
import { followRun } from "#follow";
import { computeInitialBounds } from "#frame_bounds";
import { bindKeyboard } from "#keyboard";
import { fetchPacket, hasServer } from "#packet_source";
import { bindPointer } from "#pointer";
import { hideTooltip } from "#tooltip";
import { Viewer } from "#viewer";
import { ZoomController } from "#zoom";

async function main() {
  // The status is requested first, because that request makes the server check for new frames.
  const { packet: status } = await fetchPacket("status");
  const { packet: run } = await fetchPacket("run");
  const [first, last] = await Promise.all([fetchPacket("frame/0"), fetchPacket(`frame/${run.timeline.length - 1}`)]);
  document.title = `${run.name} · Kohort`;
  getElement("name").textContent = run.name;
  showMessage(status.note);

  const viewer = new Viewer(run, status, computeInitialBounds(first.packet, last.packet));
  const zoom = new ZoomController(viewer);
  bindPanel(run, () => viewer.invalidateScene());
  bindPointer(viewer, zoom);
  bindKeyboard(viewer, zoom);
  bindCaptureButtons(viewer);
  viewer.renderListeners.add(hideTooltip);
  if (hasServer) {
    followRun(viewer, zoom).catch((error) => showMessage(`No more frames can be loaded: ${error.message}`));
  }
}

main().catch(showMessage);
