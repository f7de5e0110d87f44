/** Stores files as tensors or models. The browser streams each from disk; only a header is read. */

import {
  announceWrite,
  exists,
  listTensors,
  server,
  sessionPath,
  tensorPath,
  textOf,
} from "./connection.js";
import { csvQuestion } from "./csv-options.js";
import { ask } from "./dialog.js";
import { field, h, nameOf, textInput } from "./dom.js";
import { counted, formatBytes, formatCount } from "./format.js";
import { claimName, programPath } from "./programs.js";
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
const MEDIA_TYPES = {
  npy: "application/x-npy",
  npz: "application/x-npz",
  safetensors: "application/x-safetensors",
  json: "application/json",
  csv: "text/csv",
  tsv: "text/csv",
  onnx: "application/x-onnx",
};

/** @param {File} file */
function partsOfName(file) {
  const parts = /^(.+)\.(npy|npz|json|safetensors|csv|tsv|onnx)(\.gz)?$/i.exec(file.name);
  return { stem: parts?.[1] ?? file.name, type: MEDIA_TYPES[parts?.[2].toLowerCase() ?? ""] };
}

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

/** Only the server can find the names in an archive, or in a header. */
function mayReplaceUnknown(/** @type {File} */ file) {
  const body = [h("p", {}, nameOf(file.name), " will overwrite any tensor of the same name.")];
  return ask({ title: "Replace tensors of the same names?", body, verb: "Upload", destroys: true });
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

/** What the server made of a CSV file, so that nothing is left out unseen. */
function csvReport(/** @type {import("./lib/files.js").CsvReport} */ reply) {
  const { columns, skipped_columns: skipped = [], skipped_lines: lines = 0 } = reply;
  if (!columns) return [];
  const listed = (/** @type {string[]} */ names) => {
    const others = names.length - MOST_NAMES_SHOWN;
    const shown = names.slice(0, MOST_NAMES_SHOWN).flatMap((name) => [", ", nameOf(name)]);
    return [...shown.slice(1), others > 0 && ` and ${formatCount(others)} more`];
  };
  return [
    ". Columns: ",
    ...listed(columns),
    ...(skipped.length > 0 ? [". Left out: ", ...listed(skipped)] : []),
    lines > 0 && `. Skipped ${counted(lines, "line")} with no data`,
  ];
}

/**
 * @typedef {object} Upload
 * @property {string} session
 * @property {File} file
 * @property {Transfer} transfer
 * @property {Record<string, string>} [query]
 */

/** @type {(method: string, path: string, of: Upload, headers?: {}) => Promise<any>} */
async function send(method, path, { file, transfer, query }, headers = {}) {
  const body = new Blob([file], { type: partsOfName(file).type });
  const contents = { ...sending(transfer), headers, query, body };
  return JSON.parse(textOf(await server.client.request(method, path, contents)));
}

/** @type {(given: Upload) => Promise<Child[]>} */
async function storeOne(given) {
  const { session, file, transfer } = given;
  const { stem: name, type } = partsOfName(file);
  // Not a HEAD, which has no body to say what is wrong with a name.
  const numel = server.client.existingSession(session).tensor(name).numel();
  const replaces = await exists(numel.get({ signal: transfer.signal }));
  if (replaces && !(await mayReplace(file, [name]))) return [KEPT];

  // Someone else may take the name while the file is on its way.
  const headers = replaces ? undefined : { "If-None-Match": "*" };
  const path = tensorPath(session, name);
  const reply = await send("PUT", path, given, headers).catch(async (error) => {
    // The server's advice is about the query, which nobody can add to a dropped file.
    if (!type && [400, 415].includes(error.status))
      throw new Error("It is not a valid CSV, npy, npz, safetensors or JSON file.");
    if (!error.message.includes("?null=nan")) throw error;
    if (!(await mayReadNulls(file))) throw new Error("Not uploaded, since it holds null.");
    return send("PUT", path, { ...given, query: { null: "nan" } }, headers);
  });
  const link = h("a", { href: links.tensor(session, name) }, nameOf(name));
  return ["Stored as ", link, ...csvReport(reply)];
}

/** @type {(given: Upload, names?: string[]) => Promise<Child[]>} */
async function storeAll(given, names = undefined) {
  const { session, file, transfer } = given;
  const present = new Set((await listTensors(session, transfer.signal)).map(({ name }) => name));
  const replaced = names?.filter((name) => present.has(name)) ?? [];
  if (replaced.length > 0 && !(await mayReplace(file, replaced))) return [KEPT];
  if (!names && present.size > 0 && !(await mayReplaceUnknown(file))) return [KEPT];

  const reply = await send("POST", `${sessionPath(session)}/tensors`, given);
  const link = h("a", { href: links.session(session) }, nameOf(session));
  return [`Stored ${counted(reply.tensors.length, "tensor")} in `, link, ...csvReport(reply)];
}

/** Asks again for as long as the server has a way out to offer. */
async function storeCsv(/** @type {Upload} */ given) {
  const askHow = csvQuestion(given.file);
  for (let refusal, reading; (reading = await askHow(refusal)); ) {
    try {
      const stated = { ...given, query: reading.query };
      return await (reading.isMatrix ? storeOne(stated) : storeAll(stated));
    } catch (/** @type {any} */ error) {
      if (error.status !== 422) throw error;
      refusal = error;
    }
  }
  return [KEPT];
}

/** @type {(given: Upload) => Promise<Child[]>} */
async function storeModel(given) {
  const { session, file } = given;
  const name = textInput({ required: true, value: partsOfName(file).stem });
  const body = [h("p", {}, nameOf(file.name), `, ${formatBytes(file.size)}`), field("Name", name)];
  let headers;
  const act = async () => (headers = await claimName(session, name.value));
  if (!(await ask({ title: "Import an ONNX model", body, verb: "Upload", act }))) return [KEPT];

  const { weights } = await send("PUT", programPath(session, name.value), given, headers);
  const link = h("a", { href: links.storedProgram(session, name.value) }, nameOf(name.value));
  return ["Stored as the program ", link, `, with ${counted(weights.length, "weight")}`];
}

/** @type {(given: Upload) => Promise<Child[]>} */
async function store(given) {
  const { file } = given;
  const limit = server.info.limits.max_request;
  if (file.size > limit) throw new Error(`This server takes up to ${formatBytes(limit)} at once.`);
  const names = await namesIn(file).catch(() => {
    throw new Error("It cannot be read. If it is a folder, drop the files that are in it.");
  });
  try {
    const { type } = partsOfName(file);
    if (type === MEDIA_TYPES.onnx) return await storeModel(given);
    if (type === MEDIA_TYPES.csv) return await storeCsv(given);
    if (type === MEDIA_TYPES.npz) return await storeAll(given);
    return await (names.length > 1 ? storeAll(given, names) : storeOne(given));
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
      return store({ session, file, transfer });
    });
    queue = earlier.then(() => done);
  }
}
