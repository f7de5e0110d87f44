/** Lets calls follow a write on a session, as in `await x.mul_(2).add_(1).sum().item()`. */

import { InPlaceMethods, Methods } from "./ops.js";
import { awaitType, toAwait, TYPE_PROPERTIES } from "./strict.js";

const METHODS = [
  ...[Methods, InPlaceMethods].flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype)),
  ...["append_", "rename", "delete", "get", "item", "toNumber"],
].filter((name) => name !== "constructor");

/** `T`, and the labels of ops with several results. */
const PROPERTIES = ["T", "values", "indices", "inverse", "counts"];

/** The prototype of promises that have an expression's members, each deferred until fulfilment. */
const chainable = /** @type {any} */ (toAwait(Object.create(Promise.prototype)));

/**
 * @param {Promise<unknown>} promise
 * @param {(result: unknown) => unknown} [subjectOf] Maps the result to the next call's receiver.
 * @returns {Promise<unknown>}
 */
export function chain(promise, subjectOf = (result) => result) {
  Object.setPrototypeOf(promise, chainable);
  return Object.defineProperty(promise, "_subjectOf", { value: subjectOf });
}

for (const name of METHODS) {
  chainable[name] = function (/** @type {unknown[]} */ ...args) {
    /** @type {any} */
    let subject;
    const next = this.then((/** @type {unknown} */ result) => {
      subject = this._subjectOf(result);
      return subject[name](...args);
    });
    // A write resolves to a descriptor, but the chain continues from the written tensor.
    return name.endsWith("_") ? chain(next, () => subject) : chain(next);
  };
}

chainable.describe = function (/** @type {unknown} */ options) {
  const ask = (/** @type {unknown} */ result) => this._subjectOf(result).describe(options);
  return awaitType(this.then(ask));
};

for (const name of [...PROPERTIES, ...TYPE_PROPERTIES]) {
  const wrap = PROPERTIES.includes(name) ? chain : awaitType;
  Object.defineProperty(chainable, name, {
    get() {
      return wrap(this.then((/** @type {unknown} */ result) => this._subjectOf(result)[name]));
    },
  });
}
