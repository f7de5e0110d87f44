/** @typedef {Blob | ArrayBufferView | string | URL} FileOrPath A path needs Node. */

/** The module's name is a constant, so that a browser bundler does not try to resolve it. */
const NODE_FILES = "node:fs";

/**
 * Reads a file into a Blob with no media type, so the server detects the format from its bytes.
 * @param {FileOrPath} file
 */
export async function contentsOf(file) {
  if (typeof file !== "string" && !(file instanceof URL)) return new Blob([file]);
  const fs = await import(/* webpackIgnore: true */ /* @vite-ignore */ NODE_FILES);
  const pieces = [];
  for await (const piece of fs.createReadStream(file, { highWaterMark: 1 << 24 }))
    pieces.push(new Blob([piece]));
  return new Blob(pieces);
}
