/** One HTTP exchange, with progress callbacks for the upload and the download. */

import { Collector, Parts, piecesOf } from "./bodies.js";
import { IN_NODE, withNode } from "./node.js";

/** @typedef {import("./bodies.js").Progress} Progress */

/**
 * @typedef {object} Outgoing
 * @property {string} method
 * @property {Headers} headers
 * @property {Blob | Parts} [body]
 * @property {AbortSignal} [signal]
 * @property {Progress} [onUpload]
 * @property {Progress} [onDownload]
 */

/** @typedef {{ status: number, headers: Headers, body: ArrayBuffer }} Reply */

/** @typedef {(url: URL, outgoing: Outgoing) => Promise<Reply>} Exchange */

/** Joins arrays into a body. Later changes to them never reach the server. */
export const bodyOf = (/** @type {ArrayBufferView[]} */ arrays) =>
  IN_NODE ? new Parts(arrays) : new Blob(arrays);

/** @type {(pieces: AsyncIterator<Uint8Array>) => ReadableStream} */
function streamOf(pieces) {
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await pieces.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

/**
 * Reads a reply into one buffer. Response.arrayBuffer would hold several copies at once.
 * @type {(response: Response, onDownload?: Progress) => Promise<ArrayBuffer>}
 */
async function receive(response, onDownload) {
  if (!response.body) return new ArrayBuffer(0);
  const reader = response.body.getReader();
  const body = new Collector(Number(response.headers.get("Content-Length")), onDownload);
  for (let piece; (piece = (await reader.read()).value); ) body.add(piece);
  return body.result();
}

/** @type {Exchange} */
async function withFetch(url, { method, headers, body, signal, onUpload, onDownload }) {
  /** @type {RequestInit} */
  const init = { method, headers, signal, redirect: "error", cache: "no-store" };
  init.body = /** @type {Blob | undefined} */ (body);
  if (body && onUpload) {
    headers.set("Content-Length", String(body.size));
    Object.assign(init, { body: streamOf(piecesOf(body, onUpload)), duplex: "half" });
  }
  const response = await fetch(url, init);
  const received = await receive(response, response.ok ? onDownload : undefined);
  return { status: response.status, headers: response.headers, body: received };
}

/** @type {Exchange} */
async function withXhr(url, { method, headers, body, signal, onUpload, onDownload }) {
  const xhr = new XMLHttpRequest();
  xhr.open(method, url);
  xhr.responseType = "arraybuffer";
  for (const [name, value] of headers) xhr.setRequestHeader(name, value);
  xhr.upload.onprogress = ({ loaded, total }) => onUpload?.(loaded, total);
  xhr.onprogress = ({ loaded, total }) => onDownload?.(loaded, Math.max(loaded, total));

  const abort = () => xhr.abort();
  signal?.addEventListener("abort", abort);
  await new Promise((resolve) => {
    xhr.onloadend = resolve;
    xhr.send(/** @type {Blob | undefined} */ (body));
  });
  signal?.removeEventListener("abort", abort);
  if (xhr.status === 0) throw new TypeError("the connection failed");

  const received = new Headers();
  for (const [, name, value] of xhr.getAllResponseHeaders().matchAll(/^(.+?): (.*)$/gm))
    received.append(name, value);
  return { status: xhr.status, headers: received, body: xhr.response };
}

/**
 * Sends one request. Rejects unless a complete reply arrives.
 * @param {URL} url
 * @param {Outgoing} outgoing
 */
export function exchange(url, outgoing) {
  if (IN_NODE) return withNode(url, outgoing);
  // A browser's fetch cannot stream a request over HTTP/1.1, so it cannot report upload progress.
  const needsXhr = outgoing.onUpload && typeof XMLHttpRequest === "function";
  return (needsXhr ? withXhr : withFetch)(url, outgoing);
}
