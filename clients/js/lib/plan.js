/** Turns values and writes into the body of one request. */

import { bodyOf } from "./exchange.js";
import { Operands, Parameter, Read, seedFrom, Step, Value } from "./graph.js";
import { toJson } from "./json.js";
import { pack } from "./safetensors.js";
import { Tensor } from "./tensor.js";

/** @typedef {Map<Value["source"], import("./json.js").Json>} Types Each is a dtype and a shape. */

/** Every step that one request needs, in order, and every value that it reads. */
export class Plan {
  /**
   * @param {Value[]} wanted
   * @param {Step[]} [writes]
   */
  constructor(wanted, writes = []) {
    this.wanted = wanted;
    this.writes = writes;
    this.values = new Set([...wanted, ...writes.flatMap((step) => step.operands())]);
    const steps = new Set(writes);
    for (const { source } of this.values) {
      if (source instanceof Step && !steps.has(source)) {
        steps.add(source);
        for (const operand of source.operands()) this.values.add(operand);
      }
    }
    this.steps = [...steps].sort((a, b) => a.time - b.time);
  }

  parameters() {
    const sources = Array.from(this.values, ({ source }) => source);
    return /** @type {Parameter[]} */ (sources.filter((source) => source instanceof Parameter));
  }

  /**
   * Derives a write's seeds from its idempotency key, so that any process can repeat it.
   * @param {string} [key]
   */
  fixSeeds(key) {
    for (const [number, step] of this.steps.entries()) {
      if (step.mayReseed && key) step.params.seed = seedFrom(`${number} ${key}`);
      step.mayReseed = false;
    }
  }

  /**
   * Returns how to refer to each source's results, and the request's inputs by name.
   * @param {string | undefined} session
   * @param {string[]} taken
   * @param {Types} types
   */
  #nameValues(session, taken, types) {
    // A temporary would shadow a stored tensor of the same name, so names in use are skipped.
    const mentioned = new Set([
      ...taken,
      ...Array.from(this.values, ({ source }) => source instanceof Read && source.name),
      ...this.steps.flatMap((step) => Object.values(step.params)),
    ]);
    let made = 0;
    /** @type {(stem: string) => string} */
    const newName = (stem) => {
      while (mentioned.has(`${stem}#${++made}`));
      return `${stem}#${made}`;
    };

    /** @type {Map<Value["source"], any>} */
    const names = new Map();
    /** @type {Map<string, Read | Tensor>} */
    const inputs = new Map();
    /** @type {Map<string, string>} Sources of one type share a name, as parameters are limited. */
    const nameOfType = new Map();
    const wanted = new Set(this.wanted);
    for (const value of this.values) {
      const { source, result } = value;
      const type = types.get(source)?.text;
      if (type) {
        if (!nameOfType.has(type)) nameOfType.set(type, newName("parameter"));
        names.set(source, [nameOfType.get(type)]);
      } else if (source instanceof Step) {
        const unnamed = source.op === "call" ? {} : Array(source.resultCount).fill(null);
        const own = names.get(source) ?? unnamed;
        own[result] = newName(source.op);
        names.set(source, own);
      } else if (source instanceof Parameter) {
        names.set(source, [source.name]);
      } else if (source instanceof Read && (source.session === session || !wanted.has(value))) {
        names.set(source, [source.operand(session)]);
      } else {
        // `return` takes only names, so another session's tensor is returned as an input.
        const name = newName("input");
        names.set(source, [name]);
        inputs.set(name, source);
      }
    }
    return { names, inputs };
  }

  /**
   * Builds the body deterministically, since a repeat under one idempotency key must be identical.
   * @param {string | undefined} session The one that the request goes to.
   * @param {Map<string, string | null>} conditions
   * @param {Types} [types]
   */
  compile(session, conditions, types) {
    const { request, tensors } = this.spell(session, conditions, [], types);
    /** @type {string[]} */
    const returned = request.return;
    return { body: bodyOf(pack(tensors, { request: toJson(request) })), returned };
  }

  /**
   * Returns the program's JSON, and the tensors that it names.
   * @param {string | undefined} session
   * @param {Map<string, string | null>} conditions
   * @param {string[]} [taken] Names that no temporary may have.
   * @param {Types} [types] The sources that become `parameters`, in a request to describe.
   */
  spell(session, conditions, taken = [], types = undefined) {
    const { names, inputs } = this.#nameValues(session, taken, types ?? new Map());
    /** @type {(arg: unknown) => unknown} */
    const refer = (arg) => {
      if (arg instanceof Operands) {
        const items = arg.items.map(refer);
        return arg.names ? Object.fromEntries(arg.names.map((name, i) => [name, items[i]])) : items;
      }
      if (!(arg instanceof Value)) return arg;
      return names.get(arg.source)?.[arg.source instanceof Step ? arg.result : 0];
    };
    /** @type {Record<string, any>} */
    const request = {
      steps: this.steps.map((step) => ({
        op: step.op,
        ...Object.fromEntries(Object.entries(step.params).map(([key, arg]) => [key, refer(arg)])),
        as: names.get(step),
      })),
      return: this.wanted.map(refer),
      if: Object.fromEntries(conditions),
    };

    /** @type {Map<string, Tensor>} */
    const tensors = new Map();
    for (const [name, source] of inputs) {
      if (source instanceof Tensor) tensors.set(name, source);
      else (request.inputs ??= {})[name] = source.operand(session);
    }
    if (types) request.parameters = {};
    for (const [source, type] of types ?? []) request.parameters[names.get(source)[0]] = type;
    return { request, tensors };
  }
}
