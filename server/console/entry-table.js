/** Sessions or tensors as a table, which can be filtered, and ordered by size. */

import { button, h, nameOf } from "./dom.js";
import { formatBytes, formatShape } from "./format.js";
import { Listing } from "./listing.js";
import { links } from "./routes.js";
import { gauge } from "./status.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./lib/index.js").Descriptor} Descriptor */

/**
 * @template {{ name: string, bytes: number }} Entry
 * @param {object} kind
 * @param {string} kind.noun in the plural
 * @param {(entry: Entry) => string} kind.link
 * @param {[title: string, className: string, cell: (entry: Entry) => Child][]} kind.columns
 * @param {(entry: Entry) => Child[]} kind.actions
 */
export function entryTable({ noun, link, columns, actions }) {
  /** @type {Entry[]} */
  let byName = [];
  let largest = 0;
  let isBySize = false;

  const ordered = () => (isBySize ? [...byName].sort((a, b) => b.bytes - a.bytes) : byName);

  /** @type {(title: string, sizes: boolean) => HTMLElement} */
  function sortingHead(title, sizes) {
    const sort = () => {
      isBySize = sizes;
      listing.set(ordered(), 0);
    };
    const order = isBySize === sizes && (sizes ? "descending" : "ascending");
    const control = button(title, sort, { id: `by-${title}`, class: "plain" });
    return h("th", { "aria-sort": order, class: sizes && "number" }, control);
  }

  /** @param {Entry} entry */
  const row = (entry) =>
    h(
      "tr",
      {},
      h("td", { class: "grow" }, h("a", { href: link(entry) }, nameOf(entry.name))),
      ...columns.map(([, className, cell]) => h("td", { class: className }, cell(entry))),
      h("td", { class: "number" }, formatBytes(entry.bytes), gauge(entry.bytes / largest)),
      h("td", { class: "actions" }, ...actions(entry)),
    );

  /** @type {Listing<Entry>} */
  const listing = new Listing(noun, (page) => {
    const head = h(
      "tr",
      {},
      sortingHead("Name", false),
      ...columns.map(([title, className]) => h("th", { class: className }, title)),
      sortingHead("Size", true),
      h("th", { "aria-label": "Actions" }),
    );
    const body = h("tbody", {}, ...page.map(row));
    return h("table", { class: "entries", "aria-label": noun }, h("thead", {}, head), body);
  });
  listing.element.classList.add("card");

  return {
    filter: listing.filter,
    /** @param {Entry[]} entries */
    showing(entries) {
      byName = entries;
      largest = entries.reduce((most, entry) => Math.max(most, entry.bytes), 0);
      listing.set(ordered());
      return listing.element;
    },
  };
}

/**
 * @param {string} session
 * @param {string} noun in the plural
 * @param {(tensor: Descriptor) => Child[]} actions
 */
export function tensorTable(session, noun, actions) {
  return entryTable({
    noun,
    link: (/** @type {Descriptor} */ tensor) => links.tensor(session, tensor.name),
    columns: [
      ["Dtype", "muted optional", (tensor) => h("code", {}, tensor.dtype)],
      ["Shape", "optional", (tensor) => h("code", {}, formatShape(tensor.shape))],
    ],
    actions,
  });
}

/** @param {{ bytes: number }[]} entries */
export const totalBytes = (entries) => entries.reduce((sum, entry) => sum + entry.bytes, 0);
