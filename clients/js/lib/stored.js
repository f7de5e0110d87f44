import { Step } from "./expression.js";
import { InPlaceMethods } from "./in-place.js";

/** @typedef {import("./expression.js").Scope & { _write(step: Step): unknown }} Owner */

/** The server would read these three as numbers. */
export function checkedName(/** @type {string} */ name) {
  if (typeof name === "string" && !["NaN", "Infinity", "-Infinity"].includes(name)) return name;
  throw new TypeError(`${name} (${typeof name}) cannot be a tensor's name`);
}

/**
 * Whichever tensor has a name when it is used. A session's changes at once, and its methods give a
 * promise; a program's changes when the program runs.
 * @template [Changed=Promise<import("./client.js").Descriptor>]
 * @template [Removed=Promise<unknown>]
 * @extends {InPlaceMethods<Changed, Removed>}
 */
export class Stored extends InPlaceMethods {
  #owner;

  /**
   * @param {Owner} owner
   * @param {string} name
   */
  constructor(owner, name) {
    super(owner, checkedName(name));
    this.#owner = owner;
    this.name = name;
  }

  /** @type {(signature: import("./expression.js").Signature, args: unknown[]) => unknown} */
  _change(signature, args) {
    const params = { input: this, ...this.#owner._bind(signature, args) };
    return this.#owner._write(new Step(signature.op, params, 0));
  }
}
