/** An editor whose text is sent as it stands, and what comes of that. */

import { server, textOf } from "./connection.js";
import { curlButton } from "./curl.js";
import { button, emptyState, fill, h } from "./dom.js";
import { editor } from "./editor.js";
import { formatBytes, formatDuration } from "./format.js";
import { offsetOf, spanAt, textAt } from "./json-spans.js";
import { problem, succession } from "./loading.js";
import { profileCard } from "./profile.js";
import { programReply } from "./reply.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./json-spans.js").Span} Span */
/** @typedef {Record<string, string>} Query */

const MOST_REPLY_BYTES = 8 << 20;

/**
 * Posts JSON text, and gives the reply's; or nothing, if that is more than a page can show.
 * @param {string} path
 * @param {string} text
 * @param {{ writes: boolean, signal: AbortSignal, query?: Query }} options
 * @returns {Promise<string | undefined>}
 */
export async function post(path, text, { writes, signal, query }) {
  const next = succession(signal);
  const own = next();
  const onDownload = (/** @type {number} */ done) => done > MOST_REPLY_BYTES && next();
  const body = new Blob([text], { type: "application/json" });
  try {
    signal.throwIfAborted();
    const options = { body, writes, query, signal: own, onDownload };
    return textOf(await server.client.request("POST", path, options));
  } catch (error) {
    if (signal.aborted || !own.aborted) throw error;
  }
}

export function tooLarge() {
  const advice = "Store the result with “out” and open that, or use curl.";
  const size = formatBytes(MOST_REPLY_BYTES);
  return h("p", { class: "notice" }, `It ran, but the reply is over ${size}. ${advice}`);
}

/** @type {(reply: string | undefined, session: string) => HTMLElement[]} */
export function runOutcome(reply, session) {
  if (reply === undefined) return [tooLarge()];
  const cards = programReply(reply, session);
  const profile = textAt(reply, ["profile"]);
  if (profile) cards.unshift(profileCard(JSON.parse(profile)));
  return cards.length > 0 ? cards : [emptyState("It returned nothing")];
}

/**
 * Where in `text` an error lies, and what to call that place.
 * @type {(error: any, text: string) => { span?: Span, place?: string }}
 */
export function locate({ code, message, step, param }, text) {
  const [, line, column] = /line (\d+), column (\d+)/.exec(message) ?? [];
  if (code === "invalid_json" && line) {
    const start = offsetOf(text, Number(line), Number(column));
    return { span: { start, end: start + 1 }, place: `Line ${line}` };
  }
  if (step === undefined) {
    const span = param && (spanAt(text, [param]) ?? spanAt(text, ["inputs", param]));
    return { span, place: param };
  }
  const span = spanAt(text, ["steps", step]);
  const op = span && textAt(text, ["op"], span.start).replaceAll('"', "");
  return { span, place: [`steps[${step}]`, op, param].filter(Boolean).join(" · ") };
}

/** @type {(error: any, text: string) => { span?: Span, report: HTMLElement }} */
function failureOf(error, text) {
  const { span, place } = locate(error, text);
  const report = problem(error);
  if (place) report.prepend(h("strong", { class: "code" }, place));
  return { span, report };
}

/**
 * @param {object} bench
 * @param {string} bench.label
 * @param {string} bench.text
 * @param {(text: string, signal: AbortSignal, query: Query) => Promise<Child[]>} bench.run
 * @param {(text: string, query: Query) => string} bench.curl
 * @param {boolean} [bench.profiles] Whether its route can give a profile.
 * @param {AbortSignal} lifetime
 */
export function workbench({ label, text, run, curl, profiles }, lifetime) {
  const source = editor(label, text, start);
  const { input } = source;
  const status = h("span", { class: "muted", role: "status" });
  const outcome = h("section", { class: "stack outcome", "aria-label": "Outcome" });
  const profile = h("input", { type: "checkbox" });
  /** @returns {Query} */
  const query = () => (profile.checked ? { profile: "true" } : {});
  const copy = curlButton(() => curl(input.value, query()));
  const runner = button("Run", start, { class: "primary", title: "Ctrl+Enter" });
  const stopper = button("Stop", stop, { hidden: true });
  const nextSignal = succession(lifetime);

  /** @param {string} report */
  function settle(report) {
    if (document.activeElement === stopper) runner.focus();
    stopper.hidden = true;
    runner.removeAttribute("aria-disabled");
    outcome.removeAttribute("aria-busy");
    fill(status, report);
  }

  function stop() {
    nextSignal();
    fill(outcome);
    settle("Stopped. Any writes happened wholly or not at all.");
  }

  async function start() {
    if (!stopper.hidden) return; // a second press must not repeat a write
    const [sent, signal, began] = [input.value, nextSignal(), performance.now()];
    source.clear();
    stopper.hidden = false;
    runner.setAttribute("aria-disabled", "true");
    outcome.setAttribute("aria-busy", "true");
    fill(status, "Running…");
    try {
      const children = await run(sent, signal, query());
      if (signal.aborted) return;
      fill(outcome, ...children);
      outcome.scrollIntoView({ block: "nearest" });
      settle(`Done in ${formatDuration((performance.now() - began) / 1000)}`);
    } catch (error) {
      if (signal.aborted) return;
      const { span, report } = failureOf(error, sent);
      fill(outcome, report);
      outcome.scrollIntoView({ block: "nearest" });
      settle("Failed");
      if (span && input.value === sent) source.point(span);
    }
  }

  // A command that is left showing would no longer be this request.
  const hideCommand = () => fill(copy.output);
  for (const control of [input, profile]) control.addEventListener("input", hideCommand);
  addEventListener("hashchange", hideCommand, { signal: lifetime });
  const option = profiles && h("label", { class: "check" }, profile, "Profile");
  const tools = h("div", { class: "tools" }, runner, stopper, option, copy.button, status);
  return { input, runner, outcome, controls: [source.element, tools, copy.output] };
}
