/** Asks the server for a value's dtype and shape, which it mostly knows without computing. */

import { InvalidRequestError } from "./errors.js";
import { checkFresh, explained, planIn } from "./execute.js";
import { Read, Step } from "./graph.js";
import { Json } from "./json.js";
import { MEDIA_TYPE } from "./safetensors.js";
import { Tensor } from "./tensor.js";
import { parseJson, segment } from "./transport.js";

/** @typedef {import("./execute.js").Remote} Remote */
/** @typedef {import("./expression.js").Description} Description */
/** @typedef {import("./graph.js").Parameter} Parameter */
/** @typedef {import("./graph.js").Value} Value */
/** @typedef {import("./plan.js").Plan} Plan */
/** @typedef {import("./plan.js").Types} Types */
/** @typedef {{ signal?: AbortSignal, needsShape: boolean }} Question */

const MOST_PARAMETERS = 1024;

const BY_ELEMENTS = "a shape in this expression depends on elements";
const OF_PARAMETERS = `${BY_ELEMENTS}, so it is unknown until the parameters have values`;
const OF_WRITES = `${BY_ELEMENTS}, so it is unknown until the program's writes have run`;

/** @param {Parameter} parameter */
const hasFreeSize = ({ declaration }) =>
  JSON.parse(declaration.text).shape?.some((/** @type {unknown} */ n) => typeof n !== "number");

/** @type {(parameter: Parameter, needsShape: boolean) => Json} A free size becomes 1. */
function typeOf(parameter, needsShape) {
  const { dtype, shape } = JSON.parse(parameter.declaration.text);
  const subject = `the parameter "${parameter.name}"`;
  if (!dtype || !shape)
    throw new TypeError(`${subject} needs a dtype and a shape for its formulas to have theirs`);
  if (needsShape && hasFreeSize(parameter))
    throw new TypeError(`${subject} has a free size, so its formulas have a dtype but no shape`);
  const sizes = shape.map((/** @type {unknown} */ n) => (typeof n === "number" ? n : 1));
  return new Json({ dtype, shape: sizes });
}

/** @type {(plan: Plan, needsShape: boolean) => Types} What is sent as a type, with no elements. */
function typesIn(plan, needsShape) {
  /** @type {Types} */
  const types = new Map(plan.parameters().map((each) => [each, typeOf(each, needsShape)]));
  const distinct = new Set(Array.from(types.values(), ({ text }) => text));
  for (const { source } of plan.values) {
    if (!(source instanceof Tensor)) continue;
    const type = new Json({ dtype: source.dtype, shape: source.shape });
    // Arrays of any further types are sent whole.
    if (distinct.size < MOST_PARAMETERS) distinct.add(type.text);
    if (distinct.has(type.text)) types.set(source, type);
  }
  return types;
}

/**
 * Gives null if the answer depends on elements that the server was not sent, or may not compute.
 * @type {(to: Remote, plan: Plan, types?: Types, signal?: AbortSignal) => Promise<Description?>}
 */
async function ask(scope, plan, types, signal) {
  const session = scope._sessionName;
  checkFresh(plan, session);
  const { body, returned } = plan.compile(session, new Map(), types);
  const path = session ? `/v1/sessions/${segment(session)}/describe` : "/v1/describe";
  const contents = { body, headers: { "Content-Type": MEDIA_TYPE }, writes: false, signal };
  const reply = await scope._transport.request("POST", path, contents).catch((error) => {
    if (error instanceof InvalidRequestError && plan.parameters().some(hasFreeSize))
      error.message += " (with 1 for each free size of a parameter)";
    throw explained(error, plan);
  });
  const { dtype, shape } = parseJson(reply).results[returned[0]];
  return shape && { dtype, shape };
}

/** @type {(write: Step, value: Value) => boolean} A stored tensor is returned after all steps. */
const precedes = (write, { source }) =>
  source instanceof Step ? write.time <= source.time : source instanceof Read;

/**
 * Unlike a run, this is no round of a loop. It fixes seeds only if a shape may depend on them.
 * @param {import("./expression.js").Scope} asked
 * @param {Value} value
 * @param {Question} question
 * @param {Step[]} [writes] A program's.
 * @returns {Promise<Description>}
 */
export async function describe(asked, value, { signal, needsShape }, writes = []) {
  const runner = asked._runnerOf([value], signal);
  const scope = /** @type {Remote} */ (runner instanceof Promise ? await runner : runner);
  const earlier = writes.filter((write) => precedes(write, value));
  const plan = planIn(scope, [value], earlier);
  const types = typesIn(plan, needsShape);
  let found = await ask(scope, plan, types, signal);

  const hasParameters = plan.parameters().length > 0;
  // Only the server knows whether a call writes.
  const mayCompute = !hasParameters && earlier.every((write) => write.op === "call");
  if (!found && mayCompute) {
    if (needsShape) plan.fixSeeds(undefined);
    found = await ask(scope, plan, undefined, signal);
  }
  if (!found) throw new TypeError(hasParameters ? OF_PARAMETERS : OF_WRITES);
  return found;
}
