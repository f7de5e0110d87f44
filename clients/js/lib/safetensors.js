/** Packs and unpacks safetensors bodies. Assumes a little-endian machine. */

import { DTYPES, Tensor } from "./tensor.js";

export const MEDIA_TYPE = "application/x-safetensors";

const LENGTH_BYTES = 8;
const DTYPE_OF_TAG = Object.fromEntries(Object.entries(DTYPES).map(([name, d]) => [d.tag, name]));

/**
 * Returns the pieces of a file, among which are the tensors' own arrays.
 * @param {Map<string, Tensor>} tensors
 * @param {Record<string, string>} metadata
 */
export function pack(tensors, metadata) {
  let end = 0;
  const entries = [...tensors].map(([name, { dtype, shape, data }]) => {
    const offsets = [end, (end += data.byteLength)];
    return [name, { dtype: DTYPES[dtype].tag, shape, data_offsets: offsets }];
  });
  const header = JSON.stringify(Object.fromEntries([["__metadata__", metadata], ...entries]));
  const text = new TextEncoder().encode(header);
  const arrays = [...tensors.values()].map((tensor) => tensor.data);
  return [BigUint64Array.of(BigInt(text.length)), text, ...arrays];
}

/**
 * The tensors are views of `file`, in which the server has aligned them.
 * @param {ArrayBuffer} file
 * @returns {{ tensors: Map<string, Tensor>, metadata: Record<string, string> }}
 */
export function unpack(file) {
  const length = Number(new DataView(file).getBigUint64(0, true));
  const text = new TextDecoder().decode(new Uint8Array(file, LENGTH_BYTES, length));
  const { __metadata__: metadata = {}, ...entries } = JSON.parse(text);
  const tensors = new Map();
  for (const [name, entry] of Object.entries(entries)) {
    const dtype = /** @type {import("./tensor.js").Dtype} */ (DTYPE_OF_TAG[entry.dtype]);
    const { array } = DTYPES[dtype];
    const [start, end] = entry.data_offsets;
    const count = (end - start) / array.BYTES_PER_ELEMENT;
    const data = new array(file, LENGTH_BYTES + length + start, count);
    tensors.set(name, new Tensor(data, entry.shape, dtype));
  }
  return { tensors, metadata };
}
