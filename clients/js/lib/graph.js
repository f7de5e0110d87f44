/** The nodes of the expression graph. */

/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./tensor.js").Tensor} Tensor */
/** @typedef {Record<string, any>} Params */

let time = 0;

/** A logical clock, which orders steps, reads and writes. */
export const tick = () => ++time;

/** A read of a stored tensor at a logical time. */
export class Read {
  /**
   * @param {string} session
   * @param {string} name
   */
  constructor(session, name) {
    this.session = session;
    this.name = name;
    this.time = tick();
  }

  /**
   * The tensor, as a request to `session` names it.
   * @param {string} [session]
   */
  operand(session) {
    return this.session === session ? this.name : { session: this.session, tensor: this.name };
  }
}

/** An immutable node of the graph: a stored tensor, data to send, or a step's result. */
export class Value {
  /**
   * @param {Read | Tensor | Step} source
   * @param {Scope} scope
   * @param {number} [resultNumber]
   */
  constructor(source, scope, resultNumber = 0) {
    this.source = source;
    this.scope = scope;
    this.resultNumber = resultNumber;
  }
}

/** A list of tensor operands, as opposed to one literal that is a list of numbers. */
export class Operands {
  /** @param {unknown[]} items */
  constructor(items) {
    this.items = items;
  }
}

/** One call of an op. Steps run in the order in which they were made. */
export class Step {
  time = tick();
  /** Set when the step is first sent; see loops.js. */
  generation = 0;
  /** Whether the client chose the step's seed and has not sent it yet. */
  mayReseed = false;
  /** @type {string | undefined} The error message if this step is a check and fails. */
  refusal;

  /**
   * @param {string} op
   * @param {Params} params
   * @param {number} resultCount 0 for a write
   */
  constructor(op, params, resultCount) {
    this.op = op;
    this.params = params;
    this.resultCount = resultCount;
  }

  /** @returns {Value[]} */
  operands() {
    const all = Object.values(this.params).flatMap((arg) => {
      return arg instanceof Operands ? arg.items : [arg];
    });
    return /** @type {Value[]} */ (all.filter((arg) => arg instanceof Value));
  }
}

/** @type {(scope: Scope, step: Step) => Scope} The scope of a step's results. */
export const jointScope = (scope, step) =>
  step.operands().reduce((found, operand) => found._join(operand.scope), scope);

/**
 * The result of an op whose first parameter is `input`.
 * @param {Value} input
 * @param {string} op
 * @param {Params} [params]
 */
export function apply(input, op, params) {
  const step = new Step(op, { input, ...params }, 1);
  return new Value(step, jointScope(input.scope, step));
}

/** A 63-bit FNV-1a hash. The server scrambles a seed, so it need only differ from others. */
export function seedFrom(/** @type {string} */ text) {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash >> 1n;
}
