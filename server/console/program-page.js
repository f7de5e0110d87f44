/** Writes a program, to run it in a session or in none, or to store it. */

import { announceWrite, ifWritable, listSessions, sessionPath } from "./connection.js";
import { curlCommand } from "./curl.js";
import { button, emptyState, field, fill, h } from "./dom.js";
import { go, links } from "./routes.js";
import { saveProgram } from "./save-program.js";
import { recall, remember } from "./storage.js";
import { post, runOutcome, workbench } from "./workbench.js";

/** @typedef {import("./workbench.js").Query} Query */

/** Any other is reached from its own page. */
const MOST_SESSIONS_OFFERED = 1000;

const EXAMPLE = `{
  "inputs": {
    "table": [[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]],
    "query": [0.5, 1.0]
  },
  "steps": [
    {"op": "matmul", "input": "table", "other": "query", "as": "scores"},
    {"op": "topk", "input": "scores", "k": 2, "as": ["best", "ids"]}
  ],
  "return": ["best", "ids"]
}`;

/** @type {(lifetime: AbortSignal) => import("./routes.js").Page} */
export function programPage(lifetime) {
  let session = "";
  /** @type {string[]} */
  let names = [];
  const chooser = h("select", { onchange: ({ target }) => go(links.program(target.value)) });

  function showChoices() {
    const choices = [...new Set(["", ...names, session])];
    fill(chooser, ...choices.map((name) => h("option", { value: name }, name || "(none)")));
    chooser.value = session;
  }
  listSessions(lifetime).then(
    (sessions) => {
      names = sessions.slice(0, MOST_SESSIONS_OFFERED).map(({ name }) => name);
      showChoices();
    },
    () => {}, // Running will say what is wrong.
  );

  const path = () => `${session ? sessionPath(session) : "/v1"}/run`;

  /** @type {(text: string, signal: AbortSignal, query: Query) => Promise<HTMLElement[]>} */
  async function run(text, signal, query) {
    const within = session;
    const reply = await post(path(), text, { writes: within !== "", signal, query });
    if (within) announceWrite();
    return runOutcome(reply, within);
  }

  /** @type {(body: string, query: Query) => string} */
  const curl = (body, query) => curlCommand({ path: path(), body, query });
  const text = recall("program") || EXAMPLE;
  const bench = workbench({ label: "Program", text, run, curl, profiles: true }, lifetime);
  bench.input.addEventListener("input", () => remember("program", bench.input.value));
  const advice = "A step’s “as” names a temporary, and its “out” stores a tensor in the session.";
  fill(bench.outcome, emptyState("Ctrl+Enter runs the program", advice));

  const saver = button("Save as…", () => saveProgram(session, bench.input.value), ifWritable());
  const tools = h("div", { class: "tools" }, field("Session", chooser), saver);
  const heading = h("header", { class: "heading" }, h("h1", {}, "Program"), tools);
  const source = h("div", { class: "stack" }, heading, ...bench.controls);
  return {
    element: h("div", { class: "sheet wide bench" }, source, bench.outcome),
    show({ query }) {
      session = query.session ?? "";
      showChoices();
    },
  };
}
