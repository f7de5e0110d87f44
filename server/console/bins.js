/**
 * Has the server count a selection into bins. A bin's width is a power of two and its edges are
 * multiples of that, so finding an element's bin involves no rounding, and the counts are exact.
 */

import { isFloat } from "./format.js";
import { elementsOf } from "./summary.js";

/** @typedef {import("./lib/index.js").Expression} Expression */
/** @typedef {import("./format.js").Dtype} Dtype */
/** @typedef {import("./format.js").Value} Value */
/** @typedef {import("./selection.js").Selection} Selection */

/**
 * Bin i starts at (first + i) × 2^exponent, and ends before the next.
 * @typedef {{ dtype: Dtype, exponent: number, first: bigint, count: number }} Bins
 */

const MOST_BINS = 128;
const ZOOM_BITS = 6;

/** The server holds an index for each element of a piece, and takes 20,000 steps at most. */
const PIECE_ELEMENTS = 1 << 20;
const MOST_PIECES = 512;

/** @type {Record<string, [fractionBits: number, leastExponent: number]>} */
const FLOAT_FORMATS = {
  float16: [10, -24],
  bfloat16: [7, -133],
  float32: [23, -149],
  float64: [52, -1074],
};

/** Bins narrower than the gap between values of this size would be empty by turns. */
function finestExponent(/** @type {Dtype} */ dtype, /** @type {Value[]} */ values) {
  if (!isFloat(dtype)) return 0;
  const [fractionBits, least] = FLOAT_FORMATS[dtype];
  const size = Math.max(...values.map((value) => Math.abs(Number(value))));
  return Math.max(Math.min(Math.floor(Math.log2(size)), 1023) - fractionBits, least);
}

/** @type {(value: Value, exponent: number) => bigint} */
function binOf(value, exponent) {
  // Flooring first keeps a tiny negative value from underflowing to zero.
  if (exponent >= 0)
    return BigInt(typeof value === "number" ? Math.floor(value) : value) >> BigInt(exponent);
  return BigInt(Math.floor(Number(value) / 2 ** exponent));
}

/** @type {(dtype: Dtype, min: Value, max: Value) => Bins} */
export function binsOver(dtype, min, max) {
  for (let exponent = finestExponent(dtype, [min, max]); ; exponent++) {
    const first = binOf(min, exponent);
    const count = Number(binOf(max, exponent) - first) + 1;
    if (count <= MOST_BINS) return { dtype, exponent, first, count };
  }
}

/** @type {(bins: Bins, bin: number) => number | bigint} */
export function edgeOf({ dtype, exponent, first }, bin) {
  const multiple = first + BigInt(bin);
  return isFloat(dtype) ? Number(multiple) * 2 ** exponent : multiple << BigInt(exponent);
}

/** Finer bins that cover one bin, unless it holds a single value. */
export function binsWithin(/** @type {Bins} */ bins, /** @type {number} */ bin) {
  const finest = finestExponent(bins.dtype, [edgeOf(bins, bin), edgeOf(bins, bin + 1)]);
  const bits = Math.min(bins.exponent - finest, ZOOM_BITS);
  if (bits <= 0) return undefined;
  const first = (bins.first + BigInt(bin)) << BigInt(bits);
  return { dtype: bins.dtype, exponent: bins.exponent - bits, first, count: 2 ** bits };
}

/**
 * Each element's bin; or −1 if it is below them, `count` if above, and `count` + 1 for NaN.
 * @type {(x: Expression, bins: Bins) => Expression}
 */
function slotsOf(x, bins) {
  const { dtype, exponent, first, count } = bins;
  if (isFloat(dtype)) {
    const wide = x.cast(dtype === "float64" ? dtype : "float32");
    const bin = (exponent > 0 ? wide.floor() : wide).div(2 ** exponent).floor().sub(Number(first));
    return bin.clamp(-1, count).nan_to_num(count + 1);
  }
  // The subtraction may wrap, but only for elements that the comparisons then overrule.
  const shifted = x.cast(dtype === "uint64" ? dtype : "int64").bitwise_right_shift(exponent);
  const bin = shifted.sub(first).cast("int64");
  const last = first + BigInt(count - 1);
  return bin.masked_fill(shifted.lt(first), -1).masked_fill(shifted.gt(last), count);
}

/** Puts pieces of one shape in twos, as far as they go. */
function paired(/** @type {Selection[]} */ pieces) {
  /** @type {Selection[][]} */
  const pairs = [];
  for (const piece of pieces) {
    const lone = pairs.find(([one, other]) => !other && `${one.shape}` === `${piece.shape}`);
    if (lone) lone.push(piece);
    else pairs.push([piece]);
  }
  return pairs;
}

/**
 * One request, so the counts are of one moment. Infinities are among those below and above.
 * @param {import("./summary.js").Subject} subject
 * @param {Bins} bins
 * @param {AbortSignal} signal
 */
export async function countInto(subject, bins, signal) {
  const { session, selection } = subject;
  const pieces = selection.pieces(Math.max(PIECE_ELEMENTS, selection.count / MOST_PIECES));
  /** @type {(piece: Selection) => Expression} */
  const slots = (piece) => slotsOf(elementsOf({ ...subject, selection: piece }), bins);

  // Adding to a count is the slow part, so each addition counts two elements: one picks the row of
  // a table, and the other the column. A piece with no partner takes a spare column.
  const spare = bins.count + 2;
  const side = spare + 2;
  let table = session.zeros([side, side], "int64");
  for (const [one, other] of paired(pieces)) {
    const cells = slots(one).mul(side).add(other ? slots(other) : spare).add(side + 1);
    table = table.put(cells.cast("int32"), 1, { accumulate: true });
  }
  /** @type {number[]} */
  const [below, ...counts] = (await table.sum(0).add(table.sum(1)).get({ signal })).toNumbers();
  const [above, nans] = counts.splice(bins.count);
  return { counts, above, nans, below };
}
