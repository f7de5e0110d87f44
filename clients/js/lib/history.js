/** Tracks this process's writes to each session, to detect stale expressions. */
/* global WeakRef, FinalizationRegistry */

import {
  AlreadyAppliedError,
  OutcomeUnknownError,
  StaleExpressionError,
  TensordError,
} from "./errors.js";
import { EVERYTHING, tick } from "./graph.js";

/** @typedef {Map<string, boolean>} Targets Whether each written name's tensor is replaced. */
/** @typedef {{ written: number, replaced: number, key?: string }} Entry `key` is the write's. */

const MOST_NAMES = 100_000;

/** Ops that replace a tensor. Other writes change its elements, and its views stay valid. */
const REPLACING_OPS = ["clone", "append_", "rename", "delete"];

/** @param {import("./graph.js").Step[]} writes */
export function targets(writes) {
  /** @type {Map<string, boolean>} */
  const found = new Map();
  for (const { op, params } of writes) {
    for (const name of [params.out ?? params.input?.source.name, params.to])
      if (name !== undefined) found.set(name, found.get(name) || REPLACING_OPS.includes(op));
  }
  return found;
}

/** @param {string} name */
export function stale(name) {
  const needed = name === EVERYTHING ? "the session of its lazyCall()" : `"${name}"`;
  return new StaleExpressionError(
    `this expression needs ${needed} as it was before a later write. To keep its value, await ` +
      "get() or put() before the write, or make both in one program. For the present value, " +
      "build it again",
  );
}

/** Whether a write that ended in this error surely did not happen. */
const isRefusal = (/** @type {unknown} */ error) =>
  error instanceof TensordError &&
  !(error instanceof OutcomeUnknownError || error instanceof AlreadyAppliedError);

export class History {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  /** @type {Entry} The default for names that have no entry. */
  #others = { written: 0, replaced: 0 };

  /** @param {string} name */
  of(name) {
    return this.#entries.get(name) ?? this.#others;
  }

  /**
   * Throws if the read is stale. A write repeated under its key may read what it replaced.
   * @param {import("./graph.js").Read} read
   * @param {string} [key]
   */
  check({ name, time }, key) {
    const entry = this.of(name);
    if (entry.written > time && !(key && key === entry.key)) throw stale(name);
  }

  /**
   * Records a write when it is sent, and undoes the record if the server refuses it.
   * @template T
   * @param {Targets} names
   * @param {string | undefined} key
   * @param {() => Promise<T>} send
   */
  async recording(names, key, send) {
    const before = [...names.keys(), EVERYTHING].map((name) => ({ name, entry: this.of(name) }));
    const time = this.#record(names, key);
    try {
      return await send();
    } catch (error) {
      for (const { name, entry } of isRefusal(error) ? before : [])
        if (this.of(name).written === time) this.#entries.set(name, entry);
      throw error;
    }
  }

  /**
   * Records a write that may replace any tensor, once it has ended.
   * @template T
   * @param {Promise<T>} write
   * @param {(reply: T) => string[]} [namesIn]
   * @param {string} [key]
   */
  async recordingAny(write, namesIn, key) {
    const reply = await write.catch((error) => {
      if (!isRefusal(error)) this.#replaceAll(key);
      throw error;
    });
    if (namesIn) this.#record(new Map(namesIn(reply).map((name) => [name, true])), key);
    else this.#replaceAll();
    return reply;
  }

  /**
   * @param {Targets} names
   * @param {string} [key]
   */
  #record(names, key) {
    if (this.#entries.size > MOST_NAMES) this.#replaceAll();
    const now = tick();
    for (const [name, isReplaced] of names) {
      const replaced = isReplaced ? now : this.of(name).replaced;
      this.#entries.set(name, { written: now, replaced, key });
    }
    if (names.size > 0) this.#entries.set(EVERYTHING, { written: now, replaced: now, key });
    return now;
  }

  /** @param {string} [key] */
  #replaceAll(key) {
    this.#entries.clear();
    const now = tick();
    this.#others = { written: now, replaced: now, key };
  }
}

/** @type {Map<string, WeakRef<History>>} */
const histories = new Map();
const unused = new FinalizationRegistry((/** @type {string} */ id) => {
  if (!histories.get(id)?.deref()) histories.delete(id);
});

/**
 * Returns a session's history, which all clients of the same URL and token share.
 * @param {string} account
 * @param {string} session
 */
export function historyOf(account, session) {
  const id = JSON.stringify([account, session]);
  let history = histories.get(id)?.deref();
  if (!history) {
    histories.set(id, new WeakRef((history = new History())));
    unused.register(history, id);
  }
  return history;
}
