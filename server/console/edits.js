/** The dialogs that create and delete sessions and tensors. Each says whether it did. */

import { announceWrite, exists, hasStore, server, tensorPath } from "./connection.js";
import { ask } from "./dialog.js";
import { field, fill, h, nameOf, select, textInput } from "./dom.js";
import { counted, formatBytes } from "./format.js";
import { DTYPES } from "./lib/tensor.js";
import { go, links } from "./routes.js";

/** @typedef {import("./lib/index.js").Dtype} Dtype */

/** @type {[op: "randn" | "rand" | "zeros" | "ones", text: string][]} */
const FILLINGS = [
  ["randn", "random, standard normal"],
  ["rand", "random, uniform in [0, 1)"],
  ["zeros", "zeros"],
  ["ones", "ones"],
];

/** @param {import("./dialog.js").Question} question */
async function change(question) {
  const isDone = await ask(question);
  if (isDone) announceWrite();
  return isDone;
}

export async function createSession() {
  const name = textInput({ required: true });
  const durable = hasStore() ? "durable" : "durable, but this server has no store";
  const store = select([["durable", durable], ["scratch", "scratch: in memory only"]], "durable");
  const devices = server.info.devices.map((/** @type {any} */ device) => device.name);
  const device = select(devices, "cpu");
  const ttl = h("input", { type: "number", min: 0, step: "any", placeholder: "never" });
  const body = [field("Name", name), field("Storage", store), field("Device", device)];
  body.push(field("Expires after this many idle seconds", ttl));

  async function act() {
    // A PUT would change the expiry of a session that has this name.
    if (await exists(server.client.existingSession(name.value).info()))
      throw new Error("A session has this name already.");
    await server.client.session(name.value, {
      durable: store.value === "durable",
      device: device.value,
      ttl_seconds: ttl.value ? ttl.valueAsNumber : null,
    });
  }
  if (await change({ title: "New session", body, verb: "Create", act }))
    go(links.session(name.value));
}

/** @param {string} name */
export function deleteSession(name) {
  // The list's figures may be hours old.
  const contents = h("span", {}, " and all its tensors");
  server.client.existingSession(name).info().then(
    ({ tensors, bytes }) =>
      fill(contents, ` and its ${counted(tensors, "tensor")} (${formatBytes(bytes)})`),
    () => {}, // Deleting will say what is wrong.
  );
  return change({
    title: "Delete this session?",
    body: [h("p", {}, nameOf(name), contents, " will be gone for good.")],
    verb: "Delete",
    destroys: true,
    act: () => server.client.deleteSession(name),
  });
}

/** @param {string} session */
export async function createTensor(session) {
  const name = textInput({ required: true });
  const shape = textInput({ value: "64, 64", class: "code" });
  const dtype = select(Object.keys(DTYPES), "float32");
  const filling = select(FILLINGS, "randn");

  async function act() {
    const sizes = shape.value.split(/[\s,x×[\]()]+/).filter(Boolean);
    // Otherwise "1,000" would be the shape [1, 0].
    if (!sizes.every((size) => /^(0|[1-9]\d*)$/.test(size)))
      throw new Error("A shape is a list of sizes, such as 3, 224, 1000.");
    const program = server.client.existingSession(session).program();
    const [op] = FILLINGS[filling.selectedIndex];
    const options = { shape: sizes.map(Number), dtype: /** @type {Dtype} */ (dtype.value) };
    program.require(name.value, null);
    program.put(name.value, program[op](options));
    await program.run().catch((error) => {
      throw error.status === 412 ? new Error("A tensor has this name already.") : error;
    });
  }
  const body = [field("Name", name), field("Shape", shape), field("Dtype", dtype)];
  body.push(field("Values", filling));
  if (await change({ title: "New tensor", body, verb: "Create", act }))
    go(links.tensor(session, name.value));
}

/** @type {(session: string, name: string) => Promise<boolean>} */
export function deleteTensor(session, name) {
  return change({
    title: "Delete this tensor?",
    body: [h("p", {}, nameOf(name), " will be gone for good.")],
    verb: "Delete",
    destroys: true,
    act: () => server.client.request("DELETE", tensorPath(session, name)),
  });
}
