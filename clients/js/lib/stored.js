import { Step } from "./expression.js";
import { InPlaceMethods } from "./in-place.js";

/** @typedef {import("./expression.js").Scope & { _write(step: Step): unknown }} Owner */

/**
 * Whichever tensor has a name when it is used. A session's changes at once, and its methods give a
 * promise; a program's changes when the program runs.
 * @template Changed
 * @template Removed
 * @extends {InPlaceMethods<Changed, Removed>}
 */
export class Stored extends InPlaceMethods {
  #owner;

  /**
   * @param {Owner} owner
   * @param {string} name
   */
  constructor(owner, name) {
    if (typeof name !== "string") throw new TypeError(`a name is a string, but got ${name}`);
    super(owner, name);
    this.#owner = owner;
    this.name = name;
  }

  /** @type {(signature: import("./expression.js").Signature, args: unknown[]) => unknown} */
  _change(signature, args) {
    const params = { input: this, ...this.#owner._bind(signature, args) };
    return this.#owner._write(new Step(signature.op, params, 0));
  }
}
