/**
 * Keeps a loop such as `w = w.sub(step); await loss.item()` from taking quadratic time.
 *
 * Each request of such a loop would repeat the steps of all those before it. A step's generation
 * counts the requests in that chain. Every few generations, the values that the loop carries are
 * downloaded, and take the place of the steps that made them.
 */

import { apply, Step } from "./graph.js";

/** @typedef {import("./graph.js").Value} Value */
/** @typedef {(wanted: Value[]) => Promise<import("./tensor.js").Tensor[]>} Compute */

const GENERATIONS_PER_DOWNLOAD = 8;
const MOST_GENERATIONS = 32;
const MOST_ELEMENTS = 1 << 22;

const TOO_LARGE =
  "each request of this loop repeats all those before it, and what it carries is too large to " +
  "download. Store that with put(name, value) in each round, and go on from session.tensor(name)";

/** @param {Value} value */
const generationOf = ({ source }) => (source instanceof Step ? source.generation : 0);

/**
 * Downloads loop-carried values when due. Returns a promise only then, and `plan` is outdated.
 * @param {import("./plan.js").Plan} plan
 * @param {Compute} compute
 */
export function shorten(plan, compute) {
  const fresh = plan.steps.filter((step) => !step.generation);
  const reused = [...new Set(fresh.flatMap((step) => step.operands()).filter(generationOf))];
  const next = () => 1 + reused.reduce((most, value) => Math.max(most, generationOf(value)), 0);
  const label = (generation = next()) => fresh.forEach((step) => (step.generation = generation));

  const generation = next();
  if (generation % GENERATIONS_PER_DOWNLOAD) return void label(generation);
  // Older values are the loop's constants, and may well be large.
  const oldest = generation - GENERATIONS_PER_DOWNLOAD / 2;
  const carried = reused.filter((value) => generationOf(value) >= oldest);
  return download(carried, compute).then((isDownloaded) => {
    if (!isDownloaded && generation >= MOST_GENERATIONS) throw new TypeError(TOO_LARGE);
    label();
  });
}

/** @type {(values: Value[], compute: Compute) => Promise<boolean>} */
async function download(values, compute) {
  const sizes = await compute(values.map((value) => apply(value, "numel")));
  if (sizes.reduce((total, size) => total + size.toNumber(), 0) > MOST_ELEMENTS) return false;
  for (const [i, tensor] of (await compute(values)).entries()) values[i].source = tensor;
  return true;
}
