/** The whole selection as a picture, in which a cell is an element or a block of them. */

import { reduceToBlocks, REDUCTIONS } from "./blocks.js";
import { paint, scaleFor, specialOf } from "./colours.js";
import { field, h, select, styled } from "./dom.js";
import { formatCount, formatRounded, formatValue } from "./format.js";
import { plot, roundStep } from "./plot.js";

/** @typedef {import("./blocks.js").Blocks} Blocks */
/** @typedef {import("./colours.js").Scale} Scale */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./selection.js").Span} Span */
/** @typedef {import("./plot.js").Tick} Tick */

const LARGEST_CELL_PX = 48;
const LONGEST_UNWRAPPED = 64;
const NARROWEST_ZOOM = 64;

/** @type {[key: string, text: string][]} */
const SPREADS = [["", "fitted"], ["linear", "whole range"], ["rank", "by rank"]];

/** The rows and columns of the matrix that a cell stands for. */
function spansOf(
  /** @type {Selection} */ selection,
  /** @type {Blocks} */ blocks,
  /** @type {number} */ cell,
) {
  /** @type {(place: number, size: number, total: number) => Span} */
  const span = (place, size, total) => [place * size, Math.min((place + 1) * size, total)];
  const rows = span(Math.floor(cell / blocks.columns), blocks.height, selection.rows);
  return [rows, span(cell % blocks.columns, blocks.width, selection.columns)];
}

/** @type {(span: Span, total: number) => Span} */
function widened([first, end], total) {
  const size = Math.min(Math.max(end - first, NARROWEST_ZOOM), total);
  const start = Math.max(0, Math.min(Math.floor((first + end - size) / 2), total - size));
  return [start, start + size];
}

/** @type {(total: number, most: number) => number[]} */
function roundPlaces(total, most) {
  const step = Math.max(roundStep(total, most), 1);
  return Array.from({ length: Math.ceil(total / step) }, (_, i) => i * step);
}

/** @type {(place: number, drawn: number, label: string | number) => Tick} */
const tick = (place, drawn, label) => [(place + 0.5) / drawn, String(label)];

/** Marks the rows at which a round index of the outermost dim begins. */
function rowTicks(/** @type {Selection} */ selection, /** @type {number} */ drawn) {
  const outermost = selection.shape.slice(0, -1).find((size) => size > 1) ?? 1;
  const each = selection.rows / outermost;
  return roundPlaces(outermost, 8).map((place) =>
    tick(place * each, drawn, selection.rowIndices(place * each).join(", ")),
  );
}

/** A single row of cells is wrapped as text is, and each line is marked with its first index. */
function layOut(/** @type {Selection} */ selection, /** @type {Blocks} */ blocks) {
  if (blocks.rows === 1 && blocks.columns > LONGEST_UNWRAPPED) {
    const columns = Math.max(2 ** Math.ceil(Math.log2(blocks.columns) / 2), 32);
    const rows = Math.ceil(blocks.columns / columns);
    const down = roundPlaces(rows, 8).map((row) =>
      tick(row, rows, selection.columnIndex(row * columns * blocks.width)),
    );
    return { rows, columns, down, across: [] };
  }
  const { rows, columns, height, width } = blocks;
  const across = roundPlaces(selection.columns, selection.columns < 1e5 ? 8 : 4).map((column) =>
    tick(column, columns * width, selection.columnIndex(column)),
  );
  return { rows, columns, down: rowTicks(selection, rows * height), across };
}

/** @type {(dtype: Blocks["dtype"], scale: Scale) => HTMLElement} */
function rampOf(dtype, { ramp, min, max, low, high }) {
  const [from, to] = [low, high].map((end) => formatRounded(Number(end)));
  const isCoarse = typeof low === "number" && from !== to;
  const text = (/** @type {Scale["low"]} */ end) =>
    isCoarse ? formatRounded(Number(end)) : formatValue(end, dtype);
  const bar = h("i", { class: `ramp ${ramp}` });
  return h("span", {}, min < low && "≤ ", text(low), bar, max > high && "≥ ", text(high));
}

/** @type {(blocks: Blocks, scale?: Scale) => HTMLElement} */
function legend({ values, dtype }, scale) {
  const specials = [...new Set(values.filter(specialOf))].map((value) =>
    h("span", {}, h("i", { class: `swatch ${specialOf(value)}` }), String(value)),
  );
  return h("div", { class: "legend code" }, ...specials, scale && rampOf(dtype, scale));
}

/** The cell most worth a look: the first that is not finite, or else the farthest from zero. */
function standout(/** @type {Blocks} */ { values }) {
  const sizes = values.map((value) => (specialOf(value) ? Infinity : Math.abs(Number(value))));
  return sizes.indexOf(sizes.reduce((a, b) => Math.max(a, b)));
}

/** @type {import("./inspector.js").View} */
export async function heatMapView(subject, { query, change, signal }) {
  const { selection } = subject;
  const kind = Object.keys(REDUCTIONS).find((key) => key === query.blocks) ?? "magnitude";
  const { title } = REDUCTIONS[kind];
  const blocks = await reduceToBlocks(subject, REDUCTIONS[kind], signal);
  const isReduced = blocks.height * blocks.width > 1;
  const { rows, columns, down, across } = layOut(selection, blocks);

  const canvas = h("canvas", { width: columns, height: rows });
  const scale = scaleFor(blocks.values, query.colours ?? "");
  const repaint = () => paint(canvas, blocks.values, scale);
  repaint();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint, { signal });

  /** @param {number} cell */
  function describe(cell) {
    const [[top, bottom], [left, right]] = spansOf(selection, blocks, cell);
    const value = formatValue(blocks.values[cell], blocks.dtype);
    const first = `[${selection.indexAt(top, left)}]`;
    if (!isReduced) return `${first} = ${value}`;
    return `${first} to [${selection.indexAt(bottom - 1, right - 1)}]: ${value}`;
  }

  /** @param {number} cell */
  function open(cell) {
    const [down, across] = spansOf(selection, blocks, cell);
    if (!isReduced) return change({ view: "table", row: `${down[0]}`, column: `${across[0]}` });
    const [high, wide] = [widened(down, selection.rows), widened(across, selection.columns)];
    // Rows that straddle two leading indices may be enclosed by nothing smaller than the whole.
    const nearer = [high, down].map((rows) => selection.around(rows, wide));
    const found = nearer.find(({ count }) => count < selection.count);
    change({ slice: (found ?? selection.around([down[0], down[0] + 1], wide)).text });
  }

  const map = plot({
    label: "Heat map. The arrow keys move between cells, and Enter opens one.",
    picture: canvas,
    across,
    down,
    columns,
    cells: blocks.values.length,
    widest: columns * LARGEST_CELL_PX,
    start: standout(blocks),
    describe,
    open,
  });
  styled(map.element, { maxHeight: `${rows * LARGEST_CELL_PX + 24}px` });

  /** @type {(key: string, choices: [string, string][], chosen: string) => HTMLElement} */
  const choice = (key, choices, chosen) =>
    select(choices, chosen, { id: key, onchange: ({ target }) => change({ [key]: target.value }) });
  /** @type {[string, string][]} */
  const kinds = Object.entries(REDUCTIONS).map(([key, reduction]) => [key, reduction.title]);
  const spreads = choice("colours", SPREADS, query.colours ?? "");
  const tools = h("div", { class: "tools" }, field("Colours", spreads));
  if (isReduced) tools.prepend(field("Blocks", choice("blocks", kinds, kind)));

  const block = `${formatCount(blocks.height)} × ${formatCount(blocks.width)}`;
  const meaning = isReduced
    ? `Each cell is the ${title} of a ${block} block. Click one to zoom in.`
    : "Each cell is one element. Click one to find it in the table.";
  return [
    h("div", { class: "heading" }, h("p", { class: "muted" }, meaning), tools),
    map.element,
    h("div", { class: "heading" }, map.readout, legend(blocks, scale)),
  ];
}
