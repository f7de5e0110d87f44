/** A profile's parts as one list box, so that Tab passes hundreds of them in a step. */

import { field, fill, h, select, textInput } from "./dom.js";
import { formatBytes, formatCount, formatSeconds } from "./format.js";
import { matcher, pager } from "./listing.js";
import { refill } from "./loading.js";
import { gauge } from "./status.js";

/** @typedef {import("./profile.js").Part} Part */

const PAGE_PARTS = 500;
const COLOURED_KINDS = ["pipeline", "product", "map", "reduce"];

/** @type {Record<string, (a: Part, b: Part) => number>} */
const ORDERS = {
  start: (a, b) => a.number - b.number,
  time: (a, b) => b.seconds - a.seconds,
  memory: (a, b) => b.bytes - a.bytes,
};

/** @param {string} kind */
export const colourOf = (kind) => `kind-${COLOURED_KINDS.includes(kind) ? kind : "other"}`;

/** @param {string} kind */
export const swatchOf = (kind) => h("i", { class: `swatch ${colourOf(kind)}`, title: kind });

/** Each once, in the order of the steps. */
export const opsOf = (/** @type {Part} */ { kind, steps }) =>
  [...new Set(steps.map(({ op }) => op))].join(", ") || kind;

/** @param {Part} part */
const wordsOf = ({ kind, steps }) =>
  [kind, ...steps.flatMap(({ op, program, node }) => [op, program, node])].join(" ");

/** @type {(part: Part, most: { seconds: number, bytes: number }) => HTMLElement} */
function option(part, most) {
  const node = part.steps.find((step) => step.node)?.node;
  const label = h("span", {}, opsOf(part), node && " ", node && h("bdi", { class: "muted" }, node));
  return h(
    "div",
    { id: `part-${part.number}`, role: "option", class: colourOf(part.kind) },
    h("span", { class: "muted" }, formatCount(part.number)),
    swatchOf(part.kind),
    label,
    h("span", {}, formatSeconds(part.seconds), gauge(part.seconds / most.seconds)),
    h("span", { class: "bytes" }, formatBytes(part.bytes), gauge(part.bytes / most.bytes)),
  );
}

/** How far a key moves, as in a plot. */
function moveOf(/** @type {KeyboardEvent} */ { key, shiftKey, altKey, ctrlKey, metaKey }) {
  const stride = shiftKey ? 10 : 1;
  /** @type {Record<string, number | undefined>} */
  const moves = { ArrowUp: -stride, ArrowDown: stride, PageUp: -10, PageDown: 10 };
  Object.assign(moves, { Home: -Infinity, End: Infinity });
  return altKey || ctrlKey || metaKey ? undefined : moves[key];
}

export class PartList {
  #offered;
  /** @type {Part[]} */
  #found = [];
  #first = 0;
  #place = 0;
  #most;
  #onChosen;
  #filter = textInput({
    type: "search",
    "aria-label": "Filter parts",
    placeholder: "Filter by op or node",
    oninput: () => this.#find(),
  });
  #order = select(Object.keys(ORDERS), "start", { onchange: () => this.#find() });
  #box = h("div", { class: "parts", role: "listbox", tabindex: 0, "aria-label": "Parts" });
  #pages = h("div");

  /**
   * @param {Part[]} parts
   * @param {(part: Part | undefined) => void} onChosen
   */
  constructor(parts, onChosen) {
    this.#offered = parts;
    this.#onChosen = onChosen;
    const largest = (/** @type {"seconds" | "bytes"} */ key) =>
      parts.reduce((most, part) => Math.max(most, part[key]), 0);
    this.#most = { seconds: largest("seconds"), bytes: largest("bytes") };
    this.#box.addEventListener("keydown", (event) => {
      const move = moveOf(event);
      if (move === undefined) return;
      event.preventDefault();
      this.#moveTo(this.#place + move);
    });
    this.tools = h("div", { class: "heading" }, this.#filter, field("Order by", this.#order));
    this.element = h("div", {}, this.#box, this.#pages);
    this.#find();
  }

  /** @param {Part[]} parts */
  show(parts) {
    this.#offered = parts;
    this.#find();
  }

  /** One that the filters keep out of the list is still described. */
  choose(/** @type {Part} */ part) {
    const place = this.#found.indexOf(part);
    if (place >= 0) this.#moveTo(place);
    else this.#select(part);
    this.#box.focus({ preventScroll: true });
  }

  #find() {
    const matches = matcher(this.#filter.value);
    this.#found = this.#offered.filter((part) => matches(wordsOf(part)));
    this.#found.sort(ORDERS[this.#order.value]);
    this.#turn(0);
    this.#moveTo(0);
  }

  /** @param {number} first */
  #turn(first) {
    this.#first = first;
    const options = this.#found.slice(first, first + PAGE_PARTS).map((part, i) => {
      const element = option(part, this.#most);
      element.addEventListener("click", () => this.#moveTo(first + i));
      return element;
    });
    const none = options.length === 0 && h("p", { class: "muted" }, "No parts match");
    fill(this.#box, ...options, none);
    const page = { first, size: PAGE_PARTS, total: this.#found.length };
    refill(this.#pages, pager("parts", page, (to) => this.#moveTo(to)));
  }

  /** @param {number} place */
  #moveTo(place) {
    this.#place = Math.max(0, Math.min(place, this.#found.length - 1));
    const first = this.#place - (this.#place % PAGE_PARTS);
    if (first !== this.#first) this.#turn(first);
    this.#select(this.#found[this.#place]);
  }

  /** @param {Part | undefined} part */
  #select(part) {
    const box = this.#box;
    box.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const row = /** @type {HTMLElement | null} */ (box.querySelector(`#part-${part?.number}`));
    box.setAttribute("aria-activedescendant", row?.id ?? "");
    if (row) {
      row.ariaSelected = "true";
      // scrollIntoView would move the page too, away from the timeline or the filter.
      const lowest = row.offsetTop + row.offsetHeight - box.clientHeight;
      box.scrollTop = Math.max(lowest, Math.min(box.scrollTop, row.offsetTop));
    }
    this.#onChosen(part);
  }
}
