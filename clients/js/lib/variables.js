/**
 * Variables: the mutable tensors and views that expressions refer to.
 *
 * Values are immutable, so a write gives a variable a new value, and its views are derived again.
 */

import { StaleExpressionError } from "./errors.js";
import { apply, tick } from "./graph.js";
import { Json } from "./json.js";

/** @typedef {import("./graph.js").Params} Params */
/** @typedef {import("./graph.js").Step} Step */
/** @typedef {import("./graph.js").Value} Value */

/**
 * @typedef {object} Variable
 * @property {Variable} root The base of a view, or else the variable itself.
 * @property {boolean} isStored Whether a write to the variable reaches a stored tensor.
 * @property {boolean} isContiguous Known to be contiguous, so that `reshape` gives a view.
 * @property {() => Value} read
 * @property {(time: number) => boolean} changedSince
 * @property {(op: string, params: Params) => Promise<unknown> | void} change Runs an in-place op.
 * @property {(reason: string) => void} abandon
 *   Invalidates the variable, after a write that may or may not have reached it.
 */

const PART_OPS = ["narrow", "diagonal"];
const REPEATING_OPS = ["expand", "unfold"];
const VIEW_OPS = [
  ...["slice", "t", "transpose", "permute", "squeeze", "unsqueeze"],
  ...PART_OPS,
  ...REPEATING_OPS,
];
const REDUCTIONS = ["argmax", "argmin", "max", "min", "sum", "count_nonzero"];
const INTEGERS = /^(-?\d+,)+$/;
const CONTIGUOUS_SLICE = /^(-?\d+,)*(-?\d*:-?\d*(:1?)?,)?((::?|\.\.\.),)*$/;

const SCALAR =
  "NumPy treats a single element as a copy and PyTorch as shared, which matters to one that is " +
  "used after a write. Await its item() before the write, or slice it again afterwards";
const PERHAPS_SHARED =
  "flatten(), and reshape() of what may not be contiguous, give a view or a copy, as the library " +
  "and the layout have it. Write to the tensor itself and reshape it afterwards, or use add() " +
  "for add_()";

/** @type {(variable: Variable, op: string, params: Params) => Variable} The result of an op. */
export function derive(variable, op, params) {
  if (VIEW_OPS.includes(op) || (op === "reshape" && variable.isContiguous))
    return new View(variable, op, params);
  if (op === "index" && params.indices?.items.every(isOneIndex))
    return new Picked(apply(variable.read(), op, params));
  const origin = op === "reshape" || op === "flatten" ? variable : undefined;
  return new Computed(apply(variable.read(), op, params), origin);
}

/** Whether an index is sure to be a scalar, or stands for a whole dim. */
function isOneIndex(/** @type {any} */ index) {
  if (index instanceof Json) return /^(-?\d+|null)$/.test(index.text);
  return REDUCTIONS.includes(index.source.op) && !("dim" in index.source.params);
}

/** An op's result, which exists only as a formula. */
export class Computed {
  /** @type {Variable} */
  root = this;
  isStored = false;
  isContiguous = false;
  #value;
  #origin;
  #changed = tick();
  /** @type {string | undefined} */
  #refusal;

  /**
   * @param {Value} value
   * @param {Variable} [origin] The variable that this one may alias.
   */
  constructor(value, origin) {
    this.#value = value;
    this.#origin = origin;
  }

  read() {
    if (this.#refusal) throw new StaleExpressionError(this.#refusal);
    if (this.#origin?.changedSince(this.#changed))
      throw new StaleExpressionError(`its tensor has been written since. ${PERHAPS_SHARED}`);
    return this.#value;
  }

  /** @param {number} time */
  changedSince(time) {
    this.read();
    return this.#changed > time;
  }

  /** @type {(op: string, params: Params) => void} */
  change(op, params) {
    const old = this.read();
    const values = apply(old, op.slice(0, -1), params);
    this.#origin?.abandon(PERHAPS_SHARED);
    // `slice_put` gives the result the old dtype and shape, as an in-place op must.
    this.#value = op.endsWith("put_") ? values : apply(old, "slice_put", { slice: "...", values });
    this.#origin = undefined;
    this.#changed = tick();
  }

  /** @param {string} reason */
  abandon(reason) {
    this.#origin?.abandon(reason);
    this.#refusal = reason;
  }
}

/** The result of `index` with scalar indices. It is a copy, whereas NumPy's `x[i]` is a view. */
class Picked extends Computed {
  change() {
    throw new TypeError("index() gives a copy; write with index_put_(), or through slice()");
  }
}

/** A view, which sees its parent's writes and forwards its own to the parent. */
class View {
  #parent;
  #op;
  #params;
  #value;
  #time = 0;
  /** Whether this may be a single element, which NumPy copies instead of viewing. */
  #mayBeScalar;

  /**
   * @param {Variable} parent
   * @param {string} op
   * @param {Params} params
   */
  constructor(parent, op, params) {
    this.#parent = parent;
    this.#op = op;
    this.#params = params;
    this.#value = this.#deriveAgain();
    this.root = parent.root;
    this.isStored = parent.isStored;

    const items = `${params.slice},`.replaceAll(" ", "");
    const keepsOrder = ["reshape", "squeeze", "unsqueeze"].includes(op);
    this.#mayBeScalar = INTEGERS.test(items);
    this.isContiguous = parent.isContiguous && (keepsOrder || CONTIGUOUS_SLICE.test(items));
  }

  read() {
    if (this.changedSince(this.#time)) {
      const value = this.#deriveAgain();
      this.#value = this.#mayBeScalar ? this.#asInNumpy(this.#value, value) : value;
    }
    return this.#value;
  }

  /** @param {number} time */
  changedSince(time) {
    return this.root.changedSince(time);
  }

  /** @type {Variable["change"]} */
  change(op, params) {
    const values = this.#asParent(apply(this.read(), op.slice(0, -1), params));
    const done = this.#parent.change("slice_put_", { slice: this.#params.slice ?? "...", values });
    this.#value = this.#deriveAgain();
    return done;
  }

  /** @param {string} reason */
  abandon(reason) {
    this.root.abandon(reason);
  }

  #deriveAgain() {
    const value = apply(this.#parent.read(), this.#op, this.#params);
    this.#time = tick();
    return value;
  }

  /** @type {(old: Value, now: Value) => Value} After a write, only an element keeps `old`. */
  #asInNumpy(old, now) {
    if (this.isStored && old.scope._writesAtOnce) {
      const unlessScalar = apply(now, "slice", { slice: ":" });
      /** @type {Step} */ (unlessScalar.source).refusal = SCALAR;
      return unlessScalar;
    }
    const isScalar = apply(apply(now, "zeros_like", { dtype: "bool" }), "equal", { other: false });
    return apply(old, "where", { condition: isScalar, other: now });
  }

  /** @type {(value: Value) => Value} Applies the inverse of the view's op. */
  #asParent(value) {
    const op = this.#op;
    if (op === "slice") return value;
    if (REPEATING_OPS.includes(op))
      throw new TypeError(`${op}() repeats elements, so cannot be written; write to its input`);
    if (op === "t" || op === "transpose") return apply(value, op, this.#params);
    if (op === "permute") {
      /** @type {number[]} */
      const given = [JSON.parse(this.#params.dims.text)].flat();
      const order = given.map((dim) => (dim < 0 ? dim + given.length : dim));
      return apply(value, op, { dims: order.map((_, dim) => order.indexOf(dim)) });
    }
    // Only the server knows the parent's shape, so the flat indices are computed there.
    const parent = this.#parent.read();
    const ones = apply(parent, "ones_like", { dtype: "int64" });
    let index = apply(apply(apply(ones, "flatten"), "cumsum", { dim: 0 }), "sub", { other: 1 });
    if (PART_OPS.includes(op)) {
      const numbered = apply(ones, "put", { index, source: index });
      index = apply(apply(numbered, op, this.#params), "flatten");
    }
    return apply(parent, "put", { index, source: apply(value, "flatten") });
  }
}
