/** Lazy tensor expressions. Building one sends no request. */

import { chain } from "./chain.js";
import { apply, jointScope, Operands, Parameter, seedFrom, Step, Value } from "./graph.js";
import { isPlainObject, Json } from "./json.js";
import { InPlaceMethods, Makers, Methods } from "./ops.js";
import { checkOptions, CONVERSION_OPTIONS } from "./options.js";
import { awaitType, refuseConversion, refuseMissing, toAwait, TYPE_PROPERTIES } from "./strict.js";
import { DTYPES, isTypedArray, Tensor } from "./tensor.js";
import { newKey } from "./ticket.js";
import { Computed, derive } from "./variables.js";

/** @typedef {import("./graph.js").Params} Params */
/** @typedef {import("./variables.js").Variable} Variable */
/** @typedef {Expression | Tensor | import("./tensor.js").Elements} Operand */
/** @typedef {import("./execute.js").RunOptions} RunOptions */
/** @typedef {{ dtype?: import("./tensor.js").Dtype, shape?: readonly number[] }} Conversion */
/** @typedef {{ dtype: import("./tensor.js").Dtype, shape: number[] }} Description */
/** @typedef {import("./describe.js").Question} Question */

/**
 * What a stored program's parameter takes. A dim may be a name, or null for any size.
 * @typedef {object} Declaration
 * @property {import("./tensor.js").Dtype | null} [dtype]
 * @property {readonly (number | string | null)[] | null} [shape]
 */

/**
 * An op's signature, which the generated methods pass in.
 * @typedef {object} Signature
 * @property {string} op
 * @property {Record<string, string>} params Each parameter's type, in order.
 * @property {string[]} [results] The results' labels, if there are several.
 * @property {boolean} [resultsNeedDim]
 * @property {number} [leading] The number of leading parameters, of which the first is optional.
 * @property {boolean} [variadic] The first parameter is a list of integers, which may be spread.
 * @property {boolean} [endsInTensors] The last parameter is a list of tensors, which may be spread.
 * @property {number} [byName] The number of trailing parameters that must be given by name.
 */

/**
 * What `run` gives for an expression, or for arrays and objects of them.
 * @template T
 * @typedef {T extends Expression ? Tensor
 *   : T extends readonly unknown[] ? { [K in keyof T]: Values<T[K]> }
 *   : { [K in keyof T as T[K] extends Function ? never : K]: Values<T[K]> }} Values
 */

export const SEVERAL = "these are several results; choose one, such as .values";
const IN_PROGRAM = "this expression belongs to a program; pass it to the program's run()";

/** @type {(value: unknown) => value is Expression} */
export const isExpression = (value) => value instanceof Expression;

/**
 * Other libraries read such properties and never await them, which must not end the process.
 * @type {<T>(promise: Promise<T>) => Promise<T>}
 */
function asProperty(promise) {
  promise.catch(() => {});
  return awaitType(promise);
}

/**
 * A lazy tensor, computed from the values that its operands had when it was made.
 * Slices and transposes are views, as in NumPy.
 * @template [Changed=unknown] A promise, if the change reaches a session's tensor.
 * @extends {InPlaceMethods<Changed>}
 */
export class Expression extends InPlaceMethods {
  #variable;
  #home;

  /**
   * @param {Variable} variable
   * @param {Scope} scope
   */
  constructor(variable, scope) {
    super();
    this.#variable = variable;
    this.#home = scope;
  }

  /**
   * Computes the expression in one request.
   * @param {RunOptions} [options]
   * @returns {Promise<Tensor>}
   */
  get(options) {
    // An in-place op's operand may have changed the value's scope from #home.
    const compute = async () => this._read().scope._evaluate(this, options);
    return toAwait(compute());
  }

  /** Computes the expression and returns its only element. */
  item() {
    return toAwait(this.get().then((tensor) => tensor.item()));
  }

  /** Computes the expression and returns its only element as a number, whatever the dtype. */
  toNumber() {
    return toAwait(this.get().then((tensor) => tensor.toNumber()));
  }

  /**
   * Asks the server for the dtype and the shape. It computes only what a shape depends on.
   * @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<Description>}
   */
  describe(options) {
    return awaitType(this.#describe(true, options));
  }

  /** @returns {Promise<import("./tensor.js").Dtype>} */
  get dtype() {
    return asProperty(this.#describe(false).then(({ dtype }) => dtype));
  }

  /** @returns {Promise<number[]>} */
  get shape() {
    return asProperty(this.#describe(true).then(({ shape }) => shape));
  }

  /** @returns {Promise<number>} */
  get ndim() {
    return asProperty(this.#describe(true).then(({ shape }) => shape.length));
  }

  /**
   * @param {boolean} needsShape
   * @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<Description>}
   */
  async #describe(needsShape, options) {
    checkOptions(options, ["signal"]);
    const value = this._read();
    return value.scope._describe(value, { ...options, needsShape });
  }

  /**
   * A matrix's transpose.
   * @returns {Expression}
   */
  get T() {
    return this.t();
  }

  /** @returns {Variable} */
  _use() {
    return this.#variable;
  }

  /** The expression's current value. */
  _read() {
    return this._use().read();
  }

  /** @type {(signature: Signature, args: unknown[]) => unknown} */
  _call(signature, args) {
    const variable = this._use();
    if (signature.op === "fill" && !isPlainObject(args[0]))
      throw new TypeError("an array's fill() writes: use fill_(), or for a new one, full_like()");
    if (signature.results) return this.#home._call(signature, args, { input: variable.read() });
    if (signature.op === "clone" && variable.isStored && this.#home._writesAtOnce) {
      const remedy = "download it with get(), or copy it with put()";
      throw new TypeError(`outside a program, clone() would not keep the present value; ${remedy}`);
    }
    const result = derive(variable, signature.op, this.#home._bind(signature, args));
    return new Expression(result, result.read().scope);
  }

  /** @type {(signature: Signature, args: unknown[]) => unknown} */
  _change(signature, args) {
    const write = this._use().change(signature.op, this.#home._bind(signature, args));
    return write ? chain(write, () => this) : this;
  }

  [Symbol.toPrimitive]() {
    throw new TypeError("an expression has no value yet; use its methods, and await its get()");
  }

  toJSON() {
    this[Symbol.toPrimitive]();
  }
}

refuseMissing(
  Methods,
  ["data", "length", "mT", "size"],
  'is not part of an expression. Use slice("0"), index([ids]) or slice_put_(), or await its get()',
);

/** @type {(value: Value, conversion?: Conversion) => Value} */
export function converted(value, { dtype, shape } = {}) {
  const shaped = shape ? apply(value, "reshape", { shape: new Json(shape) }) : value;
  return dtype ? apply(shaped, "cast", { dtype, exact: true }) : shaped;
}

/** @type {(elements: any, conversion?: Conversion) => Tensor} */
export function tensorToConvert(elements, conversion) {
  if (elements?.constructor.name === "Buffer" && (conversion?.dtype ?? "uint8") !== "uint8")
    throw new TypeError("each byte of a Buffer would become an element; view it as a typed array");
  return Tensor.from(elements);
}

/** Makes an op's results available by position too, as in PyTorch's tuples. */
function withPositions(/** @type {object} */ results) {
  for (const [i, value] of Object.values(results).entries())
    Object.defineProperty(results, i, { value });
  return results;
}

function refuseSeveral() {
  throw new TypeError(SEVERAL);
}

/** Pairs parameter names with arguments, which are positional and then named in an object. */
function nameArguments(/** @type {Signature} */ signature, /** @type {unknown[]} */ args) {
  const names = Object.keys(signature.params);
  const last = args[args.length - 1];
  const options = isPlainObject(last) ? last : {};
  let values = args.slice(0, options === last ? -1 : args.length);
  if (signature.variadic && values.length > 1 && values.every(Number.isInteger)) values = [values];
  const tensors = signature.endsInTensors ? values.slice(names.length - 1) : [];
  if (tensors.length > 1 || !tensors.every(Array.isArray))
    values = [...values.slice(0, names.length - 1), tensors];

  const usage = `${signature.op}(${names.join(", ")})`;
  const most = names.length - (signature.byName ?? 0);
  if (values.length > most)
    throw new TypeError(`${usage} takes ${most} in order, but got ${values.length} arguments`);

  // As in Python's range, the first parameter is the one left out.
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

/** Where expressions are made and run: a client, one or more of its sessions, or a program. */
export class Scope extends Makers {
  _writesAtOnce = false;
  _isProgram = false;
  /** @type {Map<string, import("./client.js").Session>} By name. A program's is empty. */
  _sessions = new Map();

  /** @param {object} client The same object for all of a client's scopes. */
  constructor(client) {
    super();
    this._client = client;
  }

  /**
   * Copies local data into an expression.
   * @param {Tensor | import("./tensor.js").Elements} elements
   * @param {Conversion} [options]
   * @returns {Expression}
   */
  literal(elements, options) {
    checkOptions(options, CONVERSION_OPTIONS);
    const { data, shape, dtype } = tensorToConvert(elements, options);
    const isShared = elements instanceof Tensor || isTypedArray(elements);
    // A Node Buffer's own slice() copies nothing.
    const copy = isShared ? new DTYPES[dtype].array(/** @type {any} */ (data)) : data;
    const value = converted(new Value(new Tensor(copy, shape, dtype), this), options);
    return new Expression(new Computed(value), this);
  }

  /**
   * Stands for an argument in a formula that is to be stored.
   * @param {string} name
   * @param {Declaration} [declaration]
   * @returns {Expression}
   */
  parameter(name, declaration) {
    checkOptions(declaration, CONVERSION_OPTIONS);
    const { dtype, shape } = declaration ?? {};
    const given = new Json({ ...(dtype ? { dtype } : {}), ...(shape ? { shape } : {}) });
    return new Expression(new Computed(new Value(new Parameter(name, given), this)), this);
  }

  /** @type {(wanted: any, options?: RunOptions) => Promise<any>} */
  async _evaluate(_wanted, _options) {
    throw new TypeError(IN_PROGRAM);
  }

  /** @type {(value: Value, question: Question) => Promise<Description>} */
  async _describe(_value, _question) {
    throw new TypeError("only a client, a session or a program can describe");
  }

  /**
   * The scope that sends the request when this one is asked for `values`.
   * @type {(values: Value[], signal?: AbortSignal) => Scope | Promise<Scope>}
   */
  _runnerOf(_values, _signal) {
    return this;
  }

  /** @type {(other: Scope) => Scope} Returns a scope with the sessions of both. */
  _mix(_other) {
    throw new TypeError("only sessions can be mixed");
  }

  /** @type {(other: Scope) => Scope} The scope of an expression that has operands from both. */
  _join(other) {
    if (other === this) return this;
    this.#checkClient(other);
    if (this._isProgram && other._isProgram)
      throw new TypeError("these expressions belong to different programs");
    if (this._isProgram || other._isProgram) return this._isProgram ? this : other;
    if (this.#hasSessionsOf(other)) return this;
    return other.#hasSessionsOf(this) ? other : this._mix(other);
  }

  /** Throws unless `value` can be computed here. */
  _check(/** @type {Value} */ value) {
    this.#checkClient(value.scope);
    if (value.scope._isProgram && value.scope !== this) throw new TypeError(IN_PROGRAM);
  }

  #checkClient(/** @type {Scope} */ other) {
    if (other._client !== this._client)
      throw new TypeError("these expressions belong to different clients");
  }

  #hasSessionsOf(/** @type {Scope} */ other) {
    for (const name of other._sessions.keys()) if (!this._sessions.has(name)) return false;
    return true;
  }

  /** Converts an operand. Numbers and arrays stay JSON, to adapt to the other operand's dtype. */
  _operand(/** @type {unknown} */ value) {
    if (typeof value === "string")
      throw new TypeError(`"${value}" is no tensor; a stored one is session.tensor("${value}")`);
    const isBinary = value instanceof Tensor || isTypedArray(value);
    const hasTypedRows = Array.isArray(value) && isTypedArray(value[0]);
    if (isBinary || hasTypedRows) return this.literal(value)._read();
    return isExpression(value) ? value._read() : new Json(value);
  }

  /** @type {(signature: Signature, args: unknown[]) => Params} */
  _bind(signature, args) {
    const given = nameArguments(signature, args).filter(([, value]) => value != null);
    const bound = given.map(([name, value]) => {
      const type = signature.params[name];
      if (type === "tensor") return [name, this._operand(value)];
      if (type === "text") return [name, value];
      if (type !== "tensors" && type !== "indices") return [name, new Json(value)];
      if (!Array.isArray(value)) throw new TypeError(`${signature.op} takes an array as ${name}`);
      return [name, new Operands(value.map((item) => this._operand(item)))];
    });
    return Object.fromEntries(bound);
  }

  /** @type {(signature: Signature, args: unknown[], subject?: { input: Value }) => unknown} */
  _call(signature, args, subject) {
    const params = { ...subject, ...this._bind(signature, args) };
    const labels = signature.resultsNeedDim && !("dim" in params) ? undefined : signature.results;
    const step = new Step(signature.op, params, labels?.length ?? 1);
    // With a seed, a random tensor is the same in every request that uses it.
    step.mayReseed = step.isUnseeded = "seed" in signature.params && !("seed" in params);
    if (step.mayReseed) step.params.seed = seedFrom(newKey());

    const scope = jointScope(this, step);
    const result = (i = 0) => new Expression(new Computed(new Value(step, scope, i)), scope);
    if (!labels) return result();
    const results = Object.fromEntries(labels.map((label, i) => [label, result(i)]));
    const get = (/** @type {RunOptions} */ options) =>
      toAwait(scope._evaluate(results, options).then(withPositions));
    Object.defineProperty(results, "get", { value: get });
    for (const name of [...TYPE_PROPERTIES, "describe"])
      Object.defineProperty(results, name, { get: refuseSeveral });
    return refuseConversion(withPositions(results), SEVERAL);
  }
}
