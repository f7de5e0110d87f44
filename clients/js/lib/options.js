import { isPlainObject } from "./json.js";

export const CALL_OPTIONS = ["signal", "onUpload", "onDownload"];
export const RUN_OPTIONS = [...CALL_OPTIONS, "onProfile"];
export const WRITE_OPTIONS = [...CALL_OPTIONS, "idempotencyKey"];
export const CONVERSION_OPTIONS = ["dtype", "shape"];

/**
 * Throws for an unknown option, since ignoring one would silently change a result.
 * @param {unknown} options
 * @param {readonly string[]} known
 */
export function checkOptions(options, known) {
  if (options === undefined) return;
  const usage = `an object of options, which are ${known.join(", ")}`;
  if (!isPlainObject(options)) throw new TypeError(`this takes ${usage}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) throw new TypeError(`there is no option "${unknown}" here; this takes ${usage}`);
}
