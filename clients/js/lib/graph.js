/** The nodes of the expression graph. */

/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./tensor.js").Tensor} Tensor */
/** @typedef {Record<string, any>} Params */

let time = 0;

/** A logical clock, which orders steps, reads and writes. */
export const tick = () => ++time;

/** Stands for all of a session's tensors and programs, any of which a stored program may read. */
export const EVERYTHING = "";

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

/** Stands for an argument of a stored program. */
export class Parameter {
  time = tick();

  /**
   * @param {string} name
   * @param {import("./json.js").Json} declaration
   */
  constructor(name, declaration) {
    this.name = name;
    this.declaration = declaration;
  }
}

/** An immutable node of the graph: a stored tensor, data, a parameter or a step's result. */
export class Value {
  /**
   * @param {Read | Tensor | Parameter | Step} source
   * @param {Scope} scope
   * @param {number | string} [result] Its position among an op's results, or name among a call's.
   */
  constructor(source, scope, result = 0) {
    this.source = source;
    this.scope = scope;
    this.result = result;
  }
}

/** A list of tensor operands, as opposed to one literal that is a list of numbers. */
export class Operands {
  /**
   * @param {unknown[]} items
   * @param {string[]} [names] Of a call's arguments.
   */
  constructor(items, names) {
    this.items = items;
    this.names = names;
  }
}

/** One call of an op. Steps run in the order in which they were made. */
export class Step {
  time = tick();
  /** Set when the step is first sent; see loops.js. */
  generation = 0;
  /** Whether the client chose the step's seed. */
  isUnseeded = false;
  /** Whether it did, and has not sent that yet. */
  mayReseed = false;
  /** @type {string | undefined} The error message if this step is a check and fails. */
  refusal;
  /** @type {Value | undefined} An extra dependency, there only to see if it is stale. */
  check;

  /**
   * @param {string} op
   * @param {Params} params
   * @param {number} resultCount 0 for a write or a call
   */
  constructor(op, params, resultCount) {
    this.op = op;
    this.params = params;
    this.resultCount = resultCount;
  }

  /** @returns {Value[]} */
  operands() {
    const all = [...Object.values(this.params), this.check].flatMap((arg) => {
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
