// Executes the statements of a test vector with the JavaScript client. See ../vectors/README.md.
// Each line of stdin is a method of `runner` and its arguments, and gets one line of JSON in reply.
import { createInterface } from "node:readline";

import { Client, Program, Tensor } from "../../../clients/js/lib/index.js";
import { DTYPES } from "../../../clients/js/lib/tensor.js";

const RENAMED = {
  lazy_call: "lazyCall",
  put_program: "putProgram",
  delete_program: "deleteProgram",
};

let [scope, variables, pauses] = [undefined, {}, []];

// The transport's pause is the timer that calls `wake`. It is recorded, and ends at once.
const { setTimeout } = globalThis;
globalThis.setTimeout = (action, delay, ...rest) => {
  if (action.name !== "wake") return setTimeout(action, delay, ...rest);
  pauses.push(delay / 1000);
  return setTimeout(action, 0);
};

function decode(arg) {
  if (Array.isArray(arg)) return arg.map(decode);
  if (arg?.file !== undefined) return new Blob([arg.file]);
  if (arg?.data) {
    const data = arg.dtype.endsWith("int64") ? arg.data.map(BigInt) : arg.data;
    return new Tensor(DTYPES[arg.dtype].array.from(data), arg.shape, arg.dtype);
  }
  if (arg?.constructor === Object)
    return Object.fromEntries(Object.entries(arg).map(([name, each]) => [name, decode(each)]));
  if (typeof arg !== "string") return arg;
  if (arg.startsWith("@")) {
    const [name, session] = arg.slice(1).split(":").reverse();
    return (session ? variables[session] : scope).tensor(name);
  }
  if (!arg.startsWith("$")) return arg;
  const [name, label] = arg.slice(1).split(".");
  return label ? variables[name][label] : variables[name];
}

async function perform({ let: target, on, call, args = [], named }) {
  const subject = on ? decode(on) : scope;
  const given = decode(args);
  if (named) {
    const spell = (name) => (name === "idempotency_key" ? "idempotencyKey" : name);
    given.push(Object.fromEntries(Object.entries(named).map(([k, v]) => [spell(k), decode(v)])));
  }
  if (call === "run") {
    const values = (await subject.run(given)).map((tensor) => tensor.toNumbers());
    return { values, stored: subject instanceof Program ? subject.stored : undefined };
  }
  if (call === "item") return { values: [Number(await subject.item())] };
  if (call === "call" && !(subject instanceof Program)) {
    const results = Object.entries(await subject.call(...given));
    return { values: Object.fromEntries(results.map(([name, each]) => [name, each.toNumbers()])) };
  }
  if (call.endsWith("_file")) {
    const result = await subject[call.replace("_file", "File")](...given);
    if (result instanceof Uint8Array) return { values: [new TextDecoder().decode(result)] };
    const { columns = [], skipped_columns = [], skipped_lines = 0 } = result;
    return { values: [columns, skipped_columns, skipped_lines] };
  }
  if (call === "program") scope = subject.program(...given);
  else variables[target] = await subject[RENAMED[call] ?? call](...given);
  return {};
}

const runner = {
  open(url, session, options, neighbours) {
    const [client, other] = [new Client(url, options), new Client(url, options)];
    scope = client.existingSession(session);
    variables = { client, session: scope, other: other.existingSession(session) };
    for (const name of neighbours) variables[name] = client.existingSession(name);
    return null;
  },

  async execute(statement) {
    pauses = [];
    const report = await perform(statement).catch((error) => {
      const { name, message, status, code, param, op, idempotencyKey } = error;
      const details = { status, code, param, op, idempotency_key: idempotencyKey };
      return { error: { class: name, message, ...details } };
    });
    return { ...report, pauses };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...args] = JSON.parse(line);
  console.log(JSON.stringify(await runner[method](...args)));
}
