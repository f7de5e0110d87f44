/** Stores the editor's text under a name. The inputs that it was tried with become parameters. */

import { announceWrite, exists, server } from "./connection.js";
import { ask } from "./dialog.js";
import { field, h, textInput } from "./dom.js";
import { membersOf, spanAt, textAt } from "./json-spans.js";
import { claimName, programPath } from "./programs.js";
import { go, links } from "./routes.js";
import { locate } from "./workbench.js";

/** @typedef {import("./json-spans.js").Member} Member */

/** @type {(text: string, start: number) => number[]} */
function shapeAt(text, start) {
  if (text[start] !== "[") return [];
  const rows = membersOf(text, start);
  return [rows.length, ...(rows.length > 0 ? shapeAt(text, rows[0].start) : [])];
}

/** A dtype is given only if the literal states one, since a bare one adapts to other operands. */
function typeAt(/** @type {string} */ text, /** @type {number} */ start) {
  const isObject = text[start] === "{";
  const data = isObject ? spanAt(text, ["data"], start)?.start : start;
  const stated = (/** @type {string} */ key) => isObject && textAt(text, [key], start);
  const dtype = stated("dtype");
  const shape = stated("shape") || (data !== undefined && `[${shapeAt(text, data).join(", ")}]`);
  const members = [dtype && `"dtype": ${dtype}`, shape && `"shape": ${shape}`];
  return `{${members.filter(Boolean).join(", ")}}`;
}

/** @param {string[]} members */
const objectOf = (members) => (members.length > 0 ? `{\n  ${members.join(",\n  ")}\n}` : "{}");

/** @type {(text: string) => Member[]} */
function inputsOf(text) {
  const inputs = spanAt(text, ["inputs"]);
  return inputs ? membersOf(text, inputs.start) : [];
}

/** A tensor of another session stays a constant. */
function suggestedParameters(/** @type {string} */ text) {
  const isLiteral = (/** @type {Member} */ { start }) =>
    text[start] !== "{" || !spanAt(text, ["session"], start);
  const declare = (/** @type {Member} */ { key, start }) =>
    `${JSON.stringify(key)}: ${typeAt(text, start)}`;
  return objectOf(inputsOf(text).filter(isLiteral).map(declare));
}

/** Changes nothing else in the text, whose numbers would not all survive parsing. */
function withParameters(/** @type {string} */ text, /** @type {string} */ parameters) {
  let names;
  try {
    names = Object.keys(JSON.parse(parameters));
  } catch {
    throw new Error("The parameters are not a valid JSON object.");
  }
  if (names.length === 0) return text;
  /** @type {(key: string, value: string) => string} */
  const member = (key, value) => `"${key}": ${value.trim().replaceAll("\n", "\n  ")}`;
  const declared = member("parameters", parameters);
  const inputs = membersOf(text).find(({ key }) => key === "inputs");
  if (!inputs) return text.replace("{", () => `{\n  ${declared},`);

  const parameterNames = new Set(names);
  const constants = inputsOf(text).filter(({ key }) => !parameterNames.has(key));
  const kept = objectOf(constants.map(({ keyStart, end }) => text.slice(keyStart, end)));
  const members = [declared, ...(constants.length > 0 ? [member("inputs", kept)] : [])];
  return text.slice(0, inputs.keyStart) + members.join(",\n  ") + text.slice(inputs.end);
}

/** @type {(session: string, name: string, text: string) => Promise<void>} */
async function store(session, name, text) {
  const { client } = server;
  const headers = await claimName(session, name);
  // A PUT would change the expiry of a session that has this name.
  if (!(await exists(client.existingSession(session).info()))) await client.session(session);
  const body = new Blob([text], { type: "application/json" });
  await client.request("PUT", programPath(session, name), { body, headers }).catch((error) => {
    if (error.step !== undefined) error.message = `${locate(error, text).place}: ${error.message}`;
    throw error;
  });
}

/** @type {(chosen: string, text: string) => Promise<void>} */
export async function saveProgram(chosen, text) {
  const name = textInput({ required: true });
  const session = textInput({ required: true, value: chosen || "programs" });
  const parameters = h("textarea", { class: "code", rows: 6, spellcheck: "false", wrap: "off" });
  parameters.value = suggestedParameters(text);
  const isDeclared = spanAt(text, ["parameters"]) !== undefined;
  const advice =
    "Each takes the place of the input of its name; any other input stays a constant. " +
    'A dim may be a name, such as "batch", or null for any size.';

  const body = [field("Name", name)];
  if (!chosen) body.push(field("Session, which is created if there is none", session));
  if (!isDeclared) body.push(field("Parameters", parameters), h("p", { class: "muted" }, advice));
  const act = () =>
    store(session.value, name.value, isDeclared ? text : withParameters(text, parameters.value));
  if (!(await ask({ title: "Save the program", body, verb: "Save", act }))) return;
  announceWrite();
  go(links.storedProgram(session.value, name.value));
}
