import { AlreadyAppliedError, OutcomeUnknownError } from "./errors.js";

/** @typedef {import("./errors.js").TensordError} TensordError */

export const KEY_HEADER = "Idempotency-Key";

/** The server looks up a key before it gives these, so they show that no attempt was applied. */
const SETTLING_STATUSES = [404, 409, 412, 422];

/** Node's words for what stops a request before it is sent, or served. */
const UNSENT =
  /^(connect|getaddrinfo)$|CERT|UNABLE_TO_VERIFY|WRONG_VERSION|CONNECT_TIMEOUT|redirect/;

let keysMade = 0;

/** A page on plain HTTP has no crypto.randomUUID, and Node 18 has no crypto at all. */
export function newKey() {
  const random = globalThis.crypto?.getRandomValues(new Uint32Array(4));
  const parts = [...(random ?? [Math.random(), Math.random()]), Date.now(), keysMade++];
  return parts.map((part) => part.toString(36)).join("-");
}

/** Whether the request may have taken effect, for all that this error says. */
function leavesDoubt(/** @type {TensordError} */ error) {
  if (error.code) return error instanceof OutcomeUnknownError;
  if (error.status) return error.status >= 500;
  const { cause } = /** @type {any} */ (error.cause);
  const first = cause?.errors?.[0] ?? cause; // of those for each address of the host
  return ![first?.syscall, first?.code ?? first?.message].some((word) => UNSENT.test(word));
}

/** What is known of one write, over all the attempts to make it. */
export class Ticket {
  #hasOwnKey;
  /** Attempts that are under way or were interrupted, or whose errors left it open. */
  #doubts = 0;

  /** @param {string} [key] */
  constructor(key) {
    /** @type {string | undefined} */
    this.key = key || newKey();
    this.#hasOwnKey = !key;
  }

  get maySend() {
    return this.key !== undefined || this.#doubts === 0;
  }

  sending() {
    this.#doubts++;
  }

  /**
   * Notes a failed attempt, and says whether to go straight on without the key. A busy scratch
   * session runs out of room for those.
   * @param {TensordError} error
   */
  failed(error) {
    if (!leavesDoubt(error)) this.#doubts--;
    if (error.param !== KEY_HEADER || !this.#hasOwnKey || !this.key || this.#doubts) return false;
    this.key = undefined;
    return true;
  }

  /**
   * What to tell the caller, if `error` is the last word.
   * @param {TensordError} error
   */
  verdict(error) {
    const { status, code } = error;
    if (this.#doubts && this.#hasOwnKey && code === "idempotency_key_reused") {
      const detail = "the write was applied, but the repeat asked for other results";
      return new AlreadyAppliedError({ detail, status, code: "already_applied" });
    }
    if (!this.#doubts || (code && SETTLING_STATUSES.includes(status ?? 0))) return error;
    const detail = `the write may or may not have happened: ${error.message}`;
    const problem = { detail, status, code: "outcome_unknown" };
    const unknown = new OutcomeUnknownError(problem, { cause: error });
    unknown.idempotencyKey = this.key;
    return unknown;
  }
}
