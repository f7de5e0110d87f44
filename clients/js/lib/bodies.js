/** The bodies of requests and replies, whichever way they travel. */

/** @typedef {(done: number, total: number) => void} Progress in bytes */

export const PIECE_BYTES = 1 << 20;

/** Above this size, Node moves a body between its arrays and the socket with no copy. */
export const LARGE_BYTES = 16 << 20;

/** A request's body that is sent from arrays, where a Blob would copy them in and out. */
export class Parts {
  type = "";

  /** Copies the arrays unless they are large, so that later changes do not reach the server. */
  constructor(/** @type {ArrayBufferView[]} */ arrays) {
    this.size = arrays.reduce((size, array) => size + array.byteLength, 0);
    this.arrays = arrays;
    if (this.size > LARGE_BYTES) return;
    const copy = new Collector(this.size);
    for (const piece of this) copy.add(piece);
    this.arrays = [new Uint8Array(copy.result())];
  }

  *[Symbol.iterator]() {
    for (const { buffer, byteOffset, byteLength } of this.arrays) {
      for (let at = 0; at < byteLength; at += PIECE_BYTES)
        yield new Uint8Array(buffer, byteOffset + at, Math.min(PIECE_BYTES, byteLength - at));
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
