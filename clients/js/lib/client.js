/** The Client and Session classes. */

import { execute } from "./execute.js";
import { converted, isExpression, tensorToConvert } from "./expression.js";
import { uploadOf } from "./files.js";
import { EVERYTHING, Value } from "./graph.js";
import { History, historyOf } from "./history.js";
import { Library } from "./library.js";
import { Mixed } from "./mixed.js";
import { CALL_OPTIONS, checkOptions, CONVERSION_OPTIONS, WRITE_OPTIONS } from "./options.js";
import { Program } from "./program.js";
import { listAll, Runner } from "./runner.js";
import { unpack } from "./safetensors.js";
import { InSession, Stored, storing } from "./stored.js";
import { DTYPES } from "./tensor.js";
import { Ticket } from "./ticket.js";
import { parseJson, segment, Transport } from "./transport.js";

/** @typedef {import("./expression.js").Scope} Scope */
/** @typedef {import("./graph.js").Step} Step */
/** @typedef {import("./expression.js").Operand} Operand */
/** @typedef {import("./files.js").CsvReport} CsvReport */
/** @typedef {import("./files.js").FileOptions} FileOptions */
/** @typedef {import("./files.js").FileOrPath} FileOrPath */
/** @typedef {import("./tensor.js").Dtype} Dtype */
/** @typedef {import("./transport.js").CallOptions} CallOptions */
/** @typedef {import("./transport.js").WriteOptions} WriteOptions */
/** @typedef {import("./expression.js").Conversion} Conversion */
/** @typedef {import("./runner.js").Abortable} Abortable */

/**
 * @typedef {object} Descriptor
 * @property {string} name
 * @property {Dtype} dtype
 * @property {number[]} shape
 * @property {number} bytes
 * @property {string} version
 */

/**
 * @typedef {object} SessionInfo
 * @property {string} name
 * @property {boolean} durable
 * @property {number | null} ttl_seconds
 * @property {string} device
 * @property {number} tensors
 * @property {number} bytes
 */

/** @typedef {Partial<Pick<SessionInfo, "durable" | "ttl_seconds" | "device">>} Settings */

/** Captures a path's session, whether more follows, and its tensor. */
const SESSION_ROUTE = /^\/v1\/sessions\/([^/?]+)(\/tensors\/([^/?]+)|\/)?/;

export class Client extends Runner {
  /**
   * @param {string | URL} [url]
   * @param {import("./transport.js").ClientOptions & { device?: string }} [options]
   *   `device` is for expressions that use no session.
   */
  constructor(url = "http://127.0.0.1:8080", options = {}) {
    checkOptions(options, ["token", "retries", "timeout", "device"]);
    const transport = new Transport(url, options);
    const query = options.device ? `?device=${encodeURIComponent(options.device)}` : "";
    super(transport, `/v1/run${query}`, new History());
  }

  /**
   * Finds a session or creates it, under a random name if none is given.
   * @param {string | null} [name]
   * @param {Settings} [settings]
   */
  async session(name, settings = {}) {
    const path = name == null ? "/v1/sessions" : `/v1/sessions/${segment(name)}`;
    const body = new Blob([JSON.stringify(settings)]);
    const reply = await this.request(name == null ? "POST" : "PUT", path, { body });
    return this.existingSession(parseJson(reply).name);
  }

  /**
   * Refers to a session without a request, so it works with a read-only token.
   * @param {string} name
   */
  existingSession(name) {
    return new Session(this._transport, name);
  }

  /** @param {string} name */
  async deleteSession(name) {
    await this.request("DELETE", `/v1/sessions/${segment(name)}`);
  }

  /** @type {(options?: Abortable) => Promise<SessionInfo[]>} */
  sessions(options) {
    return listAll(this._transport, "/v1/sessions", "sessions", options);
  }

  /** @returns {Promise<Record<string, any>>} */
  async info() {
    return parseJson(await this.request("GET", "/v1/info"));
  }

  /**
   * Calls any route of the HTTP API, with this client's token, retries and errors.
   * @param {string} method
   * @param {string} path
   * @param {import("./transport.js").Contents & WriteOptions} [options]
   */
  request(method, path, options) {
    const send = () => this._transport.request(method, path, options);
    const [, session, rest, tensor] = SESSION_ROUTE.exec(path) ?? [];
    const writes = options?.writes ?? !["GET", "HEAD"].includes(method);
    if (!session || !writes || !(rest || method === "DELETE")) return send();
    const history = historyOf(this._transport._account, decodeURIComponent(session));
    if (!tensor) return history.recordingAny(send());
    const names = new Map([[decodeURIComponent(tensor), method !== "PATCH"]]);
    return history.recording(names, undefined, send);
  }

  /** @type {Scope["_runnerOf"]} */
  _runnerOf(values, signal) {
    /** @type {Scope} */
    let joint = this;
    for (const { scope } of values) joint = joint._join(scope);
    return joint._sessions.size > 0 ? joint._runnerOf(values, signal) : this;
  }
}

export class Session extends Library {
  _writesAtOnce = true;
  /** @type {SessionInfo | undefined} */
  #info;

  /**
   * @param {Transport} transport
   * @param {string} name
   */
  constructor(transport, name) {
    super(transport, name);
    this.name = name;
    this._sessions.set(name, this);
  }

  /**
   * @param {string} name
   * @returns {Stored}
   */
  tensor(name) {
    return new Stored(this, name);
  }

  /**
   * Stores data, or the result of an expression, in the `dtype` and `shape` if those are given.
   * Node does not copy an array of about 16 MiB or more: a change before the end can fail the put.
   * @param {string} name
   * @param {Operand} value
   * @param {WriteOptions & Conversion} [options]
   */
  async put(name, value, options) {
    checkOptions(options, [...CONVERSION_OPTIONS, ...WRITE_OPTIONS]);
    // The data is packed at once, and `bodyOf` decides whether to copy it.
    const data =
      isExpression(value) ? value._read() : new Value(tensorToConvert(value, options), this);
    const writes = [storing(name, converted(data, options))];
    return (await execute(this, { writes }, options)).stored[name];
  }

  /**
   * Stores the one tensor of a file, or a CSV file as a matrix.
   * @param {string} name
   * @param {FileOrPath} file
   * @param {FileOptions} [options]
   * @returns {Promise<Descriptor & CsvReport>}
   */
  async putFile(name, file, options) {
    const contents = await uploadOf(file, options);
    const path = this.#pathOf(name);
    const send = () => this._transport.request("PUT", path, contents);
    return parseJson(await this._history.recording(new Map([[name, true]]), undefined, send));
  }

  /**
   * Stores every tensor of a safetensors or npz file, or every column of CSV; or none.
   * @param {FileOrPath} file
   * @param {FileOptions} [options]
   * @returns {Promise<Descriptor[] & CsvReport>}
   */
  async importFile(file, options) {
    const contents = await uploadOf(file, options);
    const reply = this._transport.request("POST", `${this._path}/tensors`, contents);
    /** @type {Promise<Descriptor[]>} */
    const stored = reply.then((each) => {
      const { tensors, columns, skipped_columns, skipped_lines } = parseJson(each);
      return Object.assign(tensors, columns && { columns, skipped_columns, skipped_lines });
    });
    return this._history.recordingAny(stored, (all) => [EVERYTHING, ...all.map((t) => t.name)]);
  }

  /**
   * Downloads a tensor as a file.
   * @param {string} name
   * @param {"csv" | "npy" | "npz" | "safetensors" | "json"} format
   * @param {CallOptions} [options]
   */
  async getFile(name, format, options) {
    return new Uint8Array(await this.#fileAt(this.#pathOf(name), format, options));
  }

  /**
   * Downloads every tensor as one file. For CSV, they must be vectors of one length.
   * @param {"csv" | "npz" | "safetensors"} format
   * @param {CallOptions} [options]
   */
  async exportFile(format, options) {
    return new Uint8Array(await this.#fileAt(`${this._path}/tensors`, format, options));
  }

  /**
   * Downloads every tensor and stored program, from one snapshot of the session.
   * @param {CallOptions} [options]
   */
  async export(options) {
    return unpack(await this.#fileAt(`${this._path}/tensors`, "safetensors", options)).tensors;
  }

  /**
   * @param {string} name
   * @returns {Promise<Descriptor>}
   */
  async describe(name) {
    const asked = this._transport.request("HEAD", this.#pathOf(name), { query: { format: "raw" } });
    const { headers } = await asked.catch((error) => {
      if (error.status === 404)
        error.message = `session '${this.name}' has no tensor '${name}', or does not exist`;
      throw error;
    });
    const dtype = /** @type {Dtype} */ (headers.get("Tensor-Dtype"));
    const shape = headers.get("Tensor-Shape")?.match(/\d+/g)?.map(Number) ?? [];
    const bytes = shape.reduce((a, b) => a * b, DTYPES[dtype].array.BYTES_PER_ELEMENT);
    const version = String(headers.get("ETag")).split('"')[1];
    return { name, dtype, shape, bytes, version };
  }

  /** @type {(options?: Abortable) => Promise<Descriptor[]>} */
  tensors(options) {
    return listAll(this._transport, `${this._path}/tensors`, "tensors", options);
  }

  /** @returns {Promise<SessionInfo>} */
  async info() {
    return parseJson(await this._transport.request("GET", this._path));
  }

  /**
   * Starts a program, whose writes and reads run as one atomic request.
   * @param {{ idempotencyKey?: string }} [options]
   */
  program(options) {
    checkOptions(options, ["idempotencyKey"]);
    return new Program(this, new Ticket(options?.idempotencyKey));
  }

  /** @type {(signal?: AbortSignal) => Promise<SessionInfo>} As it was at the first call. */
  async _firstInfo(signal) {
    return (this.#info ??= parseJson(await this._transport.request("GET", this._path, { signal })));
  }

  /** @type {Scope["_mix"]} */
  _mix(other) {
    return new Mixed(this, other);
  }

  /** @type {(name: string) => InSession} */
  _named(name) {
    return new InSession(this, name, this._history);
  }

  /** @param {Step} step */
  async _write(step) {
    return Object.values((await execute(this, { writes: [step] })).stored)[0];
  }

  /** @type {(path: string, format: string, options?: CallOptions) => Promise<ArrayBuffer>} */
  async #fileAt(path, format, options) {
    checkOptions(options, CALL_OPTIONS);
    const query = { format: String(format) };
    return (await this._transport.request("GET", path, { ...options, query })).body;
  }

  /** @param {string} name */
  #pathOf(name) {
    return `${this._path}/tensors/${segment(name)}`;
  }
}
