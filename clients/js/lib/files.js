/** A file that the server reads: its bytes, and the options that say how to read it. */

import { importFromNode } from "./node.js";
import { checkOptions, WRITE_OPTIONS } from "./options.js";

/** @typedef {Blob | ArrayBufferView | string | URL} FileOrPath A path needs Node. */

/**
 * The query options of an upload. All but `dtype` and `cast` are for CSV.
 * @typedef {object} ReadOptions
 * @property {import("./tensor.js").Dtype} [dtype]
 * @property {import("./tensor.js").Dtype} [cast]
 * @property {readonly (string | number)[]} [columns] Names, or positions from 0.
 * @property {boolean} [header]
 * @property {string} [delimiter]
 * @property {string} [decimal]
 * @property {number} [skip]
 * @property {"skip" | "nan"} [blank]
 * @property {"skip" | "keep"} [total]
 */

/** @typedef {import("./transport.js").WriteOptions & ReadOptions} FileOptions */

/**
 * If a file was CSV, this tells what was read, and what was not.
 * @typedef {{ columns?: string[], skipped_columns?: string[], skipped_lines?: number }} CsvReport
 */

const CSV_OPTIONS = ["columns", "header", "delimiter", "decimal", "skip", "blank", "total"];
const READ_OPTIONS = ["dtype", "cast", ...CSV_OPTIONS];

/** A position goes as a range, since a column may be named by a number. */
const columnText = (/** @type {string | number} */ column) =>
  typeof column === "string" ? `"${column.replace(/"/g, '""')}"` : `${column}:${column + 1}`;

/**
 * Reads a file into a Blob with no media type, so the server detects the format from its bytes.
 * @param {FileOrPath} file
 */
export async function contentsOf(file) {
  if (typeof file !== "string" && !(file instanceof URL)) return new Blob([file]);
  const fs = await importFromNode("node:fs");
  const pieces = [];
  for await (const piece of fs.createReadStream(file, { highWaterMark: 1 << 24 }))
    pieces.push(new Blob([piece]));
  return new Blob(pieces);
}

/** @type {(file: FileOrPath, options?: FileOptions) => Promise<object>} */
export async function uploadOf(file, options = {}) {
  checkOptions(options, [...READ_OPTIONS, ...WRITE_OPTIONS]);
  const query = Object.fromEntries(
    Object.entries(options).filter(([key, value]) => READ_OPTIONS.includes(key) && value != null)
  );
  if (options.columns) query.columns = [options.columns].flat().map(columnText).join();
  return { ...options, query, body: await contentsOf(file) };
}
