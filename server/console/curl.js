/** A request as a command for a POSIX shell. */

import { baseUrl, hasToken } from "./connection.js";
import { button, fill, h } from "./dom.js";

/** Linux refuses an argument of 128 KiB, and a character may take three bytes. */
const LONGEST_ARGUMENT = 40_000;

/**
 * @typedef {object} Request
 * @property {string} path
 * @property {string} [method] if curl would not infer it
 * @property {Record<string, string>} [query]
 * @property {string} [body]
 * @property {string} [saveAs]
 */

/** @param {string} text */
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @type {(path: string, query?: Record<string, string>) => string} */
export function urlOf(path, query) {
  const url = new URL(`.${path}`, baseUrl);
  url.search = String(new URLSearchParams(query));
  url.username = url.password = "";
  return url.href;
}

/** The token is left to the shell, so that the command is safe to paste anywhere. */
export function curlCommand(/** @type {Request} */ { path, method, query, body, saveAs }) {
  const lines = [`curl ${method ? `-X ${method} ` : ""}${quote(urlOf(path, query))}`];
  if (hasToken()) lines.push('-H "Authorization: Bearer $TENSORD_TOKEN"');
  if (saveAs) lines.push(`--fail -o ${quote(`./${saveAs}`)}`);
  if (body !== undefined && body.length > LONGEST_ARGUMENT) {
    lines[0] = `printf %s ${quote(body)} | ${lines[0]}`;
    lines.push("--data-binary @-");
  } else if (body !== undefined) {
    lines.push(`--data-raw ${quote(body)}`);
  }
  return lines.join(" \\\n  ");
}

/** @param {HTMLElement} element */
async function copyTextOf(element) {
  try {
    await navigator.clipboard.writeText(element.textContent ?? "");
    return true;
  } catch {
    // A page on plain HTTP from another host has no clipboard API.
    getSelection()?.selectAllChildren(element);
    return document.execCommand("copy");
  }
}

/** The command is shown too, so that it can be read first, or copied by hand. */
export function curlButton(/** @type {() => string} */ command) {
  const output = h("div", { class: "curl" });
  async function copy() {
    const text = h("pre", { tabindex: 0, role: "group", "aria-label": "curl command" }, command());
    const status = h("p", { class: "muted", role: "status" });
    fill(output, status, text);
    const outcome = (await copyTextOf(text)) ? "Copied." : "Selected; press Ctrl+C to copy it.";
    fill(status, outcome, hasToken() && " Set TENSORD_TOKEN before you run it.");
  }
  return { button: button("Copy as curl", copy), output };
}
