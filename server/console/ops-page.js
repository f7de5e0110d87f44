/** The op reference, as the server gives it. */

import { server, textOf } from "./connection.js";
import { emptyState, facts, fill, h, markCurrent, nameOf } from "./dom.js";
import { membersOf, spanAt, textAt } from "./json-spans.js";
import { DTYPES } from "./lib/tensor.js";
import { matcher, searchBox } from "./listing.js";
import { load, succession } from "./loading.js";
import { opExample } from "./op-example.js";
import { links } from "./routes.js";

/**
 * @typedef {object} Param
 * @property {string} name
 * @property {string[]} aliases
 * @property {string} type
 * @property {boolean} required
 * @property {unknown} [default]
 * @property {string[]} [choices]
 */

/**
 * @typedef {object} Op
 * @property {string} name
 * @property {string[]} aliases
 * @property {string} family
 * @property {string} summary
 * @property {Param[]} params
 * @property {string[]} dtypes
 * @property {string[]} results
 * @property {boolean} results_need_dim
 * @property {boolean} in_place
 * @property {boolean} needs_session
 * @property {Record<string, any>} example
 * @property {string} exampleText As the server wrote it, in which 3.0 is still a float.
 */

/** @type {(signal: AbortSignal) => Promise<Op[]>} */
async function fetchOps(signal) {
  const text = textOf(await server.client.request("GET", "/v1/ops", { signal }));
  return membersOf(text, spanAt(text, ["ops"])?.start).map(({ start, end }) => ({
    ...JSON.parse(text.slice(start, end)),
    exampleText: textAt(text, ["example"], start),
  }));
}

/** @param {Op} op */
const inPlaceName = ({ name, in_place }) => (in_place ? name.replace(/_?$/, "_") : "");

/** @param {Op} op */
const namesOf = (op) => [op.name, ...op.aliases, inPlaceName(op)].filter(Boolean);

/** With no query, every op under its family. With one, the closest names come first. */
function menu(/** @type {Op[]} */ ops, /** @type {string} */ query) {
  const item = (/** @type {Op} */ { name, summary }) =>
    h("a", { href: links.op(name), title: summary }, nameOf(name), h("small", {}, summary));
  if (!query) {
    return [...new Set(ops.map((op) => op.family))].flatMap((family) => [
      h("h2", {}, family),
      ...ops.filter((op) => op.family === family).map(item),
    ]);
  }
  const matches = matcher(query);
  const distance = (/** @type {Op} */ op) =>
    namesOf(op).includes(query.toLowerCase()) ? 0 : matches(namesOf(op).join(" ")) ? 1 : 2;
  const found = ops.filter((op) => matches([...namesOf(op), op.family, op.summary].join(" ")));
  found.sort((a, b) => distance(a) - distance(b));
  return found.length > 0 ? found.map(item) : [emptyState("No ops match")];
}

/** @param {Param[]} params */
function parameterTable(params) {
  const rows = params.map(({ name, aliases, type, required, choices, default: otherwise }) => {
    const words = (choices ?? []).map((choice) => `"${choice}"`);
    const code = (/** @type {string} */ text) => h("td", { class: "code" }, text);
    return h(
      "tr",
      {},
      code([name, ...aliases].join(" or ")),
      code([...(type === "choice" ? [] : [type]), ...words].join(" | ")),
      required ? h("td", { class: "muted" }, "required") : code(JSON.stringify(otherwise)),
    );
  });
  const head = h("tr", {}, ...["Parameter", "Type", "Default"].map((text) => h("th", {}, text)));
  const parts = [h("thead", {}, head), h("tbody", {}, ...rows)];
  return h("div", { class: "card" }, h("table", { class: "entries params" }, ...parts));
}

/** @param {Op} op */
function traitsOf(op) {
  const lacking = Object.keys(DTYPES).filter((dtype) => !op.dtypes.includes(dtype));
  const most = lacking.length > 0 ? `all but ${lacking.join(", ")}` : "all";
  const results = op.results.join(", ") + (op.results_need_dim ? ", given a dim" : "");
  /** @type {[string, string][]} */
  const traits = [
    ["Family", op.family],
    ["Dtypes", lacking.length < op.dtypes.length ? most : op.dtypes.join(", ")],
    ["Results", results],
    ["In place", inPlaceName(op)],
    ["Aliases", op.aliases.join(", ")],
  ];
  return facts(traits.filter(([, text]) => text));
}

/** @type {(op: Op, lifetime: AbortSignal) => HTMLElement[]} */
function article(op, lifetime) {
  const params = h("span", { class: "muted" }, `(${op.params.map(({ name }) => name).join(", ")})`);
  const title = h("h1", { class: "code signature" }, op.name, params);
  const heading = h("header", {}, title, h("p", { class: "lead" }, op.summary));
  return [heading, traitsOf(op), parameterTable(op.params), opExample(op, lifetime)];
}

/** @type {(lifetime: AbortSignal) => import("./routes.js").Page} */
export function opsPage(lifetime) {
  /** @type {Op[]} */
  let ops = [];
  /** @type {Op | undefined} */
  let current;
  const items = h("div", { class: "menu" });
  const search = searchBox("Search ops", items, showMenu);
  const content = h("article", { class: "sheet prose" });
  const nextSignal = succession(lifetime);

  function showMenu() {
    fill(items, ...menu(ops, search.value.trim()));
    markCurrent(items, links.op(current?.name ?? ""));
  }

  /** @param {import("./routes.js").Route} route */
  async function show({ name }) {
    const signal = nextSignal();
    const isFirst = ops.length === 0;
    await load(content, signal, async () => {
      if (isFirst) ops = await fetchOps(signal);
      current = name ? ops.find((op) => namesOf(op).includes(name)) : ops[0];
      if (isFirst) showMenu();
      return current ? article(current, signal) : [emptyState("There is no such op")];
    });
    markCurrent(items, links.op(current?.name ?? ""));
    content.scrollTo(0, 0);
    const block = isFirst ? "center" : "nearest";
    if (name) items.querySelector("[aria-current=true]")?.scrollIntoView({ block });
  }

  const list = h("div", { class: "scroll" }, items);
  const side = h("nav", { class: "side", "aria-label": "Ops" }, search, list);
  return { element: h("div", { class: "split" }, content, side), show };
}
