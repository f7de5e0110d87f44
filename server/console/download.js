/** Saves a tensor, a slice of one, or a session as a file. */

import { hasToken, server, sessionPath, tensorPath } from "./connection.js";
import { curlButton, curlCommand, urlOf } from "./curl.js";
import { ask } from "./dialog.js";
import { field, fill, h, nameOf, select } from "./dom.js";
import { totalBytes } from "./entry-table.js";
import { formatBytes } from "./format.js";
import { transfer } from "./transfers.js";

/** About the largest ArrayBuffer that browsers give. */
const MOST_BUFFERED_BYTES = 2e9;
const REVOKE_MS = 60_000;

/** @typedef {{ path: string, query: Record<string, string>, saveAs: string }} Download */

/** @type {(download: Download, bytes: number) => void} */
function save({ path, query, saveAs }, bytes) {
  const follow = (/** @type {string} */ href) => h("a", { href, download: saveAs }).click();

  // A link streams to disk, but cannot carry a token; with one, the file passes through memory.
  if (!hasToken()) return follow(urlOf(path, query));
  if (bytes > MOST_BUFFERED_BYTES)
    throw new Error("This is more than a browser tab can hold. Copy the curl command instead.");
  transfer(saveAs, async ({ signal, progress: onDownload }) => {
    const { body } = await server.client.request("GET", path, { query, signal, onDownload });
    const url = URL.createObjectURL(new Blob([body]));
    follow(url);
    setTimeout(() => URL.revokeObjectURL(url), REVOKE_MS);
    return [`Downloaded ${formatBytes(body.byteLength)}`];
  });
}

/**
 * @param {string} title
 * @param {{ name: string, bytes: number, path: string, slice?: string }} source
 * @param {string[]} formats
 */
function offer(title, { name, bytes, path, slice }, formats) {
  const format = select(formats, formats[0]);
  // A name may hold slashes, and be as long as a file's whole name may be.
  const stem = [...name.replace(/[/\\]/g, "_")].slice(0, 60).join("");
  /** @returns {Download} */
  const chosen = () => ({
    path,
    query: { format: format.value, ...(slice && { slice }) },
    saveAs: `${stem}.${format.value}`,
  });
  const curl = curlButton(() => curlCommand(chosen()));
  format.addEventListener("change", () => fill(curl.output));
  const what = h("p", {}, nameOf(name), slice && h("code", {}, `[${slice}]`));
  what.append(`, ${formatBytes(bytes)}`);
  const body = [what, field("Format", format), h("div", {}, curl.button), curl.output];
  return ask({ title, body, verb: "Download", act: () => save(chosen(), bytes) });
}

/**
 * @param {string} session
 * @param {{ name: string, dtype: string, shape: number[], bytes: number, slice?: string }} tensor
 */
export function downloadTensor(session, tensor) {
  const numpy = tensor.dtype === "bfloat16" ? [] : ["npy", "npz"];
  const formats = [...numpy, "safetensors", "json", ...(tensor.shape.length > 2 ? [] : ["csv"])];
  return offer("Download", { ...tensor, path: tensorPath(session, tensor.name) }, formats);
}

/**
 * Offers only the formats that can hold the tensors, since a link cannot show an error.
 * @param {string} name
 * @param {import("./lib/index.js").Descriptor[]} tensors
 */
export function downloadSession(name, tensors) {
  const bytes = totalBytes(tensors);
  const rows = tensors[0]?.shape[0];
  const isTable = tensors.every(({ shape }) => shape.length === 1 && shape[0] === rows);
  const formats = [
    "safetensors",
    ...(tensors.some(({ dtype }) => dtype === "bfloat16") ? [] : ["npz"]),
    ...(isTable ? ["csv"] : []),
  ];
  return offer("Export", { name, bytes, path: `${sessionPath(name)}/tensors` }, formats);
}
