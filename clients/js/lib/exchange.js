/** One HTTP exchange, with progress callbacks for the upload and the download. */

/** @typedef {(done: number, total: number) => void} Progress in bytes */

/**
 * @typedef {object} Outgoing
 * @property {string} method
 * @property {Headers} headers
 * @property {Blob} [body]
 * @property {AbortSignal} [signal]
 * @property {Progress} [onUpload]
 * @property {Progress} [onDownload]
 */

/** @typedef {{ status: number, headers: Headers, body: ArrayBuffer }} Reply */

export const PIECE_BYTES = 1 << 20;

// Node copies a whole Blob before sending it, whereas a browser streams it.
const IN_NODE = "process" in globalThis && typeof XMLHttpRequest === "undefined";

/** @type {(body: Blob, onUpload?: Progress) => ReadableStream} */
function inPieces(body, onUpload) {
  let sent = 0;
  return new ReadableStream({
    async pull(controller) {
      onUpload?.(sent, body.size);
      if (sent === body.size) return controller.close();
      const piece = await body.slice(sent, sent + PIECE_BYTES).arrayBuffer();
      sent += piece.byteLength;
      controller.enqueue(new Uint8Array(piece));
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
  const total = Number(response.headers.get("Content-Length"));
  let bytes = new Uint8Array(total);
  let received = 0;
  for (let piece; (piece = (await reader.read()).value); ) {
    // A chunked reply has no Content-Length, and a compressed one's is too small.
    if (received + piece.length > bytes.length) {
      const larger = new Uint8Array(2 * (received + piece.length));
      larger.set(bytes);
      bytes = larger;
    }
    bytes.set(piece, received);
    received += piece.length;
    onDownload?.(received, Math.max(received, total));
  }
  return received === bytes.length ? bytes.buffer : bytes.buffer.slice(0, received);
}

/** @type {(url: URL, outgoing: Outgoing) => Promise<Reply>} */
async function withFetch(url, { method, headers, body, signal, onUpload, onDownload }) {
  // Following redirects would make Node keep a second copy of the body.
  /** @type {RequestInit} */
  const init = { method, headers, body, signal, redirect: "error", cache: "no-store" };
  if (body && (onUpload || (IN_NODE && body.size > PIECE_BYTES))) {
    headers.set("Content-Length", String(body.size));
    Object.assign(init, { body: inPieces(body, onUpload), duplex: "half" });
  }
  const response = await fetch(url, init);
  const received = await receive(response, response.ok ? onDownload : undefined);
  return { status: response.status, headers: response.headers, body: received };
}

/** @type {(url: URL, outgoing: Outgoing) => Promise<Reply>} */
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
    xhr.send(body);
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
  // A browser's fetch cannot stream a request over HTTP/1.1, so it cannot report upload progress.
  const needsXhr = outgoing.onUpload && typeof XMLHttpRequest === "function";
  return (needsXhr ? withXhr : withFetch)(url, outgoing);
}
