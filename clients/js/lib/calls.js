/** Turns expressions into a stored program, and a call of one into expressions. */

import { planIn } from "./execute.js";
import { Expression, isExpression } from "./expression.js";
import { apply, jointScope, Operands, Read, Step, Value } from "./graph.js";
import { isPlainObject } from "./json.js";
import { Computed } from "./variables.js";

/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./plan.js").Plan} Plan */
/** @typedef {Expression | Record<string, object>} Formulas One, or several by name. */

/** String.fromCharCode takes only so many arguments. */
const BYTES_AT_ONCE = 1 << 13;

const BY_NAME =
  "only the server knows the names of these results; pick one, as in .logits. " +
  "A session's call() computes them all";

/**
 * With a `session`, the server refuses a program that writes.
 * @param {Scope} scope
 * @param {string} program
 * @param {unknown} [inputs]
 * @param {string} [session]
 */
export function callStep(scope, program, inputs = {}, session = undefined) {
  if (!isPlainObject(inputs)) throw new TypeError("a call takes an object of arguments, by name");
  const operands = Object.values(inputs).map((each) => scope._operand(each));
  const params = { program, ...(session ? { session } : {}) };
  return new Step("call", { ...params, inputs: new Operands(operands, Object.keys(inputs)) }, 0);
}

/**
 * The results of a call that has not run yet, as an object in which every name is an expression.
 * @type {(step: Step, home: Scope) => Record<string, Expression>}
 */
export function resultsOf(step, home) {
  const scope = jointScope(home, step);
  const made = new Map();
  /** @type {ProxyHandler<Record<string, Expression>>} */
  const handler = {
    get(_, name) {
      // `await` probes for `then`.
      if (typeof name !== "string" || name === "then") return undefined;
      if (!made.has(name))
        made.set(name, new Expression(new Computed(new Value(step, scope, name)), scope));
      return made.get(name);
    },
    ownKeys() {
      throw new TypeError(BY_NAME);
    },
  };
  return new Proxy({}, handler);
}

/** @type {(plan: Plan, session: string) => Map<string, import("./json.js").Json>} */
function declarations(plan, session) {
  const stored = Array.from(plan.values, ({ source }) => {
    return source instanceof Read && source.session === session && source.name;
  });
  const declared = new Map();
  for (const { name, declaration } of plan.parameters().sort((a, b) => a.time - b.time)) {
    if (stored.includes(name))
      throw new TypeError(`the parameter "${name}" would hide the tensor of that name`);
    if ((declared.get(name) ?? declaration).text !== declaration.text)
      throw new TypeError(`two different parameters are named "${name}"`);
    declared.set(name, declaration);
  }
  return declared;
}

/** @param {import("./tensor.js").Tensor} tensor */
function inline({ dtype, shape, data }) {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  let text = "";
  for (let at = 0; at < bytes.length; at += BYTES_AT_ONCE)
    text += String.fromCharCode(...bytes.subarray(at, at + BYTES_AT_ONCE));
  return { dtype, shape, base64: btoa(text) };
}

/**
 * Returns the JSON of a stored program, and the plan of its steps.
 * @param {Scope & { _sessionName: string }} scope
 * @param {unknown} results
 * @param {Step[]} [writes]
 * @param {import("./execute.js").Conditions} [conditions]
 */
export function define(scope, results, writes = [], conditions = new Map()) {
  const named = isExpression(results) ? { result: results } : results;
  if (!isPlainObject(named) || !Object.values(named).every(isExpression))
    throw new TypeError("a program's results are an expression, or an object of those");
  const [session, names] = [scope._sessionName, Object.keys(named)];
  // A result may take the name of a parameter or a tensor, so all are temporaries by then.
  const wanted = Object.values(named)
    .map((each) => /** @type {Expression} */ (each)._read())
    .map((value) => (value.source instanceof Step ? value : apply(value, "clone")));
  const plan = planIn(scope, wanted, writes);
  const parameters = declarations(plan, session);
  const { request, tensors } = plan.spell(session, conditions, [...parameters.keys(), ...names]);

  for (const [i, step] of plan.steps.entries()) {
    const spelled = request.steps[i];
    if (step.isUnseeded) delete spelled.seed; // Each call makes its own draw.
    // A copy of the session then calls its own program.
    if (step.op === "call" && spelled.session === session) delete spelled.session;
  }
  for (const [i, name] of names.entries())
    request.steps.push({ op: "clone", input: request.return[i], as: name });
  const inputs = Object.fromEntries(Array.from(tensors, ([name, each]) => [name, inline(each)]));
  const source = { parameters: Object.fromEntries(parameters), inputs, ...request, return: names };
  return { plan, source };
}
