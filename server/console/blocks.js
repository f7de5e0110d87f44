/** Has the server shrink a selection to a grid. Every element takes part; none is sampled. */

import { isFloat } from "./format.js";
import { elementsOf } from "./summary.js";

/** @typedef {import("./lib/index.js").Expression} Expression */
/** @typedef {import("./format.js").Dtype} Dtype */
/** @typedef {(x: Expression, dim: number) => Expression} Fold */
/** @typedef {{ x: Expression, shape: number[] }} Shaped */

const MOST_CELLS = 128 * 192;
const MOST_ROWS = 256;
const MOST_COLUMNS = 384;

/**
 * @typedef {object} Blocks
 * @property {number} height Rows of the matrix in a block. The last block may have fewer.
 * @property {number} width
 * @property {number} rows of blocks
 * @property {number} columns
 * @property {Dtype} dtype
 * @property {import("./format.js").Value[]} values
 */

/** @type {(x: Expression, dtype: Dtype) => Expression} */
function magnitude(x, dtype) {
  if (isFloat(dtype)) return x.abs();
  // The lowest integer has no magnitude in its own dtype.
  return dtype.startsWith("int") ? x.cast("int64").abs().cast("uint64") : x;
}

/**
 * Each folds one dim of the elements, and then the other dim of those results.
 * @type {Record<string, { title: string, fold: Fold, prepare?: typeof magnitude }>}
 */
export const REDUCTIONS = {
  magnitude: { title: "largest magnitude", fold: (x, dim) => x.amax(dim), prepare: magnitude },
  max: { title: "maximum", fold: (x, dim) => x.amax(dim) },
  min: { title: "minimum", fold: (x, dim) => x.amin(dim) },
  mean: { title: "mean", fold: (x, dim) => x.mean(dim, { dtype: "float64" }) },
};

/** The height and width of a block. */
function blockFor(/** @type {number} */ rows, /** @type {number} */ columns) {
  if (rows === 1) return [1, Math.ceil(columns / MOST_CELLS)]; // to be wrapped
  const down = Math.min(rows, MOST_ROWS);
  const across = Math.min(columns, MOST_COLUMNS);
  // Both sides give way alike, but a short one is left whole.
  const shrink = Math.min(Math.sqrt(MOST_CELLS / (down * across)), 1);
  const fewerDown = Math.max(Math.floor(down * shrink), Math.min(down, 128));
  const fewerAcross = Math.min(across, Math.floor(MOST_CELLS / fewerDown));
  return [Math.ceil(rows / fewerDown), Math.ceil(columns / fewerAcross)];
}

/**
 * Folds each run of `run` along a dim, and then what is left over.
 * @param {import("./lib/index.js").Session} session
 * @param {Shaped} input
 * @param {number} dim
 * @param {number} run
 * @param {Fold} fold
 */
function foldRuns(session, { x, shape }, dim, run, fold) {
  const whole = Math.floor(shape[dim] / run);
  const left = shape[dim] % run;
  /** @type {(first: number, runs: number, length: number) => Expression} */
  const part = (first, runs, length) => {
    const span = x.slice(`${":, ".repeat(dim)}${first}:${first + runs * length}`);
    const split = shape.flatMap((size, d) => (d === dim ? [runs, length] : [size]));
    return fold(span.reshape(split), dim + 1);
  };
  const body = part(0, whole, run);
  return {
    x: left ? session.cat([body, part(whole * run, 1, left)], dim) : body,
    shape: shape.map((size, d) => (d === dim ? Math.ceil(size / run) : size)),
  };
}

/**
 * @param {import("./summary.js").Subject} subject
 * @param {(typeof REDUCTIONS)[string]} reduction
 * @param {AbortSignal} signal
 * @returns {Promise<Blocks>}
 */
export async function reduceToBlocks(subject, { fold, prepare = (x) => x }, signal) {
  const { session, tensor, selection } = subject;
  const [height, width] = blockFor(selection.rows, selection.columns);
  const elements = { x: elementsOf(subject), shape: selection.shape };
  /** @type {Fold} */
  const foldElements = (x, dim) => fold(prepare(x, tensor.dtype), dim);
  /** @type {(part: Shaped) => Shaped} */
  const flattened = ({ x, shape }) => {
    const sides = [selection.rows, shape[shape.length - 1] ?? 1];
    return { x: x.reshape(sides), shape: sides };
  };

  // Folding the longer side first leaves the least in memory. But flattening rows that are not
  // evenly spaced copies them, so those are shortened beforehand.
  let matrix = flattened(elements);
  if (width > height || (width > 1 && !selection.hasEvenRows(tensor.shape))) {
    const short = foldRuns(session, elements, selection.shape.length - 1, width, foldElements);
    matrix = foldRuns(session, flattened(short), 0, height, fold);
  } else if (height > 1) {
    const low = foldRuns(session, matrix, 0, height, foldElements);
    matrix = foldRuns(session, low, 1, width, fold);
  }
  const grid = await matrix.x.flatten().get({ signal });
  const [rows, columns] = matrix.shape;
  return { height, width, rows, columns, dtype: grid.dtype, values: grid.toArray() };
}
