/** Sends values to compute, and writes to apply, as one request. */

import { InvalidRequestError, TensordError } from "./errors.js";
import { isExpression, SEVERAL } from "./expression.js";
import { Read } from "./graph.js";
import { targets } from "./history.js";
import { isPlainObject } from "./json.js";
import { shorten } from "./loops.js";
import { CALL_OPTIONS, checkOptions } from "./options.js";
import { Plan } from "./plan.js";
import { MEDIA_TYPE, unpack } from "./safetensors.js";
import { refuseConversion } from "./strict.js";
import { Ticket } from "./ticket.js";

/** @typedef {import("./client.js").Descriptor} Descriptor */
/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./graph.js").Step} Step */
/** @typedef {import("./graph.js").Value} Value */
/** @typedef {import("./transport.js").WriteOptions & { ticket?: Ticket }} Options */
/** @typedef {Map<string, string | null>} Conditions */

/**
 * @typedef {Scope & {
 *   _transport: import("./transport.js").Transport,
 *   _runPath: string,
 *   _sessionName?: string,
 *   _history: import("./history.js").History,
 * }} Remote
 */

/** @type {(nest: any, change: (leaf: any) => unknown) => any} */
function mapLeaves(nest, change) {
  if (Array.isArray(nest)) return nest.map((item) => mapLeaves(item, change));
  if (!isPlainObject(nest)) return change(nest);
  const entries = Object.entries(nest).map(([key, item]) => [key, mapLeaves(item, change)]);
  return refuseConversion(Object.fromEntries(entries), SEVERAL);
}

/** @param {unknown} expression */
function read(expression) {
  if (isExpression(expression)) return expression._read();
  throw new TypeError(`run() takes expressions, but got a ${typeof expression}`);
}

/** Sets `error.op`. Returns a replacement error if the failed step was a client's check. */
function explained(/** @type {unknown} */ error, /** @type {Plan} */ plan) {
  if (!(error instanceof TensordError) || error.step === undefined) return error;
  const { op, refusal } = plan.steps[error.step];
  if (refusal && error instanceof InvalidRequestError)
    return new TypeError(refusal, { cause: error });
  error.op = op;
  if (!error.message.startsWith(`${op.replace(/_$/, "")} `))
    error.message = `${op}: ${error.message}`;
  return error;
}

/** @type {(to: Remote, plan: Plan, conditions: Conditions, options?: Options) => Promise<any>} */
async function send(scope, plan, conditions, options) {
  plan.fixSeeds(options?.ticket?.key);
  const { body, returned } = plan.compile(scope._sessionName, conditions);
  const headers = { "Content-Type": MEDIA_TYPE, Accept: MEDIA_TYPE };
  const contents = { ...options, body, headers, writes: plan.writes.length > 0 };
  const reply = await scope._transport.request("POST", scope._runPath, contents);
  const { tensors, metadata } = unpack(reply.body);
  return { found: returned.map((name) => tensors.get(name)), stored: JSON.parse(metadata.stored) };
}

/** @type {(plan: Plan, session?: string, key?: string) => void} Throws if a read is stale. */
function checkReads(plan, session, key) {
  for (const { source, scope } of plan.values) {
    // A program's reads happen when it runs, so cannot be stale.
    if (!(source instanceof Read && scope._writesAtOnce)) continue;
    const history = /** @type {Remote} */ (scope)._history;
    history.check(source, source.session === session ? key : undefined);
  }
}

/**
 * Returns the results, nested as `wanted` is. Only a program has `conditions`. A repeated program
 * is never shortened (see loops.js), since its steps may depend on its own writes.
 * @param {Scope} asked
 * @param {{ wanted?: unknown, writes?: Step[], conditions?: Conditions, isRepeat?: boolean }} work
 * @param {Options} [options]
 * @returns {Promise<{ results: any, stored: Record<string, Descriptor> }>}
 */
export async function execute(asked, work, options = {}) {
  const { wanted = [], writes = [], conditions, isRepeat } = work;
  /** @type {Value[]} */
  const values = [];
  const positions = mapLeaves(wanted, (leaf) => values.push(read(leaf)) - 1);
  // Awaiting only a promise lets a write be recorded before this call returns.
  const runner = asked._runnerOf(values, options.signal);
  const scope = /** @type {Remote} */ (runner instanceof Promise ? await runner : runner);
  const ticket = writes.length ? options.ticket ?? new Ticket(options.idempotencyKey) : undefined;
  for (const value of [...values, ...writes.flatMap((step) => step.operands())])
    scope._check(value);
  let plan = new Plan(values, writes);
  checkReads(plan, scope._sessionName, ticket?.key);

  /** @type {import("./loops.js").Compute} */
  const compute = async (part) => {
    plan = new Plan(part);
    return (await send(scope, plan, new Map(), { signal: options.signal })).found;
  };
  const run = async () => {
    const shortening = !isRepeat && shorten(plan, compute);
    if (shortening) plan = await shortening.then(() => new Plan(values, writes));
    return send(scope, plan, conditions ?? new Map(), { ...options, ticket });
  };
  try {
    const sent = ticket ? scope._history.recording(targets(writes), ticket.key, run) : run();
    const { found, stored } = await sent;
    return { results: mapLeaves(positions, (position) => found[position]), stored };
  } catch (error) {
    throw explained(error, plan);
  }
}

/** @type {(scope: Scope, wanted: unknown, options?: Options) => Promise<any>} Only computes. */
export async function evaluate(scope, wanted, options) {
  checkOptions(options, CALL_OPTIONS);
  return (await execute(scope, { wanted }, options)).results;
}
