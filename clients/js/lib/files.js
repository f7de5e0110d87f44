import { importFromNode } from "./node.js";

/** @typedef {Blob | ArrayBufferView | string | URL} FileOrPath A path needs Node. */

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
