// A cache of one packet per frame, which loads on demand and evicts the oldest packets first.

import { fetchPacket } from "#packet_source";

const MAX_CACHE_BYTES = 128 << 20;

/** @template Packet */
export class PacketCache {
  /** @type {Map<number, {packet: Packet, byteCount: number}>} By frame index, in the order of loading. */
  #entries = new Map();
  #byteCount = 0;
  /** @type {number[]} */
  #requestedIndices = [];
  /** @type {Set<number>} These are not retried while they remain requested. */
  #failedIndices = new Set();
  #isLoading = false;
  #getRoute;
  #onLoad;
  #onError;

  /**
   * @param {(frameIndex: number) => string} getRoute
   * @param {() => void} onLoad Called after each packet has loaded.
   * @param {(error: unknown) => void} onError Called after a packet has failed to load.
   */
  constructor(getRoute, onLoad, onError) {
    this.#getRoute = getRoute;
    this.#onLoad = onLoad;
    this.#onError = onError;
  }

  /** @param {number} frameIndex */
  getPacket(frameIndex) {
    return this.#entries.get(frameIndex)?.packet;
  }

  /**
   * Loads the packets of `frameIndices` in order. They replace all earlier requests, so scrubbing builds no backlog.
   * @param {number[]} frameIndices
   */
  async prefetchPackets(frameIndices) {
    this.#requestedIndices = frameIndices;
    this.#failedIndices = new Set(frameIndices.filter((index) => this.#failedIndices.has(index)));
    if (this.#isLoading) return;

    this.#isLoading = true;
    for (let index = this.#findPendingIndex(); index !== undefined; index = this.#findPendingIndex()) {
      try {
        const entry = await fetchPacket(this.#getRoute(index));
        this.#entries.set(index, entry);
        this.#byteCount += entry.byteCount;
        this.#evictPackets();
        this.#onLoad();
      } catch (error) {
        this.#failedIndices.add(index);
        this.#onError(error);
      }
    }
    this.#isLoading = false;
  }

  #findPendingIndex() {
    return this.#requestedIndices.find((index) => !this.#entries.has(index) && !this.#failedIndices.has(index));
  }

  /** Evicts packets that are not requested, until the cache is within `MAX_CACHE_BYTES`. */
  #evictPackets() {
    for (const [index, { byteCount }] of this.#entries) {
      if (this.#byteCount <= MAX_CACHE_BYTES) break;
      if (this.#requestedIndices.includes(index)) continue;
      this.#entries.delete(index);
      this.#byteCount -= byteCount;
    }
  }
}
