/** What Client and Session have in common. */

import { describe } from "./describe.js";
import { evaluate } from "./execute.js";
import { Scope } from "./expression.js";
import { checkOptions } from "./options.js";
import { toAwait } from "./strict.js";
import { parseJson } from "./transport.js";

/** @typedef {import("./execute.js").RunOptions} RunOptions */
/** @typedef {import("./expression.js").Expression} Expression */
/** @typedef {import("./history.js").History} History */
/** @typedef {import("./transport.js").Transport} Transport */
/** @typedef {{ signal?: AbortSignal }} Abortable */
/** @typedef {Expression | [] | readonly object[] | Record<string, object>} Wanted */

const LARGEST_PAGE = 10_000;

/** @type {(to: Transport, path: string, key: string, options?: Abortable) => Promise<any[]>} */
export async function listAll(transport, path, key, options) {
  checkOptions(options, ["signal"]);
  const entries = [];
  for (let after; after !== null; ) {
    const query = { after, limit: LARGEST_PAGE };
    /** @type {any} */
    const page = parseJson(await transport.request("GET", path, { ...options, query }));
    entries.push(...page[key]);
    after = page.next;
  }
  return entries;
}

/** The base of Client and Session, whose expressions can be computed directly. */
export class Runner extends Scope {
  /**
   * @param {Transport} transport
   * @param {string} runPath
   * @param {History} history
   */
  constructor(transport, runPath, history) {
    super(transport);
    this._transport = transport;
    this._runPath = runPath;
    this._history = history;
  }

  /**
   * Computes an expression, or arrays and objects of them, in one request.
   * @template {Wanted} T
   * @param {T} wanted
   * @param {RunOptions} [options]
   * @returns {Promise<import("./expression.js").Values<T>>}
   */
  run(wanted, options) {
    return toAwait(this._evaluate(wanted, options));
  }

  /** @type {(wanted: any, options?: RunOptions) => Promise<any>} */
  _evaluate(wanted, options) {
    return evaluate(this, wanted, options);
  }

  /** @type {Scope["_describe"]} */
  _describe(value, question) {
    return describe(this, value, question);
  }
}
