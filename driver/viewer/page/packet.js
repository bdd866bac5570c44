// Decoding of the packets that `packet.rs` encodes: the JSON's length, the JSON, and the arrays that it refers to.

/** The length of the JSON is a little-endian 64-bit integer. */
const HEADER_BYTES = 8;

/** @type {Record<string, (new (buffer: ArrayBuffer, offset: number, length: number) => object) | undefined>} */
const ARRAY_TYPES = { u8: Uint8Array, u32: Uint32Array, f32: Float32Array, f64: Float64Array };

/**
 * Returns the packet's JSON, with each array reference replaced by a typed view of `buffer`.
 * @param {ArrayBuffer} buffer
 */
export function decodePacket(buffer) {
  const jsonBytes = new DataView(buffer).getUint32(0, true);
  const json = new TextDecoder().decode(new Uint8Array(buffer, HEADER_BYTES, jsonBytes));
  const arraysOffset = HEADER_BYTES + jsonBytes;
  return JSON.parse(json, (_, value) => {
    const ArrayType = ARRAY_TYPES[value?.$array];
    return ArrayType ? new ArrayType(buffer, arraysOffset + value.offset, value.length) : value;
  });
}
