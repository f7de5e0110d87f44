/** Numbers as text. */

/** @typedef {import("./lib/index.js").Dtype} Dtype */
/** @typedef {number | bigint | boolean} Value */

/** @param {number | bigint} count */
export const formatCount = (count) => count.toLocaleString("en-US");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {readonly number[]} shape */
export const formatShape = (shape) => `[${shape.join(", ")}]`;

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 || bytes >= 100 ? 0 : 1)} ${units[unit]}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  const units = /** @type {const} */ ([[86400, "d"], [3600, "h"], [60, "min"]]);
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Number((seconds / size).toFixed(1))} ${unit}`;
}

/** A measured time, to three digits. */
export function formatSeconds(/** @type {number} */ seconds) {
  const rounded = Number(seconds.toPrecision(3));
  const [size, unit] = rounded >= 1 ? [1, "s"] : rounded >= 1e-3 ? [1e-3, "ms"] : [1e-6, "µs"];
  return `${Number((rounded / size).toPrecision(3))} ${unit}`;
}

/** @param {Dtype} dtype */
export const isFloat = (dtype) => dtype.includes("float");

/** The nearest of the shortest decimals that round to a positive float32. */
function shortestFloat32(/** @type {number} */ value) {
  const [mantissa, exponent] = value.toExponential(40).split("e");
  const digits = mantissa.replace(".", "");
  for (let length = 1; length <= 9; length++) {
    const [below, rest] = [Number(digits.slice(0, length)), digits.slice(length)];
    const roundsUp = /^50*$/.test(rest) ? below % 2 === 1 : rest >= "5";
    // At a power of two the gap below is the narrower, so only the farther decimal may fit.
    for (const candidate of roundsUp ? [below + 1, below] : [below, below + 1]) {
      const decimal = Number(`${candidate}e${Number(exponent) - length + 1}`);
      if (Math.fround(decimal) === value) return decimal;
    }
  }
  return value;
}

/** @type {(value: number, largest: number) => string} */
function spell(value, largest) {
  const size = Math.abs(value);
  return size !== 0 && (size < 1e-4 || size >= largest) ? value.toExponential() : String(value);
}

/**
 * An element, with the fewest digits that identify it. As in the API's JSON, a 16-bit float is
 * written as the equal float32.
 * @type {(value: Value, dtype: Dtype) => string}
 */
export function formatValue(value, dtype) {
  if (typeof value !== "number" || !isFloat(dtype) || !Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = dtype === "float64" ? Math.abs(value) : shortestFloat32(Math.abs(value));
  const text = spell(Math.sign(value) * size, 1e16);
  return /[.e]/.test(text) ? text : `${text}.0`;
}

/** For a statistic or an axis. No zero stands in for a digit that was rounded away. */
export function formatRounded(/** @type {number} */ value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  return spell(Number.isFinite(rounded) ? rounded : value, 10 ** digits);
}
