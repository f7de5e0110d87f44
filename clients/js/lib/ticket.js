import { AlreadyAppliedError, ArrayChangedError, OutcomeUnknownError } from "./errors.js";

/** @typedef {import("./errors.js").TensordError} TensordError */

export const KEY_HEADER = "Idempotency-Key";

/** The server checks the idempotency key before these errors, so no attempt was applied. */
const SETTLING_STATUSES = [404, 409, 412, 422];

/** Node's syscalls, codes and messages for errors that stop a request before it is served. */
const UNSENT =
  /^(connect|getaddrinfo)$|CERT|UNABLE_TO_VERIFY|WRONG_VERSION|CONNECT_TIMEOUT|redirect/;

let keysMade = 0;

/** Makes a unique key. Plain-HTTP pages lack crypto.randomUUID, and Node 18 lacks crypto. */
export function newKey() {
  const random = globalThis.crypto?.getRandomValues(new Uint32Array(4));
  const parts = [...(random ?? [Math.random(), Math.random()]), Date.now(), keysMade++];
  return parts.map((part) => part.toString(36)).join("-");
}

/** Whether a request that failed with this error may still have taken effect. */
function leavesDoubt(/** @type {TensordError} */ error) {
  if (error instanceof ArrayChangedError) return false;
  if (error.code) return error instanceof OutcomeUnknownError;
  if (error.status) return error.status >= 500;
  const { cause } = /** @type {any} */ (error.cause);
  const first = cause?.errors?.[0] ?? cause; // Node gives one error for each address of the host.
  return ![first?.syscall, first?.code ?? first?.message].some((word) => UNSENT.test(word));
}

/** A write's retry state: its idempotency key, and whether an attempt may have been applied. */
export class Ticket {
  #hasOwnKey;
  /** The number of attempts that are in flight, were interrupted or have an unknown outcome. */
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
   * Records a failed attempt. Drops a generated key that a scratch session has no room for, and
   * returns whether it did, in which case the write is retried at once.
   * @param {TensordError} error
   */
  failed(error) {
    if (!leavesDoubt(error)) this.#doubts--;
    if (error.param !== KEY_HEADER || !this.#hasOwnKey || !this.key || this.#doubts) return false;
    this.key = undefined;
    return true;
  }

  /**
   * The error to throw when `error` ends the last attempt.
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
