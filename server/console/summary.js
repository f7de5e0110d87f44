/** The range and moments of a selection, computed by the server. */

import { formatCount, formatRounded, formatValue } from "./format.js";

/**
 * @typedef {object} Subject What a view shows.
 * @property {import("./lib/index.js").Session} session
 * @property {import("./lib/index.js").Descriptor} tensor
 * @property {import("./selection.js").Selection} selection
 */

/**
 * @typedef {object} Summary
 * @property {import("./format.js").Value} min of the finite elements; Infinity if there are none
 * @property {import("./format.js").Value} max
 * @property {number} nans
 * @property {number} infinities
 * @property {number} [mean] if all are finite
 * @property {number} [std]
 */

const DIGITS = 6;

/** A view, which costs the server nothing. */
export const elementsOf = (/** @type {Subject} */ { session, tensor, selection }) =>
  session.tensor(tensor.name).slice(selection.text);

/** @type {(subject: Subject, signal: AbortSignal) => Promise<Summary>} */
export async function summarise(subject, signal) {
  const { session } = subject;
  const x = elementsOf(subject);
  const moments = [x.amin(), x.amax(), x.mean({ dtype: "float64" }), x.std({ correction: 0 })];
  const [min, max, mean, std] = (await session.run(moments, { signal })).map((t) => t.item());
  if (Number.isFinite(Number(min)) && Number.isFinite(Number(max)))
    return { min, max, nans: 0, infinities: 0, mean: Number(mean), std: Number(std) };

  // A mask that two reductions shared would be kept in memory. One each is fused away.
  const finiteOr = (/** @type {number} */ other) => session.where(x.isfinite(), x, other);
  const wanted = [finiteOr(Infinity).amin(), finiteOr(-Infinity).amax()];
  wanted.push(x.isnan().sum(), x.isinf().sum());
  const found = (await session.run(wanted, { signal })).map((t) => Number(t.item()));
  return { min: found[0], max: found[1], nans: found[2], infinities: found[3] };
}

/** @type {(summary: Summary, dtype: import("./format.js").Dtype) => [string, string][]} */
export function figuresOf({ min, max, nans, infinities, mean, std }, dtype) {
  const extreme = (/** @type {Summary["min"]} */ value) =>
    min > max ? "none" : formatValue(value, dtype);
  if (mean === undefined || std === undefined) {
    return [
      ["Finite min", extreme(min)],
      ["Finite max", extreme(max)],
      ["NaN", formatCount(nans)],
      ["Infinite", formatCount(infinities)],
    ];
  }
  // Far from zero, as with timestamps, the leading digits are common to all the elements.
  const common = Math.max(Math.floor(Math.log10(Math.abs(mean) / std)) || 0, 0);
  const centre = formatRounded(mean, Math.min(DIGITS + common, 15));
  // The server rounds std to the tensor's own dtype.
  const digits = dtype === "bfloat16" ? 2 : dtype === "float16" ? 3 : DIGITS;
  return [
    ["Min", extreme(min)],
    ["Max", extreme(max)],
    ["Mean", min === max && dtype !== "bool" ? extreme(min) : centre],
    ["Std", formatRounded(std, digits)],
  ];
}
