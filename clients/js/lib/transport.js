/** Sends requests, and retries them only where a retry cannot apply a write twice. */

import { Parts, PIECE_BYTES } from "./bodies.js";
import {
  ArrayChangedError,
  errorFor,
  OutcomeUnknownError,
  TensordError,
  UnavailableError,
} from "./errors.js";
import { exchange } from "./exchange.js";
import { KEY_HEADER, Ticket } from "./ticket.js";
import { Watch } from "./watch.js";

/**
 * @typedef {object} ClientOptions
 * @property {string} [token]
 * @property {number} [retries] How often to try again while the server is unavailable; 4.
 * @property {number} [timeout] A request's deadline in seconds, if below the server's.
 */

/**
 * @typedef {object} CallOptions
 * @property {AbortSignal} [signal] An aborted write happened wholly or not at all.
 * @property {import("./exchange.js").Progress} [onUpload]
 * @property {import("./exchange.js").Progress} [onDownload]
 */

/**
 * The caller's own idempotency key makes a write safe to repeat from another call or process.
 * @typedef {CallOptions & { idempotencyKey?: string }} WriteOptions
 */

/**
 * @typedef {object} Contents
 * @property {Record<string, string | number | undefined>} [query]
 * @property {Record<string, string>} [headers]
 * @property {Blob | Parts} [body]
 * @property {boolean} [writes] By default, whether the method is not GET or HEAD.
 * @property {Ticket} [ticket] The retry state of a write that may have been sent before.
 */

/** @typedef {import("./exchange.js").Reply} Reply */

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 10_000;

/** Added to `timeout`, so that the server reports a missed deadline first. */
const GRACE_MS = 10_000;

/** @param {Reply} reply */
export const parseJson = (reply) => JSON.parse(new TextDecoder().decode(reply.body));

/** Encodes a name as a path segment. Refuses "." and "..", which URL would resolve. */
export function segment(/** @type {string} */ name) {
  if (typeof name !== "string" || ["", ".", ".."].includes(name))
    throw new TypeError(`${JSON.stringify(name)} is not a name`);
  return encodeURIComponent(name);
}

/** @param {Reply} reply */
function refusalIn(reply) {
  const isProblem = reply.headers.get("Content-Type") === "application/problem+json";
  const problem = isProblem && reply.body.byteLength > 0 ? parseJson(reply) : {};
  const { status } = reply;
  return errorFor({ detail: `the reply was HTTP ${status}`, ...problem, status });
}

/** @type {(attempt: number, retryAfter: number, signal?: AbortSignal) => Promise<void>} */
function pause(attempt, retryAfter, signal) {
  const backOff = FIRST_PAUSE_MS * 2 ** attempt * (0.5 + Math.random());
  const milliseconds = Math.min(Math.max(backOff, retryAfter * 1000), LONGEST_PAUSE_MS);
  return new Promise((resolve) => {
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}

export class Transport {
  #base;
  /** @type {Record<string, string>} */
  #headers;
  #retries;
  #timeout;

  /**
   * @param {string | URL} url
   * @param {ClientOptions} options
   */
  constructor(url, { token, retries = 4, timeout }) {
    if (!/^https?:\/\//i.test(String(url)))
      throw new TypeError(`the URL must start with http:// or https://, but is "${url}"`);
    if (new URL(url).username) throw new TypeError("the URL cannot hold credentials; pass a token");
    this.#base = new URL(url).href.replace(/\/$/, "");
    this.#headers = token ? { Authorization: `Bearer ${token.trim()}` } : {};
    /** The URL and token, which identify the sessions that this transport reaches. */
    this._account = `${this.#base} ${token?.trim()}`;
    this.#retries = retries;
    this.#timeout = timeout;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Contents & WriteOptions} [options]
   * @returns {Promise<Reply>}
   */
  async request(method, path, options = {}) {
    const { writes = !["GET", "HEAD"].includes(method), signal } = options;
    const ticket = writes ? options.ticket ?? new Ticket(options.idempotencyKey) : undefined;
    if (ticket && !ticket.maySend)
      throw ticket.verdict(new UnavailableError({ detail: "it went with no key to repeat it by" }));
    const url = new URL(this.#base + path);
    for (const [key, value] of Object.entries({ timeout: this.#timeout, ...options.query }))
      if (value !== undefined) url.searchParams.set(key, String(value));

    for (let attempt = 0; ; ) {
      signal?.throwIfAborted();
      const headers = new Headers({ ...this.#headers, ...options.headers });
      if (ticket?.key) headers.set(KEY_HEADER, ticket.key);
      ticket?.sending();
      const reply = await this.#attempt(url, { ...options, method, headers });
      if (!(reply instanceof TensordError) && reply.status < 400) return reply;

      const error = reply instanceof TensordError ? reply : refusalIn(reply);
      if (error.status === 401 && !headers.has("Authorization"))
        error.message = "this server needs a token: pass { token } to the client";
      // However the earlier attempts ended, the server cannot have applied part of a body.
      const isPartial = options.body instanceof Parts && !options.body.mayHaveArrived;
      if (error instanceof ArrayChangedError && isPartial) throw error;
      if (ticket?.failed(error)) continue;
      const isPassing = error instanceof UnavailableError || error instanceof OutcomeUnknownError;
      if (!isPassing || attempt >= this.#retries || ticket?.maySend === false)
        throw ticket?.verdict(error) ?? error;
      const retryAfter = reply instanceof TensordError ? 0 : reply.headers.get("Retry-After");
      await pause(attempt++, Number(retryAfter) || 0, signal);
    }
  }

  /**
   * Makes one attempt. Returns a network error, but throws an abort or a callback's error.
   * @param {URL} url
   * @param {import("./exchange.js").Outgoing} outgoing
   */
  async #attempt(url, outgoing) {
    const watch = new Watch(outgoing.signal, this.#timeout && this.#timeout * 1000 + GRACE_MS);
    const isLong = this.#timeout && (outgoing.body?.size ?? 0) > PIECE_BYTES;
    const onUpload = outgoing.onUpload || isLong ? watch.relay(outgoing.onUpload) : undefined;
    const onDownload = watch.relay(outgoing.onDownload);
    try {
      const replied = exchange(url, { ...outgoing, signal: watch.signal, onUpload, onDownload });
      return await Promise.race([replied, watch.stopped]);
    } catch (/** @type {any} */ cause) {
      if (cause instanceof RangeError) throw cause; // no array can hold the reply
      if (cause instanceof ArrayChangedError) return cause;
      const reason = watch.silence ?? (cause.cause?.message || cause.cause?.code || cause.message);
      return new UnavailableError({ detail: `no reply from ${url.origin}: ${reason}` }, { cause });
    } finally {
      watch.end();
    }
  }
}
