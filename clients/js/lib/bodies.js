/** The bodies of requests and replies, whichever way they travel. */

import { ArrayChangedError } from "./errors.js";

/** @typedef {(done: number, total: number) => void} Progress in bytes */

export const PIECE_BYTES = 1 << 20;

/** Above this size, Node moves a body between its arrays and the socket with no whole copy. */
export const LARGE_BYTES = 16 << 20;

const CHANGED =
  "the array changed during the put. Await the put before changing the array, or put " +
  "session.literal(array), which is a copy";

/**
 * Makes a checksum function: GMAC under a new random key. It is as fast as a weak checksum, but
 * misses any given change to a piece with a chance below 2^-110. No tag leaves the process, so
 * the nonce can repeat. Returns nothing if Node is too old to load a module synchronously.
 * @returns {((piece: Uint8Array) => string) | undefined}
 */
function newChecksum() {
  const crypto = /** @type {any} */ (globalThis).process.getBuiltinModule?.("node:crypto");
  if (!crypto) return undefined;
  const [key, nonce] = [crypto.randomBytes(16), new Uint8Array(12)];
  return (piece) => {
    const cipher = crypto.createCipheriv("aes-128-gcm", key, nonce).setAAD(piece);
    cipher.final();
    return cipher.getAuthTag().toString("hex");
  };
}

/** @param {ArrayBufferView} array */
function* viewsOf({ buffer, byteOffset, byteLength }) {
  for (let at = 0; at < byteLength; at += PIECE_BYTES)
    yield new Uint8Array(buffer, byteOffset + at, Math.min(PIECE_BYTES, byteLength - at));
}

/**
 * A request's body that is sent from arrays, where a Blob would copy them in and out. It yields
 * only the bytes that they held when it was made: small arrays are copied, and large ones checked.
 */
export class Parts {
  type = "";
  /** Whether any attempt has been given every piece. */
  mayHaveArrived = false;
  #pieces;
  #checksum;
  #sums;

  /** @param {ArrayBufferView[]} arrays */
  constructor(arrays) {
    this.size = arrays.reduce((size, array) => size + array.byteLength, 0);
    this.#pieces = arrays.flatMap((array) => [...viewsOf(array)]);
    this.#checksum = this.size > LARGE_BYTES ? newChecksum() : undefined;
    this.#sums = this.#checksum ? this.#pieces.map(this.#checksum) : [];
    if (this.#checksum) return;
    const copy = new Collector(this.size);
    for (const piece of this.#pieces) copy.add(piece);
    this.#pieces = [...viewsOf(new Uint8Array(copy.result()))];
  }

  /** A piece is valid until the next is asked for. Throws in place of one that has changed. */
  *[Symbol.iterator]() {
    if (!this.#checksum) return yield* this.#pieces;
    // The socket reads a piece some time after the check, so both must see a private copy.
    const staging = new Uint8Array(PIECE_BYTES);
    for (const [i, piece] of this.#pieces.entries()) {
      const copy = staging.subarray(0, piece.length);
      if (piece.length > 0) copy.set(piece); // It is empty if its buffer was transferred or shrunk.
      if (this.#checksum(copy) !== this.#sums[i]) throw new ArrayChangedError({ detail: CHANGED });
      if (i === this.#pieces.length - 1) this.mayHaveArrived = true;
      yield copy;
    }
  }
}

/** @param {Blob} blob */
async function* slicesOf(blob) {
  for (let at = 0; at < blob.size; at += PIECE_BYTES)
    yield new Uint8Array(await blob.slice(at, at + PIECE_BYTES).arrayBuffer());
}

/**
 * Yields a body in pieces. A piece counts as sent when the next is asked for.
 * @param {Blob | Parts} body
 * @param {Progress} [onUpload]
 */
export async function* piecesOf(body, onUpload) {
  let sent = 0;
  onUpload?.(sent, body.size);
  for await (const piece of body instanceof Parts ? body : slicesOf(body)) {
    yield piece;
    sent += piece.length;
    onUpload?.(sent, body.size);
  }
}

/** Collects a body in one buffer. */
export class Collector {
  #bytes;
  #total;
  #onProgress;
  #size = 0;

  /**
   * @param {number} total The size to expect.
   * @param {Progress} [onProgress]
   */
  constructor(total, onProgress) {
    this.#bytes = new Uint8Array(total);
    this.#total = total;
    this.#onProgress = onProgress;
  }

  /** How many of the expected bytes are still to come. */
  get missing() {
    return this.#total - this.#size;
  }

  /** Where the next bytes belong. Whoever writes there must then call `advance`. */
  room() {
    return this.#bytes.subarray(this.#size, this.#size + LARGE_BYTES);
  }

  /** @param {number} count */
  advance(count) {
    this.#size += count;
    this.#onProgress?.(this.#size, Math.max(this.#size, this.#total));
  }

  /** @param {Uint8Array} piece */
  add(piece) {
    // A chunked reply has no Content-Length, and a compressed one's is too small.
    if (this.#size + piece.length > this.#bytes.length) {
      const larger = new Uint8Array(2 * (this.#size + piece.length));
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    this.#bytes.set(piece, this.#size);
    this.advance(piece.length);
  }

  /** @returns {ArrayBuffer} */
  result() {
    const { buffer } = this.#bytes;
    return this.#size === buffer.byteLength ? buffer : buffer.slice(0, this.#size);
  }
}
