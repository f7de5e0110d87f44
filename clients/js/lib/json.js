import { isList } from "./tensor.js";

/** A value that is already serialized as JSON. */
export class Json {
  /** @param {unknown} value Serialized at once, so the caller may change it afterwards. */
  constructor(value) {
    this.text = toJson(value);
  }
}

/** @type {(value: unknown) => value is Record<string, unknown>} */
export function isPlainObject(value) {
  // Finds Object.prototype by its depth, since a test runner may use several realms.
  const prototype = typeof value === "object" && value && Object.getPrototypeOf(value);
  return Boolean(prototype) && Object.getPrototypeOf(prototype) === null;
}

/**
 * Serializes as JSON. JSON.stringify would refuse a BigInt, write NaN as null, and pad a large
 * float with zeros, which the server would read as a different integer.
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
