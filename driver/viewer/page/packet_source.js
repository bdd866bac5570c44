// Fetching of packets: from the page itself if it was exported with them, and otherwise from its server.

import { decodePacket } from "#packet";

const scriptsByRoute = new Map([...document.scripts].map((script) => [script.dataset.route, script]));

export const hasServer = !scriptsByRoute.has("run");

/**
 * Returns the decoded packet at `route`, and its size.
 * @param {string} route
 */
export async function fetchPacket(route) {
  const response = await (hasServer ? fetch(route) : fetchEmbedded(route));
  if (!response.ok) throw new Error(await response.text());
  const buffer = await response.arrayBuffer();
  return { packet: decodePacket(buffer), byteCount: buffer.byteLength };
}

/**
 * Decompresses an embedded packet. An exported page has one packet per path, so the query of `route` is ignored.
 * @param {string} route
 */
async function fetchEmbedded(route) {
  const path = route.split("?")[0];
  const script = scriptsByRoute.get(path);
  if (!script) throw new Error(`This page is cut short: it lacks ${path}.`);
  const compressed = await fetch(`data:;base64,${script.text}`);
  return new Response(compressed.body?.pipeThrough(new DecompressionStream("gzip")));
}
