/** Requests that are retried only where a retry cannot apply a write twice. */

import { errorFor, OutcomeUnknownError, TensordError, UnavailableError } from "./errors.js";
import { exchange } from "./exchange.js";

/**
 * @typedef {object} ClientOptions
 * @property {string} [token]
 * @property {number} [retries] How often to try again while the server is unavailable; 4.
 * @property {number} [timeout] Seconds that the server may take, if fewer than its own limit.
 */

/**
 * @typedef {object} CallOptions
 * @property {AbortSignal} [signal] An aborted write happened wholly or not at all.
 * @property {import("./exchange.js").Progress} [onUpload]
 * @property {import("./exchange.js").Progress} [onDownload]
 * @property {string} [idempotencyKey] Makes a write safe to repeat from another call or process.
 */

/**
 * @typedef {object} Contents
 * @property {Record<string, string | number | undefined>} [query]
 * @property {Record<string, string>} [headers]
 * @property {Blob} [body]
 * @property {boolean} [writes] By default, whether the method is not GET or HEAD.
 */

/** @typedef {import("./exchange.js").Reply} Reply */

const KEY_HEADER = "Idempotency-Key";
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 10_000;

/** The server looks up a key before it gives these, so they show that no attempt was applied. */
const SETTLING_STATUSES = [404, 409, 412, 422];

/** It need only be unique, and neither Node 18 nor a page on plain HTTP has crypto.randomUUID. */
const newKey = () => [Date.now(), Math.random(), Math.random()].map((n) => n.toString(36)).join("");

/** @param {Reply} reply */
export const parseJson = (reply) => JSON.parse(new TextDecoder().decode(reply.body));

/** A name as one segment of a path. URL would resolve the dots, and reach another route. */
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

/** Whether the request may have taken effect, for all that this error says. */
function leavesDoubt(/** @type {TensordError} */ error) {
  if (error.code) return error instanceof OutcomeUnknownError;
  if (error.status) return error.status >= 500;
  const { cause } = /** @type {{ cause?: { code?: string } }} */ (error.cause);
  return !["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(cause?.code ?? "");
}

/** @type {(error: TensordError, key: string | null) => OutcomeUnknownError} */
function outcomeUnknown(error, key) {
  const detail = `the write may or may not have happened: ${error.message}`;
  const problem = { detail, status: error.status, code: "outcome_unknown" };
  const unknown = new OutcomeUnknownError(problem, { cause: error });
  unknown.idempotencyKey = key ?? undefined;
  return unknown;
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
    this.#base = new URL(url).href.replace(/\/$/, "");
    this.#headers = token ? { Authorization: `Bearer ${token.trim()}` } : {};
    this.#retries = retries;
    this.#timeout = timeout;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Contents & CallOptions} [options]
   * @returns {Promise<Reply>}
   */
  async request(method, path, options = {}) {
    const { writes = !["GET", "HEAD"].includes(method), idempotencyKey, signal } = options;
    const url = new URL(this.#base + path);
    for (const [key, value] of Object.entries({ timeout: this.#timeout, ...options.query }))
      if (value !== undefined) url.searchParams.set(key, String(value));
    const headers = new Headers({ ...this.#headers, ...options.headers });
    if (writes) headers.set(KEY_HEADER, idempotencyKey ?? newKey());

    let inDoubt = false;
    for (let attempt = 0; ; ) {
      signal?.throwIfAborted();
      const reply = await this.#attempt(url, { ...options, method, headers });
      if (!(reply instanceof TensordError) && reply.status < 400) return reply;
      const error = reply instanceof TensordError ? reply : refusalIn(reply);

      // A busy scratch session runs out of room for keys. Without one, doubt ends the retries.
      if (error.param === KEY_HEADER && headers.has(KEY_HEADER) && !idempotencyKey && !inDoubt) {
        headers.delete(KEY_HEADER);
        continue;
      }
      inDoubt ||= writes && leavesDoubt(error);
      const isPassing = error instanceof UnavailableError || error instanceof OutcomeUnknownError;
      if (!isPassing || attempt >= this.#retries || (inDoubt && !headers.has(KEY_HEADER))) {
        const isSettled = error.code && SETTLING_STATUSES.includes(error.status ?? 0);
        throw inDoubt && !isSettled ? outcomeUnknown(error, headers.get(KEY_HEADER)) : error;
      }
      const retryAfter = reply instanceof TensordError ? 0 : reply.headers.get("Retry-After");
      await pause(attempt++, Number(retryAfter) || 0, signal);
    }
  }

  /**
   * @param {URL} url
   * @param {import("./exchange.js").Outgoing} outgoing
   */
  async #attempt(url, outgoing) {
    try {
      return await exchange(url, outgoing);
    } catch (/** @type {any} */ cause) {
      outgoing.signal?.throwIfAborted();
      const reason = cause.cause?.message || cause.cause?.code || cause.message;
      return new UnavailableError({ detail: `no reply from ${url.origin}: ${reason}` }, { cause });
    }
  }
}
