/** One stored program: what it is, and a call of it to edit and run. */

import { announceWrite, events, ifWritable, listTensors } from "./connection.js";
import { curlCommand } from "./curl.js";
import { button, emptyState, fill, h, nameOf } from "./dom.js";
import { tensorTable } from "./entry-table.js";
import { counted } from "./format.js";
import { load, succession } from "./loading.js";
import { deleteProgram, describeProgram, programPath } from "./programs.js";
import { go, links } from "./routes.js";
import { exampleCall, signatureOf, tagsOf } from "./signature.js";
import { post, runOutcome, workbench } from "./workbench.js";

/** @typedef {import("./programs.js").Program} Program */

/** @param {string} source */
function sourceOf(source) {
  const attributes = { class: "wrapped", tabindex: 0, role: "group", "aria-label": "Source" };
  const card = h("div", { class: "card" }, h("pre", attributes, source));
  return h("details", { open: true }, h("summary", {}, "Source"), card);
}

/** The session's tensors are listed only when someone looks. */
function weightsOf(
  /** @type {string} */ session,
  /** @type {string[]} */ names,
  /** @type {AbortSignal} */ lifetime,
) {
  const table = tensorTable(session, "weights", () => []);
  const list = h("div", { class: "stack" });
  const details = h("details", {}, h("summary", {}, counted(names.length, "weight")), list);
  const wanted = new Set(names);
  async function build() {
    const tensors = await listTensors(session, lifetime);
    return [table.filter, table.showing(tensors.filter(({ name }) => wanted.has(name)))];
  }
  details.addEventListener("toggle", () => load(list, lifetime, build), { once: true });
  return details;
}

/** @type {(session: string, program: Program, lifetime: AbortSignal) => HTMLElement[]} */
function contentsOf(session, program, lifetime) {
  const path = programPath(session, program.name);
  const { text, unwritten } = exampleCall(program);
  const bench = workbench(
    {
      label: "Arguments",
      text,
      profiles: true,
      async run(body, signal, query) {
        // It may have been replaced by one that writes, which must not be retried blindly.
        const reply = await post(path, body, { writes: true, signal, query });
        if (program.writes) announceWrite();
        return runOutcome(reply, session);
      },
      curl: (body, query) => curlCommand({ path, body, query }),
    },
    lifetime,
  );
  if (program.writes) Object.assign(bench.runner, ifWritable());
  const advice = "An argument is a literal, or the name of a stored tensor.";
  fill(bench.outcome, emptyState("Ctrl+Enter runs the program", advice));

  const names = unwritten.flatMap((name) => [", ", nameOf(name)]).slice(1);
  const tooLarge = ["Too large to write out, so name a stored tensor for: ", ...names];
  const call = h(
    "div",
    { class: "stack call" },
    h("section", { class: "card", "aria-label": "Signature" }, signatureOf(program)),
    names.length > 0 && h("p", { class: "notice" }, ...tooLarge),
    ...bench.controls,
    program.source !== undefined && sourceOf(program.source),
    program.weights.length > 0 && weightsOf(session, program.weights, lifetime),
  );
  return [call, bench.outcome];
}

/** @type {(session: string, name: string, lifetime: AbortSignal) => import("./routes.js").Page} */
export function storedProgramPage(session, name, lifetime) {
  const about = h("div", { class: "tools" });
  const panel = h("div", { class: "fills" });
  const nextSignal = succession(lifetime);
  const nextLifetime = succession(lifetime);
  /** @type {{ version: string, element: HTMLElement } | undefined} */
  let shown;

  /** @param {Program} program */
  function show(program) {
    const remove = async () =>
      (await deleteProgram(session, program)) && go(links.programs(session));
    const steps = h("span", { class: "muted" }, counted(program.steps, "step"));
    fill(about, ...tagsOf(program), steps, button("Delete", remove, ifWritable()));
    const element = h("div", { class: "bench" }, ...contentsOf(session, program, nextLifetime()));
    return { version: program.version, element };
  }

  /** The arguments and the outcome stay for as long as the program is the same. */
  function refresh() {
    const signal = nextSignal();
    load(panel, signal, async () => {
      const program = await describeProgram(session, name, signal).catch((error) => {
        if (error.status !== 404) throw error;
        shown = undefined;
        fill(about);
        throw error;
      });
      signal.throwIfAborted();
      if (program.version !== shown?.version) shown = show(program);
      return [shown.element];
    });
  }
  events.addEventListener("written", refresh, { signal: lifetime });
  refresh();

  const back = h("a", { href: links.programs(session) }, nameOf(session));
  const title = h("div", { class: "trail within" }, back, h("h1", {}, nameOf(name)));
  const tools = h("div", { class: "tools" }, about, button("Refresh", refresh));
  const heading = h("header", { class: "heading" }, title, tools);
  return { element: h("div", { class: "sheet wide" }, heading, panel) };
}
