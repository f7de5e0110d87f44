import { isList } from "./tensor.js";

/** Text that is JSON already. */
export class Json {
  /** @param {unknown} value which may change afterwards */
  constructor(value) {
    this.text = toJson(value);
  }
}

/** @type {(value: unknown) => value is Record<string, unknown>} */
export function isPlainObject(value) {
  // Object.prototype is found by its place, since a test runner may have two of them.
  const prototype = typeof value === "object" && value && Object.getPrototypeOf(value);
  return Boolean(prototype) && Object.getPrototypeOf(prototype) === null;
}

/**
 * JSON.stringify refuses a BigInt, writes NaN as null, and pads a large float with zeros, which
 * would read as another integer.
 * @type {(value: any) => string}
 */
export function toJson(value) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER)
    return value.toExponential();
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  if (Array.isArray(value) && value.includes(undefined))
    throw new TypeError(`element ${value.findIndex((item) => item === undefined)} is undefined`);
  if (isList(value)) return `[${Array.from(/** @type {unknown[]} */ (value), toJson)}]`;
  if (value instanceof Json) return value.text;
  if (isPlainObject(value))
    return `{${Object.entries(value).map(([key, item]) => `${toJson(key)}:${toJson(item)}`)}}`;
  if (value == null || ["string", "boolean"].includes(typeof value))
    return JSON.stringify(value ?? null);
  const hint = value.then ? "await it first" : "use an array, or stack() to join tensors";
  throw new TypeError(`a ${value.constructor?.name} stands where only plain numbers can; ${hint}`);
}
