/** One HTTP exchange in Node, whose fetch copies every byte several times. */

import { Collector, LARGE_BYTES, Parts, piecesOf } from "./bodies.js";
import { ArrayChangedError } from "./errors.js";

/** @typedef {import("./bodies.js").Progress} Progress */

const { process, navigator, setImmediate } = /** @type {any} */ (globalThis);

/** Other runtimes imitate `process`, but give their own name in `navigator`. */
export const IN_NODE = !!process?.versions?.node && /^Node/.test(navigator?.userAgent ?? "Node");

/** The module's name is a variable, so that a browser bundler does not try to resolve it. */
export const importFromNode = (/** @type {string} */ name) =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ name);

/** How long a connection may take to open, or stay idle. */
const CONNECTION_MS = 10_000;

const REDIRECTS = [301, 302, 303, 307, 308];

/**
 * Where a socket's next bytes go, if not to the HTTP parser, which copies each of them twice.
 * @type {WeakMap<object, { room(): Uint8Array | undefined, advance(count: number): void }>}
 */
const bypasses = new WeakMap();

/** Opens a socket that honours `bypasses`. */
function openSocket(/** @type {(options: object) => any} */ open, /** @type {object} */ options) {
  const scratch = new Uint8Array(1 << 16);
  /** @type {any} */
  let socket = undefined; // `open` asks for a buffer before it returns.
  const onread = {
    buffer: () => bypasses.get(socket)?.room() ?? scratch,
    /** @type {(count: number, buffer: Uint8Array) => void} */
    callback(count, buffer) {
      if (buffer === scratch) socket.push(scratch.slice(0, count));
      else bypasses.get(socket)?.advance(count);
    },
  };
  return (socket = open({ ...options, onread }));
}

/** @type {Record<string, Promise<{ http: any, agent: object }>>} By protocol. */
const pools = {};

/** @param {string} protocol */
async function newPool(protocol) {
  const http = await importFromNode(protocol === "https:" ? "node:https" : "node:http");
  const agent = new http.Agent({ keepAlive: true, timeout: CONNECTION_MS });
  agent.createConnection = openSocket.bind(null, agent.createConnection.bind(agent));
  return { http, agent };
}

/** Waits for the connection, whose errors then show that nothing was sent. A write's do not. */
function connection(/** @type {any} */ request) {
  return new Promise((resolve) => {
    const giveUp = () => request.destroy(new Error("CONNECT_TIMEOUT"));
    const opened = request.protocol === "https:" ? "secureConnect" : "connect";
    request.once("timeout", giveUp).once("socket", (/** @type {any} */ socket) => {
      if (socket.connecting) socket.once(opened, () => resolve(request.off("timeout", giveUp)));
      else resolve(request.off("timeout", giveUp));
    });
  });
}

/** @type {(request: any, body?: Blob | Parts, onUpload?: Progress) => Promise<void>} */
async function send(request, body, onUpload) {
  await connection(request);
  if (body) {
    if (!(body instanceof Parts || body instanceof Blob)) body = new Blob([body]);
    request.setHeader("Content-Length", body.size);
    if (body.type && !request.hasHeader("Content-Type"))
      request.setHeader("Content-Type", body.type);
    for await (const piece of piecesOf(body, onUpload)) {
      await new Promise((resolve) => request.write(piece, resolve));
      // A server that refuses a body may reply and close. The next write would lose that reply.
      if (body.size > LARGE_BYTES) await new Promise(setImmediate);
      if (request.destroyed) return;
    }
  }
  request.end();
}

/** @type {(response: any, onDownload?: Progress) => Promise<ArrayBuffer>} */
function receive(response, onDownload) {
  const { socket, statusCode, req: request } = response;
  const isEmpty = request.method === "HEAD" || statusCode === 304;
  const total = isEmpty ? 0 : Number(response.headers["content-length"] ?? 0);
  const body = new Collector(total, statusCode < 300 ? onDownload : undefined);
  return new Promise((resolve, reject) => {
    response.on("data", (/** @type {Uint8Array} */ piece) => {
      try {
        body.add(piece);
      } catch (error) {
        reject(error);
      }
    });
    response.on("end", () => resolve(body.result()));
    response.on("close", () => response.readableEnded || reject(new Error("it was cut short")));
    if (total <= LARGE_BYTES) return;
    // The bypass begins once no earlier bytes are queued.
    const isQueued = () => socket.readableLength > 0 || response.readableLength > 0;
    bypasses.set(socket, {
      room: () => (body.missing > 0 && !isQueued() ? body.room() : undefined),
      advance(count) {
        body.advance(count);
        if (body.missing === 0) resolve(body.result());
      },
    });
  });
}

/** @type {import("./exchange.js").Exchange} */
export async function withNode(url, { method, headers, body, signal, onUpload, onDownload }) {
  const { http, agent } = await (pools[url.protocol] ??= newPool(url.protocol));
  signal?.throwIfAborted();
  const request = http.request(url, { method, headers: Object.fromEntries(headers), agent });
  // Given the signal itself, Node can raise the abort on a socket that has no listener.
  signal?.addEventListener("abort", () => request.destroy());
  let response;
  try {
    response = await new Promise((resolve, reject) => {
      request.on("response", resolve).on("error", reject);
      send(request, body, onUpload).catch(reject);
    });
    if (REDIRECTS.includes(response.statusCode)) throw new Error("unexpected redirect");
    const received = await receive(response, onDownload);
    const replyHeaders = new Headers(Object.entries(response.headers));
    return { status: response.statusCode, headers: replyHeaders, body: received };
  } catch (cause) {
    if (cause instanceof RangeError || cause instanceof ArrayChangedError) throw cause;
    // Errors take the form that fetch gives them.
    throw new TypeError("the request failed", { cause });
  } finally {
    // A connection cannot be reused after a failure, an early reply or a bypass.
    if (!request.writableEnded || !response?.readableEnded) request.destroy();
  }
}
