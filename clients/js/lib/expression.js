/** Formulas over tensors. Building one sends nothing. */

import { isPlainObject, Json } from "./json.js";
import { Makers, Methods } from "./ops.js";
import { checkOptions, CONVERSION_OPTIONS } from "./options.js";
import { DTYPES, isTypedArray, Tensor } from "./tensor.js";

/** @typedef {Expression | Tensor | import("./tensor.js").Elements} Operand */
/** @typedef {import("./transport.js").CallOptions} CallOptions */
/** @typedef {{ dtype?: import("./tensor.js").Dtype, shape?: readonly number[] }} Conversion */

/**
 * An op's row, as the generated methods give it.
 * @typedef {object} Signature
 * @property {string} op
 * @property {Record<string, string>} params The type of each, in order.
 * @property {string[]} [results] Their labels, if there are several.
 * @property {boolean} [resultsNeedDim]
 * @property {number} [leading] So many parameters come first, of which only the first is optional.
 * @property {boolean} [variadic] The first is a list of integers, which may be spread out.
 * @property {number} [byName] So many come last, and cannot be given by position.
 */

/**
 * What `run` gives for an expression, or for arrays and objects of them.
 * @template T
 * @typedef {T extends Expression ? Tensor
 *   : T extends readonly unknown[] ? { [K in keyof T]: Values<T[K]> }
 *   : { [K in keyof T as T[K] extends Function ? never : K]: Values<T[K]> }} Values
 */

let stepsMade = 0;

/** One call of an op. Steps run in the order in which they were made. */
export class Step {
  /**
   * @param {string} op
   * @param {Record<string, unknown>} params
   * @param {number} resultCount 0 for a write
   */
  constructor(op, params, resultCount) {
    this.op = op;
    this.params = params;
    this.resultCount = resultCount;
    this.serial = stepsMade++;
  }

  /** @returns {Expression[]} */
  operands() {
    return Object.values(this.params).flatMap((value) => {
      return (value instanceof Operands ? value.items : [value]).filter(isExpression);
    });
  }
}

/** A list of tensors, as against a literal that is a list of numbers. */
export class Operands {
  /** @param {unknown[]} items */
  constructor(items) {
    this.items = items;
  }
}

/** @type {(value: unknown) => value is Expression} */
export const isExpression = (value) => value instanceof Expression;

/** A tensor that is yet to be computed. Each run reads its stored tensors afresh. */
export class Expression extends Methods {
  /**
   * @param {Scope} scope
   * @param {string | Tensor | Step} source A stored tensor's name, a literal, or what computes it.
   * @param {number} [resultNumber]
   */
  constructor(scope, source, resultNumber = 0) {
    super();
    this._scope = scope;
    this._source = source;
    this._resultNumber = resultNumber;
  }

  /**
   * Computes it, in one request.
   * @param {CallOptions} [options]
   * @returns {Promise<Tensor>}
   */
  get(options) {
    return this._scope._evaluate(/** @type {Expression} */ (this), options);
  }

  /** Computes it, and gives its only element. */
  async item() {
    return (await this.get()).item();
  }

  /** Computes it, and gives its only element as a number, whatever the dtype. */
  async toNumber() {
    return (await this.get()).toNumber();
  }

  /**
   * @param {Conversion} [conversion]
   * @returns {Expression}
   */
  _converted(conversion) {
    const { dtype, shape } = conversion ?? {};
    const shaped = shape ? this.reshape(shape) : this;
    return dtype ? shaped.cast(dtype, true) : shaped;
  }

  /** @type {(signature: Signature, args: unknown[]) => unknown} */
  _call(signature, args) {
    return this._scope._call(signature, args, { input: this });
  }

  [Symbol.toPrimitive]() {
    throw new TypeError("an expression has no value yet; use its methods, and await its get()");
  }

  toJSON() {
    this[Symbol.toPrimitive]();
  }
}

/** @type {(elements: any, conversion?: Conversion) => Tensor} */
export function tensorToConvert(elements, conversion) {
  if (elements?.constructor.name === "Buffer" && (conversion?.dtype ?? "uint8") !== "uint8")
    throw new TypeError("each byte of a Buffer would become an element; view it as a typed array");
  return Tensor.from(elements);
}

/** Arguments are given in order, and then by name in an object. */
function nameArguments(/** @type {Signature} */ signature, /** @type {unknown[]} */ args) {
  const names = Object.keys(signature.params);
  const last = args[args.length - 1];
  const options = isPlainObject(last) ? last : {};
  let values = args.slice(0, options === last ? -1 : args.length);
  if (signature.variadic && values.length > 1 && values.every(Number.isInteger)) values = [values];

  const usage = `${signature.op}(${names.join(", ")})`;
  const most = names.length - (signature.byName ?? 0);
  if (values.length > most)
    throw new TypeError(`${usage} takes ${most} in order, but got ${values.length} arguments`);

  // As with Python's range, too few arguments leave out the first.
  const unnamed = names.slice(0, signature.leading ?? 0).filter((name) => !(name in options));
  if (unnamed[0] === names[0] && values.length > 0 && values.length < unnamed.length)
    values.unshift(undefined);

  for (const [name, value] of Object.entries(options)) {
    const position = names.indexOf(name);
    if (position < 0) throw new TypeError(`${usage} has no parameter "${name}"`);
    if (values[position] !== undefined) throw new TypeError(`${usage} got "${name}" twice`);
    values[position] = value;
  }
  return names.map((name, i) => /** @type {const} */ ([name, values[i]]));
}

/** Where expressions are made and run: a client, one of its sessions, or a program in that. */
export class Scope extends Makers {
  /** @param {unknown[]} place Its parent's, and one thing more. */
  constructor(place) {
    super();
    this._place = place;
  }

  /**
   * A copy of data in this process, to call ops on.
   * @param {Tensor | import("./tensor.js").Elements} elements
   * @param {Conversion} [options]
   */
  literal(elements, options) {
    checkOptions(options, CONVERSION_OPTIONS);
    const { data, shape, dtype } = tensorToConvert(elements, options);
    const isShared = elements instanceof Tensor || isTypedArray(elements);
    // A Node Buffer's own slice() copies nothing.
    const copy = isShared ? new DTYPES[dtype].array(/** @type {any} */ (data)) : data;
    return new Expression(this, new Tensor(copy, shape, dtype))._converted(options);
  }

  /** @type {(wanted: any, options?: CallOptions) => Promise<any>} */
  async _evaluate(_wanted, _options) {
    throw new TypeError("this expression belongs to a program; pass it to the program's run()");
  }

  /** The narrower of two scopes, which may use the other's expressions. */
  _join(/** @type {Scope} */ other) {
    const [wide, narrow] = this._place.length < other._place.length ? [this, other] : [other, this];
    if (wide._place.every((part, i) => part === narrow._place[i])) return narrow;
    throw new TypeError("these expressions belong to different clients, sessions or programs");
  }

  /** Throws unless `expression` can be computed here. */
  _check(/** @type {unknown} */ expression) {
    if (!isExpression(expression))
      throw new TypeError(`run() takes expressions, but got ${expression}`);
    if (this._join(expression._scope) !== this)
      throw new TypeError("this expression belongs to a session or a program; run it there");
  }

  /** Plain numbers and arrays stay JSON, so that they adapt to the dtype beside them. */
  #operand(/** @type {unknown} */ value) {
    if (typeof value === "string")
      throw new TypeError(`"${value}" is no tensor; a stored one is session.tensor("${value}")`);
    const isBinary = value instanceof Tensor || isTypedArray(value);
    const hasTypedRows = Array.isArray(value) && isTypedArray(value[0]);
    if (isBinary || hasTypedRows) return this.literal(value);
    return isExpression(value) ? value : new Json(value);
  }

  /** @type {(signature: Signature, args: unknown[]) => Record<string, unknown>} */
  _bind(signature, args) {
    const given = nameArguments(signature, args).filter(([, value]) => value != null);
    const bound = given.map(([name, value]) => {
      const type = signature.params[name];
      if (type === "tensor") return [name, this.#operand(value)];
      if (type === "text") return [name, value];
      if (type !== "tensors" && type !== "indices") return [name, new Json(value)];
      if (!Array.isArray(value)) throw new TypeError(`${signature.op} takes an array as ${name}`);
      return [name, new Operands(value.map((item) => this.#operand(item)))];
    });
    return Object.fromEntries(bound);
  }

  /** @type {(signature: Signature, args: unknown[], subject?: { input: Expression }) => unknown} */
  _call(signature, args, subject) {
    const params = { ...subject, ...this._bind(signature, args) };
    const labels = signature.resultsNeedDim && !("dim" in params) ? undefined : signature.results;
    const step = new Step(signature.op, params, labels?.length ?? 1);
    /** @type {Scope} */
    let scope = this;
    for (const operand of step.operands()) scope = scope._join(operand._scope);
    if (!labels) return new Expression(scope, step);

    const results = Object.fromEntries(labels.map((l, i) => [l, new Expression(scope, step, i)]));
    const get = (/** @type {CallOptions} */ options) => scope._evaluate(results, options);
    return Object.defineProperty(results, "get", { value: get });
  }
}
