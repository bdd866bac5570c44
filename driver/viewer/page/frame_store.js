// The cached frames, density surfaces and zooms of a run, and the snapshots that are assembled from them.

/** @import {Box, Frame, FrameSnapshot, Surface, Vector} from "#types" */
import { PacketCache } from "#packet_cache";
import { add } from "#vector";

/** The number of frames that are loaded ahead during playback. */
const PREFETCH_FRAME_COUNT = 4;
/** The same for zooms and density surfaces, which the server must compute. */
const PREFETCH_COMPUTED_COUNT = 1;

/** @typedef {{position: number, frameCount: number, isPlaying: boolean}} PlaybackState */

export class FrameStore {
  /** @type {PacketCache<Frame>} */
  #resultFrames;
  /** @type {{region: Box, frames: PacketCache<Frame>}[]} Outer zooms stay cached, so zooming out needs no request. */
  #zoomStack = [];
  /** @type {{level: number, cache: PacketCache<Surface>} | undefined} */
  #surfaces;
  #shift;
  #onLoad;
  #onError;

  /**
   * @param {Vector} shift See `Run.shift`.
   * @param {() => void} onLoad Called after each packet has loaded.
   * @param {(error: unknown) => void} onError Called after a result frame or a surface has failed to load.
   */
  constructor(shift, onLoad, onError) {
    this.#shift = shift;
    this.#onLoad = onLoad;
    this.#onError = onError;
    this.#resultFrames = new PacketCache((index) => `frame/${index}`, onLoad, onError);
  }

  /** The region of the innermost zoom, if there is one. */
  get zoomRegion() {
    return this.#zoomStack.at(-1)?.region;
  }

  /**
   * @param {Box} region
   * @param {(error: unknown) => void} onError Called after a frame of this zoom has failed to load.
   */
  pushZoom(region, onError) {
    const query = new URLSearchParams({
      min: add(region.min, this.#shift).join(),
      max: add(region.max, this.#shift).join(),
    });
    const frames = new PacketCache((index) => `zoom/${index}?${query}`, this.#onLoad, onError);
    this.#zoomStack.push({ region, frames });
  }

  /** Removes the innermost zoom, if there is one, and cancels its pending requests. */
  popZoom() {
    const zoom = this.#zoomStack.pop();
    zoom?.frames.prefetchPackets([]);
  }

  /**
   * Requests the packets for the playback position. Returns their snapshot, or undefined until all have loaded.
   * @param {PlaybackState} playback
   * @param {number | undefined} surfaceLevel The level of the density surface, or undefined for no surface.
   * @returns {FrameSnapshot | undefined}
   */
  requestSnapshot({ position, frameCount, isPlaying }, surfaceLevel) {
    const zoom = this.#zoomStack.at(-1);
    const frameIndex = Math.round(position);
    // Each frame of a zoom is mapped independently, so its rows cannot be interpolated.
    const frameOffset = zoom ? 0 : position - frameIndex;
    const adjacentIndex = frameIndex + Math.sign(frameOffset);
    const surfaces = zoom || surfaceLevel === undefined ? undefined : this.#getSurfaceCache(surfaceLevel);

    const prefetchCount = isPlaying ? PREFETCH_FRAME_COUNT : 0;
    const nextIndices = Array.from({ length: prefetchCount }, (_, step) => (frameIndex + 1 + step) % frameCount);
    const computedIndices = [frameIndex, ...nextIndices.slice(0, PREFETCH_COMPUTED_COUNT)];
    this.#resultFrames.prefetchPackets([frameIndex, adjacentIndex, ...nextIndices]);
    zoom?.frames.prefetchPackets(computedIndices);
    surfaces?.prefetchPackets(computedIndices);

    const displayedFrames = zoom?.frames ?? this.#resultFrames;
    const resultFrame = this.#resultFrames.getPacket(frameIndex);
    const frame = displayedFrames.getPacket(frameIndex);
    const adjacentFrame = displayedFrames.getPacket(adjacentIndex);
    const surface = surfaces?.getPacket(frameIndex);
    if (!resultFrame || !frame || !adjacentFrame || (surfaces && !surface)) return undefined;
    return {
      frameIndex,
      frame,
      resultFrame,
      adjacentFrame,
      interpolationWeight: Math.abs(frameOffset),
      surface,
      zoomRegion: zoom?.region,
    };
  }

  /**
   * Returns the cache of the density surfaces at `level`, and discards that of any other level.
   * @param {number} level
   */
  #getSurfaceCache(level) {
    if (this.#surfaces?.level !== level) {
      const cache = new PacketCache((index) => `surface/${index}?level=${level}`, this.#onLoad, this.#onError);
      this.#surfaces = { level, cache };
    }
    return this.#surfaces.cache;
  }
}
