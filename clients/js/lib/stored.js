/** Stored tensors. */

import { apply, Read, Step, tick, Value } from "./graph.js";
import { stale } from "./history.js";
import { StoredMethods } from "./stored-ops.js";
import { Computed } from "./variables.js";

/** @typedef {import("./graph.js").Params} Params */
/** @typedef {import("./variables.js").Variable} Variable */

/**
 * A scope with stored tensors: a session or a program.
 * @typedef {import("./expression.js").Scope & {
 *   _sessionName: string,
 *   _write(step: Step): Promise<unknown> | void,
 *   _named(name: string): InSession | InProgram,
 * }} Holder
 */

/** Validates a tensor's name. The server would parse NaN and ±Infinity as numbers. */
export function checkedName(/** @type {string} */ name) {
  if (typeof name === "string" && !["NaN", "Infinity", "-Infinity"].includes(name)) return name;
  throw new TypeError(`${name} (${typeof name}) cannot be a tensor's name`);
}

/** @type {(name: string, input: Value) => Step} */
export const storing = (name, input) =>
  new Step("clone", { input, out: checkedName(name) }, 0);

/** The tensor that a name referred to at creation. Its views do not follow a replacement. */
class Named {
  root = /** @type {Variable} */ (/** @type {unknown} */ (this));
  isStored = true;
  isContiguous = true;

  /**
   * @param {Holder} holder
   * @param {string} name
   */
  constructor(holder, name) {
    this.holder = holder;
    this.name = name;
  }

  read() {
    return new Value(new Read(this.holder._sessionName, this.name), this.holder);
  }

  /** @type {Variable["change"]} */
  change(op, params) {
    return this.holder._write(new Step(op, { input: this.read(), ...params }, 0));
  }

  /** @param {string} reason */
  abandon(reason) {
    throw new TypeError(reason);
  }
}

/** A session's tensor. Its views become stale once it is replaced. */
export class InSession extends Named {
  #history;
  #time = tick();

  /**
   * @param {Holder} holder
   * @param {string} name
   * @param {import("./history.js").History} history
   */
  constructor(holder, name, history) {
    super(holder, name);
    this.#history = history;
  }

  get isReplaced() {
    return this.#history.of(this.name).replaced > this.#time;
  }

  /** @param {number} time */
  changedSince(time) {
    if (this.isReplaced) throw stale(this.name);
    return this.#history.of(this.name).written > time;
  }
}

/** A program's tensor. Once it is replaced, a temporary clone backs its views. */
export class InProgram extends Named {
  #written = 0;
  /** @type {Computed | undefined} */
  #former;

  get isReplaced() {
    return this.#former !== undefined;
  }

  /** @param {Step} write */
  replace(write) {
    this.#former = new Computed(apply(this.read(), "clone"));
    write.time = tick(); // Orders the write after the clone.
  }

  /** @returns {Value} */
  read() {
    return this.#former?.read() ?? super.read();
  }

  /** @param {number} time */
  changedSince(time) {
    return this.#written > time;
  }

  /** Notes a write that may have reached the tensor. */
  touch() {
    this.#written = tick();
  }

  /** @type {(op: string, params: Params) => void} */
  change(op, params) {
    if (this.#former) this.#former.change(op, params);
    else super.change(op, params);
    this.touch();
  }
}

/**
 * A reference by name to a stored tensor, resolved at each use. In a session a write is sent at
 * once and returns a promise; in a program it takes effect when the program runs.
 * @template [Changed=Promise<import("./client.js").Descriptor>]
 * @template [Removed=Promise<unknown>]
 * @extends {StoredMethods<Changed, Removed>}
 */
export class Stored extends StoredMethods {
  name = "";
  #named;

  /**
   * @param {Holder} holder
   * @param {string} name
   */
  constructor(holder, name) {
    const named = holder._named(checkedName(name));
    super(named, holder);
    this.#named = named;
    this.name = name;
    this._sessionName = holder._sessionName;
  }

  /** @returns {Variable} */
  _use() {
    if (this.#named.isReplaced) this.#named = this.#named.holder._named(this.name);
    return this.#named;
  }
}
