/** A session's stored programs. */

import { callStep, define, resultsOf } from "./calls.js";
import { bodyOf } from "./exchange.js";
import { checkReads, execute, explained, planIn, post } from "./execute.js";
import { isExpression } from "./expression.js";
import { contentsOf } from "./files.js";
import { EVERYTHING, Read, Step, Value } from "./graph.js";
import { historyOf } from "./history.js";
import { isPlainObject, toJson } from "./json.js";
import { checkOptions, RUN_OPTIONS, WRITE_OPTIONS } from "./options.js";
import { listAll, Runner } from "./runner.js";
import { pack } from "./safetensors.js";
import { toAwait } from "./strict.js";
import { Tensor } from "./tensor.js";
import { Ticket } from "./ticket.js";
import { parseJson, segment } from "./transport.js";

/** @typedef {import("./expression.js").Declaration} Declaration */
/** @typedef {Record<string, import("./expression.js").Operand>} Inputs */
/** @typedef {import("./runner.js").Abortable} Abortable */

/**
 * @typedef {import("./execute.js").RunOptions & {
 *   results?: readonly string[],
 *   idempotencyKey?: string,
 * }} CallingOptions
 */

/**
 * @typedef {object} ProgramInfo
 * @property {string} name
 * @property {string} version
 * @property {"json" | "onnx" | "unknown"} format
 * @property {boolean} writes
 * @property {number} steps
 * @property {string[]} weights
 * @property {Record<string, Declaration>} parameters
 * @property {Record<string, Declaration>} results
 * @property {string} [source]
 * @property {string} [problem] Why it cannot run now.
 */

/** @param {unknown} source */
const isFormulas = (source) =>
  isExpression(source) ||
  Array.isArray(source) ||
  (isPlainObject(source) && Object.values(source).some(isExpression));

/** The part of Session that stores and calls programs. */
export class Library extends Runner {
  /**
   * @param {import("./transport.js").Transport} transport
   * @param {string} session
   */
  constructor(transport, session) {
    const path = `/v1/sessions/${segment(session)}`;
    super(transport, `${path}/run`, historyOf(transport._account, session));
    this._path = path;
    this._sessionName = session;
  }

  /**
   * Stores formulas, a program's JSON as an object, or an ONNX or JSON file.
   * @param {string} name
   * @param {import("./calls.js").Formulas | object | import("./files.js").FileOrPath} source
   * @param {import("./transport.js").WriteOptions} [options]
   * @returns {Promise<ProgramInfo>}
   */
  async putProgram(name, source, options) {
    checkOptions(options, WRITE_OPTIONS);
    if (isFormulas(source)) {
      const { plan, source: json } = define(this, source);
      return this.putProgram(name, json, options).catch((error) => {
        throw explained(error, plan);
      });
    }
    const file = /** @type {any} */ (source);
    const body = isPlainObject(source) ? new Blob([toJson(source)]) : await contentsOf(file);
    const stored = this._transport.request("PUT", this.#pathOf(name), { ...options, body });
    const written = (/** @type {ProgramInfo} */ { weights }) => [EVERYTHING, ...weights];
    return this._history.recordingAny(stored.then(parseJson), written);
  }

  /** @type {(options?: Abortable) => Promise<ProgramInfo[]>} */
  programs(options) {
    return listAll(this._transport, `${this._path}/programs`, "programs", options);
  }

  /** @type {(name: string, options?: Abortable) => Promise<ProgramInfo>} */
  async describeProgram(name, options) {
    checkOptions(options, ["signal"]);
    return parseJson(await this._transport.request("GET", this.#pathOf(name), options));
  }

  /**
   * Deletes a stored program, and a model's weights.
   * @param {string} name
   */
  async deleteProgram(name) {
    const path = this.#pathOf(name);
    const send = () => this._transport.request("DELETE", path);
    await this._history.recording(new Map([[EVERYTHING, true]]), undefined, send);
  }

  /**
   * Runs a stored program now, once. Returns its results by name, or just those in `results`.
   * @param {string} name
   * @param {Inputs} [inputs]
   * @param {CallingOptions} [options]
   * @returns {Promise<Record<string, Tensor>>}
   */
  call(name, inputs, options) {
    return toAwait(this.#call(name, inputs, options));
  }

  /**
   * Makes a stored program's results into expressions. The program must not write.
   * @param {string} name
   * @param {Inputs} [inputs]
   */
  lazyCall(name, inputs) {
    const step = callStep(this, name, inputs, this._sessionName);
    step.check = new Value(new Read(this._sessionName, EVERYTHING), this);
    return resultsOf(step, this);
  }

  /** @type {(name: string, inputs?: Inputs, options?: CallingOptions) => Promise<any>} */
  async #call(name, inputs, options = {}) {
    checkOptions(options, [...RUN_OPTIONS, "results", "idempotencyKey"]);
    const step = callStep(this, name, inputs);
    const results = options.results && [options.results].flat();
    if (!step.operands().some(({ source }) => source instanceof Step)) {
      const body = this.#bodyOf(step, results);
      const request = { path: this.#pathOf(name), body, hasCall: true };
      const ticket = new Ticket(options.idempotencyKey);
      return Object.fromEntries((await post(this, request, { ...options, ticket })).tensors);
    }

    // Only `run` can compute an argument, and it must be told the results' names.
    const { signal } = options;
    const names = results ?? Object.keys((await this.describeProgram(name, { signal })).results);
    const called = resultsOf(step, this);
    const wanted = Object.fromEntries(names.map((each) => [each, called[each]]));
    return (await execute(this, { wanted, writes: [step] }, options)).results;
  }

  /**
   * @param {Step} call
   * @param {string[]} [results]
   */
  #bodyOf(call, results) {
    checkReads(planIn(this, [], [call]), this._sessionName);
    const { names, items } = call.params.inputs;
    const tensors = new Map();
    /** @type {Record<string, unknown>} */
    const inputs = {};
    for (const [i, name] of names.entries()) {
      const source = items[i] instanceof Value ? items[i].source : items[i];
      if (source instanceof Tensor) tensors.set(name, source);
      else inputs[name] = source instanceof Read ? source.operand(this._sessionName) : source;
    }
    const request = toJson(results ? { inputs, return: results } : { inputs });
    return bodyOf(pack(tensors, { request }));
  }

  /** @param {string} program */
  #pathOf(program) {
    return `${this._path}/programs/${segment(program)}`;
  }
}
