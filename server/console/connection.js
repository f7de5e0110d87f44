/** The server that served this page: its client, the token, and whether it answers. */

import { Client, TensordError } from "./lib/index.js";
import { recall, remember } from "./storage.js";

const PATIENCE_MS = 10_000;

export const baseUrl = new URL(".", location.href);

/**
 * "status" follows each probe, "recovered" the end of an outage, and "written" any change that
 * this page made to sessions or tensors, or was asked to look for.
 */
export const events = new EventTarget();

/** One retry, since someone is waiting, and can ask again. */
const clientWith = (/** @type {string} */ token) => new Client(baseUrl, { token, retries: 1 });

export const server = {
  client: clientWith(recall("token")),
  /** @type {"unknown" | "ready" | "locked" | "away"} */
  state: "unknown",
  /** @type {Record<string, any>} The last reply of /v1/info. */
  info: {},
};

export const hasToken = () => recall("token") !== "";
export const mayWrite = () => server.info.access === "write";
export const hasStore = () => server.info.store !== "memory";

/** For a control that writes, so that a token that cannot is told why. */
export const ifWritable = () =>
  mayWrite() ? {} : { disabled: true, title: "This token may only read" };

/** Keeps a token if the server accepts it, and otherwise throws. "" forgets the last one. */
export async function useToken(/** @type {string} */ token) {
  const client = clientWith(token);
  if (token) await client.info();
  remember("token", token);
  server.client = client;
  await probe();
}

/** Reading /v1/info touches no session, so it keeps none from expiring. */
export async function probe() {
  const { client } = server;
  // A network that drops packets gives no error of its own for minutes.
  const silence = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, new Error("silence")));
  const outcome = await Promise.race([client.info().catch((error) => error), silence]);
  if (client !== server.client) return;
  const wasAway = server.state === "away";
  if (outcome instanceof Error) {
    server.state = outcome instanceof TensordError && outcome.status === 401 ? "locked" : "away";
  } else {
    Object.assign(server, { state: "ready", info: outcome });
  }
  events.dispatchEvent(new Event("status"));
  if (wasAway && server.state === "ready") events.dispatchEvent(new Event("recovered"));
}

export function announceWrite() {
  events.dispatchEvent(new Event("written"));
  probe();
}

/** @param {string} session */
export const sessionPath = (session) => `/v1/sessions/${encodeURIComponent(session)}`;

/** @type {(session: string, name: string) => string} */
export const tensorPath = (session, name) =>
  `${sessionPath(session)}/tensors/${encodeURIComponent(name)}`;

/** @param {{ body: ArrayBuffer }} reply */
export const textOf = (reply) => new TextDecoder().decode(reply.body);

/** @type {(signal?: AbortSignal) => Promise<import("./lib/index.js").SessionInfo[]>} */
export const listSessions = (signal) => server.client.sessions({ signal });

/** @type {(of: string, signal?: AbortSignal) => Promise<import("./lib/index.js").Descriptor[]>} */
export const listTensors = (session, signal) =>
  server.client.existingSession(session).tensors({ signal });

/** Whether a request for something finds it. */
export function exists(/** @type {Promise<unknown>} */ asked) {
  return asked.then(() => true, (error) => (error.status === 404 ? false : Promise.reject(error)));
}
