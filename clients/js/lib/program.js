/** The Program class. */

import { callStep, define, resultsOf } from "./calls.js";
import { describe } from "./describe.js";
import { execute, explained } from "./execute.js";
import { converted, isExpression, Scope } from "./expression.js";
import { targets } from "./history.js";
import { checkOptions, CONVERSION_OPTIONS, RUN_OPTIONS } from "./options.js";
import { InProgram, Stored, storing } from "./stored.js";
import { toAwait } from "./strict.js";

/** @typedef {import("./client.js").Descriptor} Descriptor */
/** @typedef {import("./client.js").Session} Session */
/** @typedef {import("./execute.js").RunOptions} RunOptions */
/** @typedef {import("./expression.js").Conversion} Conversion */
/** @typedef {import("./expression.js").Operand} Operand */
/** @typedef {import("./graph.js").Step} Step */
/** @typedef {import("./runner.js").Wanted} Wanted */
/** @typedef {import("./ticket.js").Ticket} Ticket */

/** An atomic request, sent by `run`. Each step sees the writes that were made before it. */
export class Program extends Scope {
  _isProgram = true;
  /** @type {Step[]} */
  #writes = [];
  /** @type {Map<string, string | null>} */
  #conditions = new Map();
  /** @type {Map<string, InProgram>} */
  #variables = new Map();
  #session;
  #ticket;
  #wasSent = false;
  #hasRun = false;

  /**
   * @param {Session} session
   * @param {Ticket} ticket
   */
  constructor(session, ticket) {
    super(session._client);
    this._sessionName = session.name;
    this._transport = session._transport;
    this._runPath = session._runPath;
    this._history = session._history;
    this.#session = session;
    this.#ticket = ticket;
    /** @type {Record<string, Descriptor>} The tensors that the program wrote, once it has run. */
    this.stored = {};
  }

  /**
   * @param {string} name
   * @returns {Stored<void, void>}
   */
  tensor(name) {
    return new Stored(this, name);
  }

  /**
   * @param {string} name
   * @param {Operand} value
   * @param {Conversion} [options]
   */
  put(name, value, options) {
    checkOptions(options, CONVERSION_OPTIONS);
    // A program cannot change another session's tensor.
    const isOwn = value instanceof Stored && value._sessionName === this._sessionName;
    if (isOwn && !options?.dtype && !options?.shape)
      throw new TypeError(`put a clone() of "${value.name}", since it may change meanwhile`);
    if (isExpression(value)) this._write(storing(name, converted(value._read(), options)));
    else this._write(storing(name, this.literal(value, options)._read()));
  }

  /**
   * Makes the run fail unless a tensor has this version, or with null, is absent.
   * @param {string} name
   * @param {string | null} version
   */
  require(name, version) {
    if (version === undefined) throw new TypeError("require() takes a version, or null");
    this.#checkUnsent();
    this.#conditions.set(name, version);
  }

  /**
   * Adds a call of a stored program, which may write. It runs whether or not it is used.
   * @param {string} name
   * @param {Record<string, Operand>} [inputs]
   */
  call(name, inputs) {
    const step = callStep(this, name, inputs);
    const results = resultsOf(step, this);
    this._write(step);
    for (const variable of this.#variables.values()) variable.touch();
    return results;
  }

  /**
   * Stores the writes and these results as a program of the session, and runs nothing.
   * @param {string} name
   * @param {import("./calls.js").Formulas} [results]
   * @param {import("./transport.js").WriteOptions} [options]
   */
  async save(name, results = {}, options = {}) {
    const { plan, source } = define(this, results, this.#writes, this.#conditions);
    return this.#session.putProgram(name, source, options).catch((error) => {
      throw explained(error, plan);
    });
  }

  /**
   * Applies the writes, and computes an expression, or arrays and objects of them. After an
   * error, the call is safe to repeat.
   * @template {Wanted} [T=[]]
   * @param {T} [wanted]
   * @param {RunOptions} [options]
   * @returns {Promise<import("./expression.js").Values<T>>}
   */
  run(wanted, options) {
    return toAwait(this.#run(wanted, options));
  }

  /** @type {(wanted: any, options?: RunOptions) => Promise<any>} */
  async #run(wanted, options) {
    if (this.#hasRun) throw new TypeError("this program has run; make another");
    checkOptions(options, RUN_OPTIONS);
    const isRepeat = this.#wasSent;
    this.#wasSent = true;
    const work = { wanted, writes: this.#writes, conditions: this.#conditions, isRepeat };
    const { results, stored } = await execute(this, work, { ...options, ticket: this.#ticket });
    this.#hasRun = true;
    this.stored = stored;
    return results;
  }

  /** @type {Scope["_describe"]} */
  async _describe(value, question) {
    // The writes would be counted a second time, on top of what they left.
    if (this.#wasSent)
      throw new TypeError("this program was sent already; ask for a dtype or a shape before run()");
    return describe(this, value, question, this.#writes);
  }

  /** @param {Step} step */
  _write(step) {
    this.#checkUnsent();
    for (const [name, isReplaced] of targets([step])) {
      if (!isReplaced) continue;
      this.#variables.get(name)?.replace(step);
      this.#variables.delete(name);
    }
    this.#writes.push(step);
  }

  /** @type {(name: string) => InProgram} */
  _named(name) {
    const variable = this.#variables.get(name) ?? new InProgram(this, name);
    this.#variables.set(name, variable);
    return variable;
  }

  #checkUnsent() {
    if (this.#wasSent)
      throw new TypeError("this program was sent already, so cannot be changed; make another");
  }
}
