/** Sends values to compute, and writes to apply, as one request. */

import { InvalidRequestError, TensordError } from "./errors.js";
import { isExpression, SEVERAL } from "./expression.js";
import { Read } from "./graph.js";
import { targets } from "./history.js";
import { isPlainObject } from "./json.js";
import { shorten } from "./loops.js";
import { checkOptions, RUN_OPTIONS } from "./options.js";
import { Plan } from "./plan.js";
import { MEDIA_TYPE, unpack } from "./safetensors.js";
import { refuseConversion } from "./strict.js";
import { Ticket } from "./ticket.js";

/** @typedef {import("./client.js").Descriptor} Descriptor */
/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./graph.js").Step} Step */
/** @typedef {import("./graph.js").Value} Value */
/** @typedef {Map<string, string | null>} Conditions */

/**
 * Where a request's time and memory went.
 * @typedef {object} Profile
 * @property {number} seconds
 * @property {{ kind: string, start: number, seconds: number, bytes: number, held_bytes: number,
 *   steps: { step: number, op: string, program?: string, node?: string }[] }[]} parts
 */

/** @typedef {import("./transport.js").CallOptions & { onProfile?(p: Profile): void }} RunOptions */
/** @typedef {RunOptions & { idempotencyKey?: string, ticket?: Ticket }} Options */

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
export function explained(/** @type {unknown} */ error, /** @type {Plan} */ plan) {
  if (!(error instanceof TensordError) || error.step === undefined) return error;
  if (error.step >= plan.steps.length) return error;
  const { op, refusal } = plan.steps[error.step];
  if (refusal && error instanceof InvalidRequestError)
    return new TypeError(refusal, { cause: error });
  error.op = op;
  if (!error.message.startsWith(`${op.replace(/_$/, "")} `))
    error.message = `${op}: ${error.message}`;
  return error;
}

/**
 * Sends a run or a call. Only its reply tells what a stored program wrote.
 * @param {Remote} scope
 * @param {{ path: string, body: ReturnType<Plan["compile"]>["body"], hasCall: boolean }} request
 * @param {Options} options It has a `ticket` if the request may write.
 */
export async function post(scope, { path, body, hasCall }, options) {
  const { ticket, onProfile } = options;
  const headers = { "Content-Type": MEDIA_TYPE, Accept: MEDIA_TYPE };
  const query = { profile: onProfile && "true" };
  const contents = { ...options, body, headers, query, writes: ticket !== undefined };
  const sent = scope._transport.request("POST", path, contents).then((reply) => {
    const { tensors, metadata } = unpack(reply.body);
    return { tensors, metadata, stored: JSON.parse(metadata.stored) };
  });
  /** @type {(reply: Awaited<typeof sent>) => string[]} */
  const written = ({ stored, metadata }) =>
    Object.keys(stored).concat(JSON.parse(metadata.deleted ?? "[]"));
  const reply = await (hasCall ? scope._history.recordingAny(sent, written, ticket?.key) : sent);
  onProfile?.(JSON.parse(reply.metadata.profile));
  return reply;
}

/** @type {(to: Remote, plan: Plan, conditions: Conditions, options: Options) => Promise<any>} */
async function send(scope, plan, conditions, options) {
  plan.fixSeeds(options.ticket?.key);
  const { body, returned } = plan.compile(scope._sessionName, conditions);
  const hasCall = plan.writes.some((step) => step.op === "call");
  const { tensors, stored } = await post(scope, { path: scope._runPath, body, hasCall }, options);
  return { found: returned.map((name) => tensors.get(name)), stored };
}

/** @type {(scope: Scope, values: Value[], writes: Step[]) => Plan} Throws unless it is its own. */
export function planIn(scope, values, writes) {
  for (const value of [...values, ...writes.flatMap((step) => step.operands())])
    scope._check(value);
  return new Plan(values, writes);
}

/**
 * Throws if a read is stale, or is of a parameter.
 * @param {Plan} plan
 * @param {string} [session]
 * @param {string} [key]
 */
export function checkReads(plan, session, key) {
  for (const { name } of plan.parameters())
    throw new TypeError(`the parameter "${name}" has no value; store the formula, and call it`);
  checkFresh(plan, session, key);
}

/**
 * Throws if a read is stale.
 * @param {Plan} plan
 * @param {string} [session]
 * @param {string} [key]
 */
export function checkFresh(plan, session, key) {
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
  let plan = planIn(scope, values, writes);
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
  checkOptions(options, RUN_OPTIONS);
  return (await execute(scope, { wanted }, options)).results;
}
