/** Turns values into colours. The ramps are in theme.css, where the legend finds them too. */

/** @typedef {import("./format.js").Value} Value */

/**
 * @typedef {object} Scale
 * @property {"sequential" | "diverging"} ramp
 * @property {Value} min of the finite values
 * @property {Value} max
 * @property {Value} low The value at the ramp's start.
 * @property {Value} high
 * @property {(value: Value) => number} place Where on the ramp a finite value is, from 0 to 1.
 */

/** @type {(value: Value, low: Value, high: Value) => number} */
function between(value, low, high) {
  if (low === high) return 0.5;
  // Neighbouring 64-bit integers may be one number, and the span of two floats may overflow.
  if (typeof value === "bigint")
    return Number(value - BigInt(low)) / Number(BigInt(high) - BigInt(low));
  const shrink = Number.isFinite(Number(high) - Number(low)) ? 1 : 0.5;
  const [x, a, b] = [value, low, high].map((end) => Number(end) * shrink);
  return (x - a) / (b - a);
}

/**
 * A range a little wider than the middle 98% of the values. The bulk then gets most of the ramp,
 * and only an outlier gets an end of it.
 * @type {(sorted: Value[]) => Value[]}
 */
function fitted(sorted) {
  const [min, max] = [sorted[0], sorted[sorted.length - 1]];
  const skipped = Math.floor(sorted.length / 100);
  const [low, high] = [sorted[skipped], sorted[sorted.length - 1 - skipped]];
  if (low === high || typeof low === "boolean") return [min, max];
  /** @type {(from: any, to: any) => Value} */
  const past = (from, to) => to + (typeof to === "bigint" ? (to - from) / 4n : to / 4 - from / 4);
  const [floor, ceiling] = [past(high, low), past(low, high)];
  return [floor > min ? floor : min, ceiling < max ? ceiling : max];
}

/**
 * Values of both signs diverge from zero. By rank, each colour is about as common as any other,
 * which brings out what a range of many powers of ten would flatten.
 * @type {(values: Value[], spread: string) => Scale | undefined}
 */
export function scaleFor(values, spread) {
  const sorted = values.filter((value) => !specialOf(value));
  if (sorted.length === 0) return undefined;
  sorted.sort((a, b) => (a < b ? -1 : Number(a > b)));
  const [min, max] = [sorted[0], sorted[sorted.length - 1]];
  if (spread === "rank") {
    const ranks = new Map([...new Set(sorted)].map((value, rank) => [value, rank]));
    const place = (/** @type {Value} */ value) => between(ranks.get(value) ?? 0, 0, ranks.size - 1);
    return { ramp: "sequential", min, max, low: min, high: max, place };
  }
  let [low, high] = spread === "linear" ? [min, max] : fitted(sorted);
  const diverges = low < 0 && high > 0;
  if (diverges) [low, high] = -low > high ? [low, -low] : [-high, high];
  const place = (/** @type {Value} */ value) =>
    value < low ? 0 : value > high ? 1 : between(value, low, high);
  return { ramp: diverges ? "diverging" : "sequential", min, max, low, high, place };
}

/** What a value that has no place on a ramp is called, as a class and in theme.css. */
export function specialOf(/** @type {Value} */ value) {
  if (Number.isNaN(value)) return "nan";
  return value === Infinity ? "plus-infinity" : value === -Infinity ? "minus-infinity" : undefined;
}

/** @type {(canvas: HTMLCanvasElement, values: Value[], scale?: Scale) => void} */
export function paint(canvas, values, scale) {
  const theme = getComputedStyle(document.documentElement);
  const stopsOf = (/** @type {string} */ name) =>
    [...theme.getPropertyValue(`--${name}`).matchAll(/#(\w\w)(\w\w)(\w\w)/g)].map((match) =>
      match.slice(1).map((hex) => parseInt(hex, 16)),
    );
  const ramp = stopsOf(scale?.ramp ?? "sequential");
  const names = ["nan", "plus-infinity", "minus-infinity"];
  const specials = Object.fromEntries(names.map((name) => [name, stopsOf(name)[0]]));

  /** @param {Value} value */
  function colourOf(value) {
    const special = specialOf(value);
    if (special) return specials[special];
    const along = (scale?.place(value) ?? 0) * (ramp.length - 1);
    const stop = Math.min(Math.floor(along), ramp.length - 2);
    return ramp[stop].map((level, i) => level + (ramp[stop + 1][i] - level) * (along - stop));
  }

  const image = new ImageData(canvas.width, canvas.height);
  values.forEach((value, i) => image.data.set([...colourOf(value), 255], 4 * i));
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}
