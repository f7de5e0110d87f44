/** Expressions of several sessions, and the choice of the session that computes one. */

import { describe } from "./describe.js";
import { evaluate } from "./execute.js";
import { Scope } from "./expression.js";

/** @typedef {import("./client.js").SessionInfo} SessionInfo */

/**
 * Orders sessions by where a read should run. Only its own replica can reach a scratch session. A
 * GPU's tensors should stay on it. The smaller session is the less likely to be shared, so choosing
 * it spreads the load.
 * @type {(a: SessionInfo, b: SessionInfo) => number}
 */
const byPreference = (a, b) =>
  Number(a.durable) - Number(b.durable) ||
  Number(a.device === "cpu") - Number(b.device === "cpu") ||
  a.bytes - b.bytes;

/** The scope of an expression that uses several sessions of one client. */
export class Mixed extends Scope {
  _writesAtOnce = true;

  /**
   * @param {Scope} first
   * @param {Scope} second
   */
  constructor(first, second) {
    super(first._client);
    this._sessions = new Map([...first._sessions, ...second._sessions]);
  }

  /** @type {Scope["_mix"]} */
  _mix(other) {
    return new Mixed(this, other);
  }

  /** @type {Scope["_evaluate"]} */
  _evaluate(wanted, options) {
    return evaluate(this, wanted, options);
  }

  /** @type {Scope["_describe"]} */
  _describe(value, question) {
    return describe(this, value, question);
  }

  /** @type {Scope["_runnerOf"]} */
  async _runnerOf(_values, signal) {
    const described = [];
    for (const session of this._sessions.values())
      described.push({ session, info: await session._firstInfo(signal) });
    return described.sort((a, b) => byPreference(a.info, b.info))[0].session;
  }
}
