/** An op's example, to edit and run. */

import { listTensors, mayWrite, server, sessionPath, tensorPath, textOf } from "./connection.js";
import { curlCommand } from "./curl.js";
import { emptyState, h } from "./dom.js";
import { opReply } from "./reply.js";
import { post, tooLarge, workbench } from "./workbench.js";

/** @typedef {import("./ops-page.js").Op} Op */

/** An op on stored tensors gets a session of its own, which expires if it is left behind. */
const SANDBOX = { durable: false, ttl_seconds: 60 };
const SEED = "[[1, 2], [3, 4]]";

/** @type {(op: Op, text: string, signal: AbortSignal) => Promise<HTMLElement[]>} */
async function runAlone({ name }, text, signal) {
  const reply = await post(`/v1/ops/${name}`, text, { writes: false, signal });
  return reply === undefined ? [tooLarge()] : opReply(reply);
}

/** @type {(op: Op, text: string, signal: AbortSignal) => Promise<HTMLElement[]>} */
async function runInSandbox(op, text, signal) {
  if (!mayWrite()) throw new Error("This op writes to a session, and this token may only read.");
  const { client } = server;
  const session = await client.session(null, SANDBOX);
  try {
    await session.putFile(op.example.input, new Blob([SEED]), { signal });
    await post(`${sessionPath(session.name)}/ops/${op.name}`, text, { writes: true, signal });
    const cards = [];
    for (const { name } of await listTensors(session.name, signal)) {
      const reply = await client.request("GET", tensorPath(session.name, name), { signal });
      cards.push(...opReply(textOf(reply), name));
    }
    return cards.length > 0 ? cards : [emptyState("The session is now empty")];
  } finally {
    await client.deleteSession(session.name).catch(() => {});
  }
}

/** @type {(op: Op, body: string) => string} */
function sandboxCommands(op, body) {
  const name = `example-${Math.random().toString(36).slice(2)}`;
  const requests = [
    { method: "PUT", path: sessionPath(name), body: JSON.stringify(SANDBOX) },
    { method: "PUT", path: tensorPath(name, op.example.input), body: SEED },
    { path: `${sessionPath(name)}/ops/${op.name}`, body },
  ];
  return requests.map(curlCommand).join("\n");
}

/** @type {(op: Op, lifetime: AbortSignal) => HTMLElement} */
export function opExample(op, lifetime) {
  const bench = workbench(
    {
      label: "Example",
      text: op.exampleText,
      run: (text, signal) => (op.needs_session ? runInSandbox : runAlone)(op, text, signal),
      curl: (body) =>
        op.needs_session
          ? sandboxCommands(op, body)
          : curlCommand({ path: `/v1/ops/${op.name}`, body }),
    },
    lifetime,
  );
  const path = `POST /v1${op.needs_session ? "/sessions/{session}" : ""}/ops/${op.name}`;
  const route = h("code", { class: "muted" }, path);
  const heading = h("div", { class: "heading" }, h("h2", {}, "Example"), route);
  const setting = `It runs in a temporary session, in which “${op.example.input}” is ${SEED}.`;
  const note = op.needs_session && h("p", { class: "muted" }, setting);
  return h("div", { class: "stack" }, heading, note, ...bench.controls, bench.outcome);
}
