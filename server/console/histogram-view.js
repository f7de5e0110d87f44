/** How the selection's values are spread. */

import { binsOver, binsWithin, countInto, edgeOf } from "./bins.js";
import { button, emptyState, field, h, percent, select, styled } from "./dom.js";
import { counted, formatCount, formatRounded, formatValue, isFloat } from "./format.js";
import { load, succession } from "./loading.js";
import { plot, roundStep } from "./plot.js";

/** @typedef {import("./bins.js").Bins} Bins */
/** @typedef {import("./plot.js").Tick} Tick */
/** @typedef {ReturnType<typeof plot>} Plot */

const WIDEST_BAR_PX = 96;

/** @type {(bins: Bins, bin: number) => string} */
function rangeOf(bins, bin) {
  const [from, to] = [edgeOf(bins, bin), edgeOf(bins, bin + 1)];
  if (bins.dtype === "bool") return `x = ${Boolean(from)}`;
  if (typeof from === "bigint" && bins.exponent === 0) return `x = ${from}`;
  return `${formatValue(from, "float64")} ≤ x < ${formatValue(to, "float64")}`;
}

/** @type {(bins: Bins) => Tick[]} */
function valueTicks(bins) {
  const { dtype, exponent, first, count } = bins;
  const [low, high] = [Number(edgeOf(bins, 0)), Number(edgeOf(bins, count))];
  const isDiscrete = !isFloat(dtype) && exponent === 0;
  const step = roundStep(high - low, 8);

  // Where round numbers would be too long, or too close to tell apart, the ends are given in full.
  if (count === 1 || dtype === "bool" || !(step > 1e-300) || Math.abs(Number(first)) > 1e5) {
    const ends = new Set([0, isDiscrete || count === 1 ? count - 1 : count]);
    return [...ends].map((bin) => {
      const edge = edgeOf(bins, bin);
      const label = formatValue(dtype === "bool" ? Boolean(edge) : edge, dtype);
      return [(bin + (isDiscrete || count === 1 ? 0.5 : 0)) / count, label];
    });
  }
  const stride = isDiscrete ? Math.max(step, 1) : step;
  /** @type {Tick[]} */
  const ticks = [];
  for (let i = Math.ceil(low / stride); i * stride < high; i++) {
    const along = (i * stride - low + (isDiscrete ? 0.5 : 0)) / (high - low);
    ticks.push([along, formatRounded(i * stride, 8)]);
  }
  return ticks;
}

/** How tall a count is drawn, from 0 to 1, and the marks that say so. */
function countScale(/** @type {number} */ tallest, /** @type {boolean} */ isLog) {
  /** @type {(count: number) => number} */
  const height = isLog ? (n) => Math.log1p(n) / Math.log1p(tallest) : (n) => n / tallest;
  const step = Math.max(roundStep(tallest, 5), 1);
  const marks = isLog
    ? Array.from(String(tallest), (_, power) => 10 ** power)
    : Array.from({ length: Math.floor(tallest / step) + 1 }, (_, i) => i * step);
  /** @type {Tick[]} */
  const ticks = marks.map((count) => [1 - height(count), formatCount(count)]);
  return { height, ticks };
}

/** @type {(bins: Bins, counts: number[], isLog: boolean, zoom: (to: Bins) => void) => Plot} */
function chart(bins, counts, isLog, zoom) {
  const tallest = Math.max(...counts);
  const { height, ticks } = countScale(Math.max(tallest, 1), isLog);
  const rules = ticks.map(([at]) => styled(h("hr"), { top: percent(at) }));
  const bars = counts.map((count) =>
    styled(h("i", { class: count === 0 && "none" }), { height: percent(height(count)) }),
  );
  return plot({
    label: "Histogram. The arrow keys move between bins, and Enter divides one.",
    picture: h("div", { class: "bars" }, ...rules, ...bars),
    across: valueTicks(bins),
    down: ticks,
    columns: bins.count,
    cells: bins.count,
    widest: Math.max(bins.count, 3) * WIDEST_BAR_PX,
    start: counts.indexOf(tallest),
    describe: (bin) => `${rangeOf(bins, bin)}: ${counted(counts[bin], "element")}`,
    open(bin) {
      const finer = counts[bin] > 0 && binsWithin(bins, bin);
      if (finer) zoom(finer);
    },
  });
}

/** @type {import("./inspector.js").View} */
export async function histogramView(subject, context) {
  const { min, max } = await context.summary();
  if (min > max) return [emptyState("No finite elements", "Each is NaN or infinite.")];

  const whole = binsOver(subject.tensor.dtype, min, max);
  const frame = h("div", { class: "panel fills" });
  const nextSignal = succession(context.signal);
  let isLog = context.query.counts === "log";

  /** @param {Bins} bins */
  function zoom(bins) {
    const signal = nextSignal();
    load(frame, signal, () => build(bins, signal));
  }

  /** @type {(bins: Bins, signal: AbortSignal) => Promise<HTMLElement[]>} */
  async function build(bins, signal) {
    const { counts, below, above, nans } = await countInto(subject, bins, signal);
    let drawn = chart(bins, counts, isLog, zoom);

    // The counts are at hand, so another scale asks nothing of the server.
    const scale = select([["", "linear"], ["log", "logarithmic"]], isLog ? "log" : "");
    scale.addEventListener("change", () => {
      const old = drawn;
      isLog = scale.value === "log";
      drawn = chart(bins, counts, isLog, zoom);
      old.element.replaceWith(drawn.element);
      old.readout.replaceWith(drawn.readout);
      context.note({ counts: scale.value });
    });
    const back = bins !== whole && button("Whole range", () => zoom(whole));
    const tools = h("div", { class: "tools" }, back, field("Counts", scale));

    const advice = binsWithin(bins, 0) ? " Click one to divide it." : "";
    const meaning = `Exact counts in ${counted(bins.count, "bin")}.${advice}`;
    const outside = Object.entries({ below, above, NaN: nans }).filter(([, count]) => count > 0);
    const rest = outside.map(([where, count]) => `${formatCount(count)} ${where}`).join(", ");
    const omitted = rest && h("p", { class: "muted" }, `Not drawn: ${rest}`);
    return [
      h("div", { class: "heading" }, h("p", { class: "muted" }, meaning), tools),
      drawn.element,
      h("div", { class: "heading" }, drawn.readout, omitted),
    ];
  }

  frame.append(...(await build(whole, context.signal)));
  return [frame];
}
