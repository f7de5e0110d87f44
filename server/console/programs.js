/** A session's stored programs: their routes, and the questions that come before changing one. */

import { announceWrite, server, sessionPath, textOf } from "./connection.js";
import { ask } from "./dialog.js";
import { h, nameOf } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {{ dtype?: string | null, shape?: (number | string | null)[] | null }} TensorType */

/**
 * @typedef {object} Program
 * @property {string} name
 * @property {string} version
 * @property {"json" | "onnx" | "unknown"} format
 * @property {boolean} writes
 * @property {number} steps
 * @property {string[]} weights
 * @property {Record<string, TensorType>} parameters
 * @property {Record<string, TensorType>} results
 * @property {string[]} return
 * @property {string} [source]
 */

/** @type {(session: string, name: string) => string} */
export function programPath(session, name) {
  // A URL would resolve these, and the request would go to the session itself.
  if ([".", ".."].includes(name)) throw new Error(`"${name}" is not a name`);
  return `${sessionPath(session)}/programs/${encodeURIComponent(name)}`;
}

/**
 * @param {string} session
 * @param {string} name
 * @param {AbortSignal} [signal]
 * @returns {Promise<Program>}
 */
export async function describeProgram(session, name, signal) {
  const reply = await server.client.request("GET", programPath(session, name), { signal });
  return JSON.parse(textOf(reply));
}

/** @type {(session: string, signal: AbortSignal) => Promise<Program[]>} */
export async function listPrograms(session, signal) {
  const path = `${sessionPath(session)}/programs`;
  const programs = [];
  for (let after; after !== null; ) {
    const reply = await server.client.request("GET", path, { query: { after }, signal });
    /** @type {{ programs: Program[], next: string | null }} */
    const page = JSON.parse(textOf(reply));
    programs.push(...page.programs);
    after = page.next;
  }
  return programs;
}

/** @type {(program: Program, fate: string) => HTMLElement} */
function warning({ name, weights }, fate) {
  const others = weights.length > 0 && ` and its ${counted(weights.length, "weight")}`;
  return h("p", {}, nameOf(name), others, ` will be ${fate}.`);
}

/**
 * Asks first if the name is taken, and throws if it is to stay so. Gives the headers with which a
 * PUT replaces nothing but what was agreed to.
 * @type {(session: string, name: string) => Promise<Record<string, string>>}
 */
export async function claimName(session, name) {
  const present = await describeProgram(session, name).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!present) return { "If-None-Match": "*" };
  const body = [warning(present, "overwritten")];
  if (!(await ask({ title: "Replace this program?", body, verb: "Replace", destroys: true })))
    throw new Error("A program has this name already.");
  return { "If-Match": `"${present.version}"` };
}

/** @type {(session: string, program: Program) => Promise<boolean>} */
export async function deleteProgram(session, program) {
  const isDone = await ask({
    title: `Delete this ${program.format === "onnx" ? "model" : "program"}?`,
    body: [warning(program, "gone for good")],
    verb: "Delete",
    destroys: true,
    act: () => server.client.request("DELETE", programPath(session, program.name)),
  });
  if (isDone) announceWrite();
  return isDone;
}
