/** A tensor's heading, slice box and figures, over one of its three views. */

import { announceWrite, events, ifWritable } from "./connection.js";
import { button, emptyState, facts, field, fill, form, h, nameOf, textInput } from "./dom.js";
import { downloadTensor } from "./download.js";
import { deleteTensor } from "./edits.js";
import { formatBytes, formatCount, formatShape } from "./format.js";
import { heatMapView } from "./heat-map-view.js";
import { histogramView } from "./histogram-view.js";
import { DTYPES } from "./lib/tensor.js";
import { explain, load, succession } from "./loading.js";
import { go, links } from "./routes.js";
import { Selection } from "./selection.js";
import { figuresOf, summarise } from "./summary.js";
import { tableView } from "./table-view.js";

/** @typedef {import("./routes.js").Route["query"]} Query */
/** @typedef {import("./summary.js").Subject} Subject */
/** @typedef {import("./summary.js").Summary} Summary */

/**
 * @typedef {object} Context
 * @property {Query} query
 * @property {(changes: Query) => void} change Goes to the same view, with another query.
 * @property {(changes: Query) => void} note Puts in the URL what the view has already shown.
 * @property {() => Promise<Summary>} summary
 * @property {AbortSignal} signal
 */

/** @typedef {(subject: Subject, context: Context) => Promise<import("./dom.js").Child[]>} View */

/** @type {[key: string, title: string, view: View][]} */
const VIEWS = [
  ["table", "Table", tableView],
  ["map", "Heat map", heatMapView],
  ["histogram", "Histogram", histogramView],
];

/** Keeps the height of a line. */
const BLANK = "\u00a0";

/**
 * @param {import("./lib/index.js").Session} session
 * @param {string} name
 * @param {AbortSignal} lifetime
 */
export function inspector(session, name, lifetime) {
  const about = h("p", { class: "muted code" }, BLANK);
  const slice = textInput({ class: "code", placeholder: "such as 0:10, ::2" });
  const tabs = VIEWS.map(([, title]) => h("a", {}, title));
  const figures = h("div", { class: "figures" });
  const panel = h("section", { class: "panel fills" });
  const downloader = button("Download", download);
  const nextSignal = succession(lifetime);
  const nextSummarySignal = succession(lifetime);

  /** @type {Query} */
  let query = {};
  /** @type {Subject & { slice?: string } | undefined} */
  let shown;
  /** @type {{ key: string, result: Promise<Summary> } | undefined} */
  let summarised;

  /** @type {(changes: Query) => string} */
  const linkWith = (changes) => {
    // A place in one slice means nothing in another.
    const reset = "slice" in changes && { row: "", column: "" };
    return links.tensor(session.name, name, { ...query, ...reset, ...changes });
  };
  const change = (/** @type {Query} */ changes) => go(linkWith(changes));

  /** @param {Query} changes */
  function note(changes) {
    query = { ...query, ...changes };
    history.replaceState(null, "", linkWith({}));
    VIEWS.forEach(([view], i) => (tabs[i].href = linkWith({ view })));
  }

  /** Computed once for a slice of a version, however the views change. */
  function summaryOf(/** @type {Subject} */ subject) {
    const key = keyOf(subject);
    if (summarised?.key === key) return summarised.result;
    const signal = nextSummarySignal();
    const result = summarise(subject, signal);
    summarised = { key, result };
    result.then(
      (summary) => signal.aborted || showFigures(subject, figuresOf(summary, subject.tensor.dtype)),
      (error) => {
        if (signal.aborted) return;
        summarised = undefined;
        showFigures(subject, [["No statistics", explain(error)]]);
      },
    );
    return result;
  }

  /** @type {(subject: Subject, more: [string, string][]) => void} */
  function showFigures({ selection }, more) {
    const shape = formatShape(selection.shape);
    fill(figures, facts([["Shape", shape], ["Elements", formatCount(selection.count)], ...more]));
  }

  function forgetFigures() {
    nextSummarySignal();
    summarised = undefined;
    fill(figures);
  }

  /** @type {(signal: AbortSignal) => Promise<Subject>} */
  async function find(signal) {
    const text = query.slice ?? "";
    const tensor = await session.describe(name);
    signal.throwIfAborted();
    fill(about, `${tensor.dtype} ${formatShape(tensor.shape)} · ${formatBytes(tensor.bytes)}`);
    // The server is the judge of a slice, and counting one computes nothing.
    if (text) await session.tensor(name).slice(text).numel().get({ signal });
    signal.throwIfAborted();
    return { session, tensor, selection: Selection.parse(text, tensor.shape) };
  }

  function refresh() {
    const signal = nextSignal();
    const [, title, view] = VIEWS.find(([key]) => key === query.view) ?? VIEWS[0];
    VIEWS.forEach(([key, own], i) => {
      tabs[i].href = linkWith({ view: key });
      tabs[i].setAttribute("aria-current", String(own === title));
    });
    panel.setAttribute("aria-label", title);
    slice.removeAttribute("aria-invalid");

    load(panel, signal, async () => {
      const subject = await find(signal).catch((error) => {
        signal.throwIfAborted();
        shown = undefined;
        downloader.ariaDisabled = "true";
        if (error.status === 404) fill(about, BLANK);
        forgetFigures();
        slice.setAttribute("aria-invalid", String(error.param === "slice"));
        throw error;
      });
      shown = { ...subject, slice: query.slice };
      downloader.ariaDisabled = null;
      if (summarised?.key !== keyOf(subject)) {
        forgetFigures();
        showFigures(subject, []);
      }
      if (subject.selection.count === 0) return [emptyState("No elements", "A dim has size 0.")];

      // The view goes first, so that it does not wait behind the statistics.
      const summary = () => summaryOf(subject);
      const children = await view(subject, { query, change, note, summary, signal });
      if (!signal.aborted) summary();
      return children;
    });
  }
  events.addEventListener("written", refresh, { signal: lifetime });

  function download() {
    if (!shown) return;
    const { tensor, selection, slice } = shown;
    const bytes = selection.count * DTYPES[tensor.dtype].array.BYTES_PER_ELEMENT;
    downloadTensor(session.name, { ...tensor, shape: selection.shape, bytes, slice });
  }

  async function remove() {
    if (await deleteTensor(session.name, name)) go(links.session(session.name));
  }

  const actions = h(
    "div",
    { class: "tools" },
    button("Refresh", announceWrite), // which the list beside it hears too
    downloader,
    button("Delete", remove, ifWritable()),
  );
  const applySlice = () => change({ slice: slice.value.trim().replace(/^\[(.*)\]$/, "$1") });
  const controls = h(
    "div",
    { class: "heading" },
    h("nav", { class: "tabs", "aria-label": "Views" }, ...tabs),
    form(applySlice, "tools slice", field("Slice", slice), h("button", {}, "Apply")),
  );
  const title = h("div", {}, h("h1", {}, nameOf(name)), about);
  const heading = h("header", { class: "heading" }, title, actions);

  return {
    name,
    element: h("div", { class: "sheet wide" }, heading, controls, figures, panel),
    /** @param {Query} next */
    show(next) {
      if (next.slice !== query.slice) slice.value = next.slice ?? "";
      query = next;
      refresh();
    },
  };
}

/** @param {Subject} subject */
const keyOf = ({ tensor, selection }) => `${tensor.version} ${selection.text}`;
