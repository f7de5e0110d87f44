/** Turns expressions and writes into the body of one request. */

import { isExpression, Operands, Step } from "./expression.js";
import { toJson } from "./json.js";
import { pack } from "./safetensors.js";
import { Tensor } from "./tensor.js";

/** @typedef {import("./expression.js").Expression} Expression */

/** Every step that is needed, in order, and every expression that is read. */
function survey(/** @type {Expression[]} */ wanted, /** @type {Step[]} */ writes) {
  const steps = new Set(writes);
  const read = new Set([...wanted, ...writes.flatMap((step) => step.operands())]);
  for (const { _source: source } of read) {
    if (source instanceof Step && !steps.has(source)) {
      steps.add(source);
      for (const operand of source.operands()) read.add(operand);
    }
  }
  return { steps: [...steps].sort((a, b) => a.serial - b.serial), read };
}

/**
 * The same calls give the same bytes, as a repeat under one idempotency key must.
 * @param {Expression[]} wanted
 * @param {Step[]} writes
 * @param {Map<string, string | null>} conditions
 */
export function compile(wanted, writes, conditions) {
  const { steps, read } = survey(wanted, writes);

  // A temporary hides a stored tensor of its name, so it takes none that the request mentions.
  const mentioned = new Set([
    ...Array.from(read, (expression) => expression._source),
    ...steps.flatMap((step) => Object.values(step.params)),
  ]);
  let made = 0;
  /** @type {(stem: string) => string} */
  const newName = (stem) => {
    while (mentioned.has(`${stem}#${++made}`));
    return `${stem}#${made}`;
  };

  /** @type {Map<Step | Tensor, (string | null)[]>} */
  const names = new Map();
  for (const { _source: source, _resultNumber: number } of read) {
    if (typeof source === "string") continue;
    const [stem, count] = source instanceof Step ? [source.op, source.resultCount] : ["input", 1];
    const own = names.get(source) ?? Array(count).fill(null);
    own[number] ??= newName(stem);
    names.set(source, own);
  }

  /** @type {(value: unknown) => unknown} */
  const refer = (value) => {
    if (value instanceof Operands) return value.items.map(refer);
    if (!isExpression(value)) return value;
    const { _source: source, _resultNumber: number } = value;
    return typeof source === "string" ? source : names.get(source)?.[number];
  };
  const returned = /** @type {string[]} */ (wanted.map(refer));
  const request = {
    steps: steps.map((step) => ({
      op: step.op,
      ...Object.fromEntries(Object.entries(step.params).map(([key, arg]) => [key, refer(arg)])),
      as: names.get(step),
    })),
    return: returned,
    if: Object.fromEntries(conditions),
  };

  const inputs = new Map();
  for (const [source, [name]] of names) if (source instanceof Tensor) inputs.set(name, source);
  return { body: pack(inputs, { request: toJson(request) }), steps, returned };
}
