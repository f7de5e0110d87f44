/** A page of elements. Only that page is fetched. */

import { h, styled } from "./dom.js";
import { formatValue, isFloat } from "./format.js";
import { pager } from "./listing.js";
import { unravel } from "./selection.js";
import { elementsOf } from "./summary.js";

/** @typedef {import("./summary.js").Subject} Subject */
/** @typedef {import("./inspector.js").Context} Context */

const PAGE_ROWS = 64;
const PAGE_COLUMNS = 32;
const VECTOR_WIDTH = 10;
const VECTOR_PAGE = 500;

/**
 * @typedef {object} Sheet
 * @property {import("./lib/index.js").Expression} elements in reading order
 * @property {string[]} rowLabels
 * @property {string[]} columnLabels
 * @property {import("./dom.js").Child[]} pagers
 */

/** @type {(wanted: string | undefined, size: number, total: number) => number[]} */
function placesFrom(wanted, size, total) {
  const first = Math.min(Math.max(Math.floor(Number(wanted)) || 0, 0), total - 1);
  return Array.from({ length: Math.min(size, total - first) }, (_, i) => first + i);
}

/** @type {(subject: Subject, context: Context) => Sheet} */
function matrixSheet(subject, { query, change }) {
  const { selection } = subject;
  const rows = placesFrom(query.row, PAGE_ROWS, selection.rows);
  const columns = placesFrom(query.column, PAGE_COLUMNS, selection.columns);

  // A page's rows need not be a slice of the leading dims, so they are gathered.
  const leading = selection.shape.slice(0, -1);
  const places = rows.map((row) => unravel(row, leading));
  const indices = leading.map((_, dim) => places.map((place) => place[dim]));
  const strip = elementsOf(subject).slice(`..., ${columns[0]}:${columns[0] + columns.length}`);
  const down = { first: rows[0], size: PAGE_ROWS, total: selection.rows };
  const across = { first: columns[0], size: PAGE_COLUMNS, total: selection.columns };
  return {
    elements: strip.index(indices),
    rowLabels: rows.map((row) => selection.rowIndices(row).join(", ")),
    columnLabels: columns.map((column) => String(selection.columnIndex(column))),
    pagers: [
      pager("rows", down, (first) => change({ row: String(first) })),
      pager("columns", across, (first) => change({ column: String(first) })),
    ],
  };
}

/**
 * Wrapped, so an element's index is its row's label plus its column's.
 * @type {(subject: Subject, context: Context) => Sheet}
 */
function vectorSheet(subject, { query, change }) {
  const { selection } = subject;
  const places = placesFrom(query.column, VECTOR_PAGE, selection.count);
  const offsets = places.slice(0, VECTOR_WIDTH).map((_, i) => i * selection.kept[0].step);
  const page = { first: places[0], size: VECTOR_PAGE, total: selection.count };
  const starts = places.filter((_, i) => i % VECTOR_WIDTH === 0);
  return {
    elements: elementsOf(subject).slice(`${places[0]}:${places[0] + places.length}`),
    rowLabels: starts.map((place) => String(selection.columnIndex(place))),
    columnLabels: offsets.map((offset) => (offset < 0 ? String(offset) : `+${offset}`)),
    pagers: [pager("elements", page, (first) => change({ column: String(first) }))],
  };
}

/** @type {(page: import("./lib/index.js").Tensor, width: number) => HTMLElement[]} */
function cellsOf(page, width) {
  /** @type {import("./format.js").Value[]} */
  const values = page.toArray();
  const texts = values.map((value) => formatValue(value, page.dtype));

  // Padding after the shorter fractions lines up the points in a column.
  const tails = texts.map((text) => /\d([.e].*)/.exec(text)?.[1].length ?? 0);
  const longest = Array(width).fill(0);
  tails.forEach((tail, i) => (longest[i % width] = Math.max(longest[i % width], tail)));
  return values.map((value, i) => {
    const isSpecial = !Number.isFinite(Number(value));
    const cell = h("td", { class: isSpecial ? "special" : !value && "muted" }, texts[i]);
    const padding = isSpecial ? 0 : longest[i % width] - tails[i];
    return padding ? styled(cell, { paddingRight: `${padding + 1}ch` }) : cell;
  });
}

/** @type {import("./inspector.js").View} */
export async function tableView(subject, context) {
  const { signal } = context;
  const rank = subject.selection.shape.length;
  if (rank === 0) {
    const only = await elementsOf(subject).get({ signal });
    return [h("p", { class: "card scalar" }, formatValue(only.item(), only.dtype))];
  }

  const sheet = (rank === 1 ? vectorSheet : matrixSheet)(subject, context);
  const page = await sheet.elements.flatten().get({ signal });
  const width = sheet.columnLabels.length;
  const cells = cellsOf(page, width);
  const rows = sheet.rowLabels.map((label, i) =>
    h("tr", {}, h("th", { scope: "row" }, label), ...cells.slice(i * width, (i + 1) * width)),
  );
  const labels = sheet.columnLabels.map((label) => h("th", { scope: "col" }, label));
  const head = h("thead", {}, h("tr", {}, h("th", { "aria-label": "Index" }), ...labels));
  const kind = isFloat(page.dtype) ? "elements floats" : "elements";
  const table = h("table", { class: kind }, head, h("tbody", {}, ...rows));
  const frame = { class: "card scroll", tabindex: 0, role: "group", "aria-label": "Elements" };
  return [h("div", frame, table), h("div", { class: "pagers" }, ...sheet.pagers)];
}
