/** One session, with its tensors and its programs. */

import { events, exists, ifWritable, listTensors, mayWrite, server } from "./connection.js";
import { button, emptyState, facts, fill, h, markCurrent, nameOf } from "./dom.js";
import { downloadSession, downloadTensor } from "./download.js";
import { createTensor, deleteTensor } from "./edits.js";
import { tensorTable } from "./entry-table.js";
import { formatBytes, formatCount } from "./format.js";
import { load, succession } from "./loading.js";
import { programTable } from "./program-table.js";
import { listPrograms } from "./programs.js";
import { links } from "./routes.js";
import { expiryOf, storageOf } from "./sessions-page.js";
import { upload } from "./upload.js";

/** @typedef {import("./lib/index.js").Descriptor} Descriptor */

/** @type {(session: string, tensor: Descriptor) => HTMLElement[]} */
const tensorActions = (session, tensor) => [
  button("Download", () => downloadTensor(session, tensor), {
    class: "quiet optional",
    "aria-label": `Download ${tensor.name}`,
  }),
  button("Delete", () => deleteTensor(session, tensor.name), {
    class: "quiet",
    "aria-label": `Delete ${tensor.name}`,
    ...ifWritable(),
  }),
];

/** @param {string} session */
function uploadButton(session) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    upload(session, [...(picker.files ?? [])]);
    picker.value = ""; // or choosing the same file again would be no change
  });
  return [button("Upload", () => picker.click(), { class: "primary", ...ifWritable() }), picker];
}

/** @type {(name: string, tensors: () => Descriptor[]) => HTMLElement} */
const sessionActions = (name, tensors) =>
  h(
    "div",
    { class: "tools" },
    h("a", { class: "button", href: links.program(name) }, "Run a program"),
    button("Export", () => downloadSession(name, tensors())),
    button("New tensor", () => createTensor(name), ifWritable()),
    ...uploadButton(name),
  );

/** @type {(info: import("./lib/index.js").SessionInfo) => HTMLElement} */
const figuresOf = (info) =>
  facts([
    ["Size", formatBytes(info.bytes)],
    ["Storage", storageOf(info)],
    ["Expires", expiryOf(info)],
    ["Device", info.device],
  ]);

/** A tab's link and filter, and the list that it shows. */
function tab(
  /** @type {string} */ title,
  /** @type {string} */ href,
  /** @type {HTMLElement} */ filter,
) {
  const count = h("small");
  const link = h("a", { href }, `${title} `, count);
  return { link, count, filter, list: h("div", { class: "fills" }) };
}

/** @type {(session: string) => ReturnType<typeof tab> & { refresh(signal: AbortSignal): void }} */
function programsTab(session) {
  const table = programTable(session);
  const own = tab("Programs", links.programs(session), table.filter);
  const refresh = (/** @type {AbortSignal} */ signal) =>
    load(own.list, signal, async () => {
      const programs = await listPrograms(session, signal);
      signal.throwIfAborted();
      fill(own.count, formatCount(programs.length));
      table.set(programs);
      if (programs.length > 0) return [table.element];
      const advice = "Drop an ONNX file on this page, or save a program from the editor.";
      return [emptyState("No programs yet", mayWrite() && advice)];
    });
  return { ...own, refresh };
}

/** @type {(name: string, lifetime: AbortSignal) => import("./routes.js").Page} */
export function sessionPage(name, lifetime) {
  const session = server.client.existingSession(name);
  const table = tensorTable(name, "tensors", (tensor) => tensorActions(name, tensor));
  const tensors = tab("Tensors", links.session(name), table.filter);
  const programs = programsTab(name);
  const about = h("div");
  const nextSignal = succession(lifetime);
  /** @type {Descriptor[]} */
  let shown = [];

  function refresh() {
    const signal = nextSignal();
    load(tensors.list, signal, async () => {
      const asked = Promise.all([session.info(), listTensors(name, signal)]);
      const isThere = await exists(asked);
      signal.throwIfAborted();
      actions.hidden = subheading.hidden = !isThere;
      const [info, listed] = await asked;
      shown = listed;
      fill(about, figuresOf(info));
      fill(tensors.count, formatCount(listed.length));
      if (listed.length > 0) return [table.showing(listed)];
      const advice = "Drop a CSV, npy, npz, safetensors or JSON file on this page.";
      return [emptyState("No tensors yet", mayWrite() && advice)];
    });
    programs.refresh(signal);
  }
  events.addEventListener("written", refresh, { signal: lifetime });
  refresh();

  const home = h("a", { href: links.sessions() }, "Sessions");
  const title = h("div", { class: "trail" }, home, h("h1", {}, nameOf(name)));
  const actions = sessionActions(name, () => shown);
  const tabs = h("nav", { class: "tabs", "aria-label": "Contents" }, tensors.link, programs.link);
  const [filter, list] = [h("div"), h("div", { class: "fills" })];
  const tools = h("div", { class: "tools" }, filter, button("Refresh", refresh));
  const heading = h("header", { class: "heading" }, title, actions);
  const subheading = h("div", { class: "heading" }, tabs, about, tools);
  return {
    element: h("div", { class: "sheet" }, heading, subheading, list),
    show({ kind }) {
      const current = kind === "programs" ? programs : tensors;
      markCurrent(tabs, current.link.getAttribute("href") ?? "");
      fill(filter, current.filter);
      fill(list, current.list);
    },
  };
}
