/** Turns values into colours. The ramps are in theme.css, where the legend finds them too. */

/** @typedef {import("./format.js").Value} Value */

/**
 * @typedef {object} Scale
 * @property {"sequential" | "diverging"} ramp
 * @property {Value} [low] The value at the ramp's start, if any is finite.
 * @property {Value} [high]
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
 * Values of both signs diverge from zero. By rank, each colour is about as common as any other,
 * which brings out what an outlier or a huge range would flatten.
 * @type {(values: Value[], byRank: boolean) => Scale}
 */
export function scaleFor(values, byRank) {
  const finite = values.filter((value) => Number.isFinite(Number(value)));
  const sorted = [...new Set(finite)].sort((a, b) => (a < b ? -1 : 1));
  let [low, high] = [sorted[0], sorted[sorted.length - 1]];
  if (byRank) {
    const ranks = new Map(sorted.map((value, rank) => [value, rank]));
    const place = (/** @type {Value} */ v) => between(ranks.get(v) ?? 0, 0, sorted.length - 1);
    return { ramp: "sequential", low, high, place };
  }
  const diverges = low < 0 && high > 0;
  if (diverges) [low, high] = -low > high ? [low, -low] : [-high, high];
  const ramp = diverges ? "diverging" : "sequential";
  return { ramp, low, high, place: (value) => between(value, low, high) };
}

/** What a value that has no place on a ramp is called, as a class and in theme.css. */
export function specialOf(/** @type {Value} */ value) {
  if (Number.isNaN(value)) return "nan";
  return value === Infinity ? "plus-infinity" : value === -Infinity ? "minus-infinity" : undefined;
}

/** @type {(canvas: HTMLCanvasElement, values: Value[], scale: Scale) => void} */
export function paint(canvas, values, scale) {
  const theme = getComputedStyle(document.documentElement);
  const stopsOf = (/** @type {string} */ name) =>
    [...theme.getPropertyValue(`--${name}`).matchAll(/#(\w\w)(\w\w)(\w\w)/g)].map((match) =>
      match.slice(1).map((hex) => parseInt(hex, 16)),
    );
  const ramp = stopsOf(scale.ramp);
  const names = ["nan", "plus-infinity", "minus-infinity"];
  const specials = Object.fromEntries(names.map((name) => [name, stopsOf(name)[0]]));

  /** @param {Value} value */
  function colourOf(value) {
    const special = specialOf(value);
    if (special) return specials[special];
    const along = scale.place(value) * (ramp.length - 1);
    const stop = Math.min(Math.floor(along), ramp.length - 2);
    return ramp[stop].map((level, i) => level + (ramp[stop + 1][i] - level) * (along - stop));
  }

  const image = new ImageData(canvas.width, canvas.height);
  values.forEach((value, i) => image.data.set([...colourOf(value), 255], 4 * i));
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}
