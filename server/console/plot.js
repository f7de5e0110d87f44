/** What the heat map and the histogram share: axes, and a cursor for the pointer and the keys. */

import { h, percent, styled } from "./dom.js";

/** @typedef {[fraction: number, label: string]} Tick */

/** The round step that cuts a span into at most `most` parts. */
export function roundStep(/** @type {number} */ span, /** @type {number} */ most) {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return power * ([1, 2, 5].find((factor) => span / (power * factor) <= most) ?? 10);
}

/** A long label that was centred on an end of the axis would stick out of the page. */
const alignmentOf = (/** @type {Tick} */ [at, label]) =>
  label.length > 3 && (at < 0.05 ? "first" : at > 0.95 && "last");

/** @type {(side: "left" | "top", ticks: Tick[]) => HTMLElement} */
export function axis(side, ticks) {
  const marks = ticks.map((tick) =>
    styled(h("span", { class: alignmentOf(tick) }, tick[1]), { [side]: percent(tick[0]) }),
  );
  const name = side === "left" ? "across" : "down";
  const element = h("div", { class: `axis ${name}`, "aria-hidden": "true" }, ...marks);
  const longest = Math.max(0, ...ticks.map(([, label]) => label.length));
  return side === "top" ? styled(element, { width: `${longest + 1}ch` }) : element;
}

/**
 * @param {object} plot
 * @param {string} plot.label
 * @param {HTMLElement} plot.picture
 * @param {Tick[]} plot.across
 * @param {Tick[]} plot.down
 * @param {number} plot.columns of cells
 * @param {number} plot.cells in reading order; the last row may be short
 * @param {number} plot.widest in pixels, so that a few cells are not stretched across the page
 * @param {number} plot.start The cell that the keys start from.
 * @param {(cell: number) => string} plot.describe
 * @param {(cell: number) => void} plot.open
 */
export function plot({ label, picture, across, down, columns, cells, widest, start, ...events }) {
  const { describe, open } = events;
  const rows = Math.ceil(cells / columns);
  const cursor = h("div", { class: "cursor" });
  const readout = h("output", { class: "readout code" });
  let current = start;

  /** @param {number} cell */
  function moveTo(cell) {
    current = Math.max(0, Math.min(cell, cells - 1));
    styled(cursor, {
      left: percent((current % columns) / columns),
      top: percent(Math.floor(current / columns) / rows),
      width: percent(1 / columns),
      height: percent(1 / rows),
    });
    readout.value = describe(current);
  }

  /** @param {MouseEvent} event */
  function follow({ clientX, clientY }) {
    const box = picture.getBoundingClientRect();
    /** @type {(part: number, count: number) => number} */
    const along = (part, count) => Math.max(0, Math.min(Math.floor(part * count), count - 1));
    const row = along((clientY - box.top) / box.height, rows);
    moveTo(row * columns + along((clientX - box.left) / box.width, columns));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const stride = event.shiftKey ? 10 : 1;
    const [row, column] = [Math.floor(current / columns), current % columns];
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowLeft: -Math.min(stride, column),
      ArrowRight: Math.min(stride, columns - 1 - column),
      ArrowUp: -Math.min(stride, row) * columns,
      ArrowDown: Math.min(stride, rows - 1 - row) * columns,
      Home: -cells,
      End: cells,
    };
    const move = moves[event.key];
    if (move !== undefined) moveTo(current + move);
    else if (event.key === "Enter") open(current);
    else return;
    event.preventDefault();
  }

  const onclick = (/** @type {MouseEvent} */ event) => {
    follow(event);
    open(current);
  };
  const role = { id: "plot", class: "area", tabindex: 0, role: "application", "aria-label": label };
  const area = h("div", { ...role, onpointermove: follow, onclick, onkeydown }, picture, cursor);
  moveTo(start);
  const element = h("div", { class: "plot" }, axis("top", down), area, axis("left", across));
  styled(element, { gridTemplateColumns: `max-content minmax(0, ${widest}px)` });
  return { element, readout };
}
