/** Stores files as tensors. The browser streams each from disk; only a header is read here. */

import { announceWrite, exists, listTensors, server, tensorPath } from "./connection.js";
import { ask } from "./dialog.js";
import { h, nameOf } from "./dom.js";
import { counted, formatBytes, formatCount } from "./format.js";
import { links } from "./routes.js";
import { transfer } from "./transfers.js";

/** @typedef {import("./transfers.js").Transfer} Transfer */
/** @typedef {import("./dom.js").Child} Child */

const MOST_HEADER_BYTES = 100_000_000;
const MOST_NAMES_SHOWN = 5;
const KEPT = "Not uploaded; nothing was replaced";

/**
 * So that a damaged file is refused as what it claims to be, and not as bad JSON.
 * @type {Record<string, string | undefined>}
 */
const MEDIA_TYPES = { npy: "application/x-npy", safetensors: "application/x-safetensors" };

/** One at a time, so that each file's question sees what the one before it stored. */
let queue = Promise.resolve();

/** The tensors of a safetensors file. Any other file has none, and is the server's to judge. */
async function namesIn(/** @type {File} */ file) {
  const start = await file.slice(0, 8).arrayBuffer();
  if (start.byteLength < 8) return [];
  const length = Number(new DataView(start).getBigUint64(0, true));
  if (length > Math.min(file.size, MOST_HEADER_BYTES)) return [];
  try {
    const header = JSON.parse(await file.slice(8, 8 + length).text());
    return Object.keys(header).filter((key) => key !== "__metadata__");
  } catch {
    return [];
  }
}

/** @type {(file: File, names: string[]) => Promise<boolean>} */
function mayReplace(file, names) {
  const items = names.slice(0, MOST_NAMES_SHOWN).map((name) => h("li", {}, nameOf(name)));
  const others = names.length - items.length;
  const more = others > 0 && h("li", {}, `and ${formatCount(others)} more`);
  return ask({
    title: `Replace ${counted(names.length, "tensor")}?`,
    body: [h("p", {}, nameOf(file.name), " would overwrite:"), h("ul", {}, ...items, more)],
    verb: "Replace",
    destroys: true,
  });
}

/** @param {File} file */
function mayReadNulls(file) {
  const why = " holds null, which is how pandas and JavaScript write a missing number.";
  const body = [h("p", {}, nameOf(file.name), why)];
  return ask({ title: "Read null as NaN?", body, verb: "Read as NaN" });
}

/** @param {Transfer} transfer */
function sending({ signal, progress, sent }) {
  /** @type {Transfer["progress"]} */
  const onUpload = (done, total) => {
    progress(done, total);
    if (done === total) sent();
  };
  return { signal, onUpload };
}

/** @type {(session: string, file: File, transfer: Transfer) => Promise<Child[]>} */
async function storeOne(session, file, transfer) {
  const [, name = file.name, suffix = ""] = /^(.+)\.(npy|json|safetensors)$/i.exec(file.name) ?? [];
  const type = MEDIA_TYPES[suffix.toLowerCase()];
  // Not a HEAD, which has no body to say what is wrong with a name.
  const numel = server.client.existingSession(session).tensor(name).numel();
  const replaces = await exists(numel.get({ signal: transfer.signal }));
  if (replaces && !(await mayReplace(file, [name]))) return [KEPT];

  // Someone else may take the name while the file is on its way.
  const headers = replaces ? undefined : { "If-None-Match": "*" };
  const contents = { ...sending(transfer), headers, body: new Blob([file], { type }) };
  const put = (/** @type {Record<string, string>} */ query) =>
    server.client.request("PUT", tensorPath(session, name), { ...contents, query });
  await put({}).catch(async (error) => {
    // The server's advice is about the query, which nobody can add to a dropped file.
    if (!suffix && [400, 415].includes(error.status))
      throw new Error("It is not a valid npy, safetensors or JSON file.");
    if (!error.message.includes("?null=nan")) throw error;
    if (!(await mayReadNulls(file))) throw new Error("Not uploaded, since it holds null.");
    await put({ null: "nan" });
  });
  return ["Stored as ", h("a", { href: links.tensor(session, name) }, nameOf(name))];
}

/** @type {(session: string, file: File, transfer: Transfer, of: string[]) => Promise<Child[]>} */
async function storeAll(session, file, transfer, names) {
  const present = new Set((await listTensors(session, transfer.signal)).map(({ name }) => name));
  const replaced = names.filter((name) => present.has(name));
  if (replaced.length > 0 && !(await mayReplace(file, replaced))) return [KEPT];

  const stored = await server.client.existingSession(session).importFile(file, sending(transfer));
  const link = h("a", { href: links.session(session) }, nameOf(session));
  return [`Stored ${counted(stored.length, "tensor")} in `, link];
}

/** @type {(session: string, file: File, transfer: Transfer) => Promise<Child[]>} */
async function store(session, file, transfer) {
  const limit = server.info.limits.max_request;
  if (file.size > limit) throw new Error(`This server takes up to ${formatBytes(limit)} at once.`);
  const names = await namesIn(file).catch(() => {
    throw new Error("It cannot be read. If it is a folder, drop the files that are in it.");
  });
  try {
    return await (names.length > 1
      ? storeAll(session, file, transfer, names)
      : storeOne(session, file, transfer));
  } finally {
    announceWrite(); // even a cancelled upload may have been committed
  }
}

/** @type {(session: string, files: File[]) => void} */
export function upload(session, files) {
  const { client } = server;
  for (const file of files) {
    const earlier = queue;
    const done = transfer(file.name, async (transfer) => {
      await new Promise((resolve) => {
        earlier.then(resolve);
        transfer.signal.addEventListener("abort", resolve);
      });
      transfer.signal.throwIfAborted();
      // Another tenant may have a session of this name.
      if (server.client !== client) throw new Error("Not uploaded, since the token has changed.");
      return store(session, file, transfer);
    });
    queue = earlier.then(() => done);
  }
}
