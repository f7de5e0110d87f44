/** Long lists of named things. Only one page of them is ever in the document. */

import { button, emptyState, fill, h, textInput } from "./dom.js";
import { formatCount } from "./format.js";
import { refill } from "./loading.js";

/** @typedef {import("./dom.js").Child} Child */

const PAGE_ENTRIES = 200;

/**
 * @param {string} noun in the plural
 * @param {{ first: number, size: number, total: number }} page
 * @param {(first: number) => void} turn
 */
export function pager(noun, { first, size, total }, turn) {
  /** @type {(sign: string, word: string, to: number) => HTMLElement} */
  const step = (sign, word, to) => {
    // A disabled button would drop the focus at the last page.
    const isIdle = to === first;
    return button(sign, () => isIdle || turn(to), {
      id: `${word}-${noun}`,
      "aria-label": `${word} ${noun}`,
      "aria-disabled": isIdle && "true",
      title: `${word} ${noun}`,
    });
  };
  const last = Math.floor((total - 1) / size) * size;
  const range = `${formatCount(first + 1)}–${formatCount(Math.min(first + size, total))}`;
  const steps = [
    step("«", "First", 0),
    step("‹", "Previous", Math.max(first - size, 0)),
    step("›", "Next", first + size < total ? first + size : first),
    step("»", "Last", Math.max(last, first)),
  ];
  const text = h("span", {}, `${range} of ${formatCount(total)} ${noun}`);
  return total > size && h("div", { class: "pager" }, text, h("span", {}, ...steps));
}

/** A test of whether a text has every word of a query. */
export function matcher(/** @type {string} */ query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => words.every((word) => text.toLowerCase().includes(word));
}

/** A search box, in which Enter follows the first link that it found. */
export function searchBox(
  /** @type {string} */ label,
  /** @type {HTMLElement} */ results,
  /** @type {() => void} */ oninput,
) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Enter" && results.querySelector("a")?.click();
  return textInput({ type: "search", "aria-label": label, placeholder: label, oninput, onkeydown });
}

/** @template {{ name: string }} Entry */
export class Listing {
  /** @type {Entry[]} */
  #entries = [];
  #first = 0;
  #noun;
  #draw;

  /**
   * @param {string} noun in the plural
   * @param {(page: Entry[]) => Child} draw
   */
  constructor(noun, draw) {
    this.#noun = noun;
    this.#draw = draw;
    this.element = h("div", { class: "listing" });
    this.filter = searchBox(`Filter ${noun}`, this.element, () => this.#turn(0));
  }

  /** @param {Entry[]} entries */
  set(entries, first = this.#first) {
    const scrolled = this.element.firstElementChild?.scrollTop ?? 0;
    this.#entries = entries;
    this.#turn(first);
    this.element.firstElementChild?.scrollTo(0, scrolled);
  }

  /** Turns to the page that has `name`, if the filter lets it through. */
  reveal(/** @type {string} */ name) {
    const place = this.#matches().findIndex((entry) => entry.name === name);
    const first = place - (place % PAGE_ENTRIES);
    if (place >= 0 && first !== this.#first) this.#turn(first);
  }

  #matches() {
    const matches = matcher(this.filter.value);
    return this.#entries.filter((entry) => matches(entry.name));
  }

  /** @param {number} first */
  #turn(first) {
    const found = this.#matches();
    this.#first = first < found.length ? first : 0;
    if (found.length === 0) return fill(this.element, emptyState(`No ${this.#noun} match`));
    const page = { first: this.#first, size: PAGE_ENTRIES, total: found.length };
    const entries = found.slice(page.first, page.first + page.size);
    const list = h("div", { class: "scroll" }, this.#draw(entries));
    refill(this.element, list, pager(this.#noun, page, (to) => this.#turn(to)));
  }
}
