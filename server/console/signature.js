/** What a stored program takes and gives, and a call that fits. */

import { h, nameOf } from "./dom.js";

/** @typedef {import("./programs.js").Program} Program */
/** @typedef {import("./programs.js").TensorType} TensorType */
/** @typedef {[name: string, type: TensorType]} Entry */

const MOST_ENTRIES_IN_A_LIST = 4;
const MOST_NESTED_ELEMENTS = 1000;
/** More would make the editor slow. An image of 3 × 384 × 384 is within it. */
const MOST_ELEMENTS = 500_000;
const ELEMENTS_IN_A_LINE = 500;

/** @type {(program: Program) => Entry[]} */
const resultsOf = (program) => program.return.map((name) => [name, program.results[name]]);

/** @type {(type: TensorType, ifUntold: string) => HTMLElement} */
function typeOf({ dtype, shape }, ifUntold) {
  const sizes = shape?.map((dim) => (typeof dim === "string" ? nameOf(dim) : `${dim ?? "?"}`));
  const dims = sizes?.flatMap((size) => [", ", size]);
  const parts = [dtype, dtype && dims && " ", ...(dims ? ["[", ...dims.slice(1), "]"] : [])];
  return h("code", { class: "muted" }, ...parts, !dtype && !dims && ifUntold);
}

/** @type {(entries: Entry[], most: number, ifUntold: string) => HTMLElement} */
function listOf(entries, most, ifUntold) {
  const item = (/** @type {Entry} */ [name, type]) =>
    h("li", {}, nameOf(name), " ", typeOf(type, ifUntold));
  const others = entries.length - most;
  const note = entries.length === 0 ? "nothing" : others > 0 && `and ${others} more`;
  const items = entries.slice(0, most).map(item);
  return h("ul", { class: "types" }, ...items, note && h("li", { class: "muted" }, note));
}

/** @type {(program: Program, isBrief?: boolean) => HTMLElement} */
export function signatureOf(program, isBrief = false) {
  const most = isBrief ? MOST_ENTRIES_IN_A_LIST : Infinity;
  const parameters = listOf(Object.entries(program.parameters), most, "any");
  const results = listOf(resultsOf(program), most, "unknown");
  parameters.ariaLabel = "Parameters";
  results.ariaLabel = "Results";
  const arrow = h("span", { class: "muted", "aria-hidden": "true" }, "→");
  return h("div", { class: "mapping" }, parameters, arrow, results);
}

/** @param {Program} program */
export const tagsOf = ({ format, writes }) => [
  h("span", { class: "tag" }, format.toUpperCase()),
  writes && h("span", { class: "tag warning" }, "writes"),
];

/** @param {number[]} shape */
const countOf = (shape) => shape.reduce((count, size) => count * size, 1);

/** @type {(type: TensorType, free: number) => number[]} */
const shapeFor = ({ shape }, free) =>
  (shape ?? [null, null]).map((dim) => (typeof dim === "number" ? dim : free));

/** @type {(shape: number[], element: string) => string} */
const nested = ([size, ...rest], element) =>
  size === undefined ? element : `[${Array(size).fill(nested(rest, element)).join(", ")}]`;

/** Ones, which are valid as a mask, a divisor and nearly any index. */
function literalOf(/** @type {TensorType} */ { dtype }, /** @type {number[]} */ shape) {
  const element = dtype === "bool" ? "true" : "1";
  const count = countOf(shape);
  if (count > 0 && count <= MOST_NESTED_ELEMENTS) return nested(shape, element);
  const lines = [];
  for (let left = count; left > 0; left -= ELEMENTS_IN_A_LINE)
    lines.push(`\n      ${Array(Math.min(left, ELEMENTS_IN_A_LINE)).fill(element).join(",")}`);
  return `{"shape": [${shape.join(", ")}], "data": [${lines.join(",")}]}`;
}

/**
 * A body for a call. The `unwritten` arguments are too large for it, and name stored tensors.
 * @type {(program: Program) => { text: string, unwritten: string[] }}
 */
export function exampleCall({ parameters }) {
  const entries = Object.entries(parameters);
  // One size for every free dim keeps those of one name equal. With 2, the index 1 is within it.
  const isSmall = entries.every(([, type]) => countOf(shapeFor(type, 2)) <= MOST_NESTED_ELEMENTS);
  /** @type {string[]} */
  const unwritten = [];
  let room = MOST_ELEMENTS;
  const lines = entries.map(([name, type]) => {
    const [key, shape] = [JSON.stringify(name), shapeFor(type, isSmall ? 2 : 1)];
    const fits = countOf(shape) <= room;
    if (fits) room -= countOf(shape);
    else unwritten.push(name);
    return `\n    ${key}: ${fits ? literalOf(type, shape) : key}`;
  });
  return { text: `{\n  "inputs": {${lines.join(",")}${lines.length ? "\n  " : ""}}\n}`, unwritten };
}
