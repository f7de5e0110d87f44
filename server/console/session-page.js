/** One session, and its tensors. */

import { events, exists, ifWritable, listTensors, mayWrite, server } from "./connection.js";
import { button, emptyState, facts, fill, h, nameOf } from "./dom.js";
import { downloadSession, downloadTensor } from "./download.js";
import { createTensor, deleteTensor } from "./edits.js";
import { entryTable, totalBytes } from "./entry-table.js";
import { formatBytes, formatCount, formatShape } from "./format.js";
import { load, succession } from "./loading.js";
import { links } from "./routes.js";
import { expiryOf, storageOf } from "./sessions-page.js";
import { upload } from "./upload.js";

/** @typedef {import("./lib/index.js").Descriptor} Descriptor */

/** @param {string} session */
function tensorTable(session) {
  return entryTable({
    noun: "tensors",
    link: (/** @type {Descriptor} */ tensor) => links.tensor(session, tensor.name),
    columns: [
      ["Dtype", "muted optional", (tensor) => h("code", {}, tensor.dtype)],
      ["Shape", "optional", (tensor) => h("code", {}, formatShape(tensor.shape))],
    ],
    actions: (tensor) => [
      button("Download", () => downloadTensor(session, tensor), {
        class: "quiet optional",
        "aria-label": `Download ${tensor.name}`,
      }),
      button("Delete", () => deleteTensor(session, tensor.name), {
        class: "quiet",
        "aria-label": `Delete ${tensor.name}`,
        ...ifWritable(),
      }),
    ],
  });
}

/** @param {string} session */
function uploadButton(session) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    upload(session, [...(picker.files ?? [])]);
    picker.value = ""; // or choosing the same file again would be no change
  });
  return [button("Upload", () => picker.click(), { class: "primary", ...ifWritable() }), picker];
}

/** @type {(name: string, lifetime: AbortSignal) => import("./routes.js").Page} */
export function sessionPage(name, lifetime) {
  const session = server.client.existingSession(name);
  const table = tensorTable(name);
  const about = h("div");
  const list = h("div", { class: "fills" });
  const nextSignal = succession(lifetime);
  /** @type {import("./lib/index.js").Descriptor[]} */
  let shown = [];

  function refresh() {
    const signal = nextSignal();
    load(list, signal, async () => {
      const asked = Promise.all([session.info(), listTensors(name, signal)]);
      const isThere = await exists(asked);
      signal.throwIfAborted();
      actions.hidden = subheading.hidden = !isThere;
      const [info, tensors] = await asked;
      shown = tensors;
      const figures = facts([
        ["Tensors", formatCount(tensors.length)],
        ["Size", formatBytes(totalBytes(tensors))],
        ["Storage", storageOf(info)],
        ["Expires", expiryOf(info)],
        ["Device", info.device],
      ]);
      fill(about, figures);
      if (tensors.length > 0) return [table.showing(tensors)];
      const advice = "Drop a CSV, npy, npz, safetensors or JSON file on this page.";
      return [emptyState("No tensors yet", mayWrite() && advice)];
    });
  }
  events.addEventListener("written", refresh, { signal: lifetime });
  refresh();

  const home = h("a", { href: links.sessions() }, "Sessions");
  const title = h("div", { class: "trail" }, home, h("h1", {}, nameOf(name)));
  const actions = h(
    "div",
    { class: "tools" },
    h("a", { class: "button", href: links.program(name) }, "Run a program"),
    button("Export", () => downloadSession(name, shown)),
    button("New tensor", () => createTensor(name), ifWritable()),
    ...uploadButton(name),
  );
  const tools = h("div", { class: "tools" }, table.filter, button("Refresh", refresh));
  const heading = h("header", { class: "heading" }, title, actions);
  const subheading = h("div", { class: "heading" }, about, tools);
  return { element: h("div", { class: "sheet" }, heading, subheading, list) };
}
