/** Shows the JSON reply to an op or a program, with each number as the server wrote it. */

import { h, nameOf } from "./dom.js";
import { counted, formatShape } from "./format.js";
import { membersOf, spanAt, textAt } from "./json-spans.js";
import { links } from "./routes.js";

const MOST_TENSORS = 50;
const MOST_CHARACTERS = 20_000;

/** Puts each row on a line, and lines up the columns. */
function layOut(/** @type {string} */ data) {
  const isCut = data.length > MOST_CHARACTERS;
  const shown = isCut ? data.slice(0, data.lastIndexOf(",", MOST_CHARACTERS)) : data;
  const rank = shown.search(/[^[]/);
  const element = /[^[\],]+/g;
  const widest = Math.max(0, ...(shown.match(element) ?? []).map(({ length }) => length));
  const padded = shown.replace(element, (text) => text.padStart(rank > 1 ? widest : 0));
  const text = padded.replace(/,(\[*)/g, (_, opening) =>
    opening ? `,\n${opening.padStart(rank)}` : ", ",
  );
  return h("pre", { tabindex: 0, class: rank < 2 && "wrapped" }, text, isCut && ", … (cut short)");
}

/** @type {(title: Node | string, dtype: string, shape: number[]) => HTMLElement} */
const caption = (title, dtype, shape) =>
  h("header", {}, title, h("code", { class: "muted" }, `${dtype} ${formatShape(shape)}`));

/** @type {(label: string, text: string, start: number) => HTMLElement} */
function tensorCard(label, text, start) {
  const [dtype, shape, data] = ["dtype", "shape", "data"].map((key) => textAt(text, [key], start));
  const heading = caption(nameOf(label), JSON.parse(dtype), JSON.parse(shape));
  return h("section", { class: "card result", "aria-label": label }, heading, layOut(data));
}

/** @type {<T>(items: T[], show: (item: T) => HTMLElement) => HTMLElement[]} */
function firstOf(items, show) {
  const others = items.length - MOST_TENSORS;
  const note = others > 0 ? [h("p", { class: "muted" }, `and ${counted(others, "other")}`)] : [];
  return [...items.slice(0, MOST_TENSORS).map(show), ...note];
}

/** @type {(text: string, start?: number) => HTMLElement[]} */
const tensorCards = (text, start) =>
  firstOf(membersOf(text, start), (member) => tensorCard(member.key, text, member.start));

/** @type {(text: string, label?: string) => HTMLElement[]} */
export const opReply = (text, label = "result") =>
  spanAt(text, ["dtype"]) ? [tensorCard(label, text, 0)] : tensorCards(text);

/** @type {(text: string, session: string) => HTMLElement[]} */
export function programReply(text, session) {
  const stored = Object.values(JSON.parse(textAt(text, ["stored"])));
  const written = firstOf(stored, ({ name, dtype, shape }) => {
    const link = h("a", { href: links.tensor(session, name) }, nameOf(name));
    const title = h("span", {}, "Stored ", link);
    return h("div", { class: "card result" }, caption(title, dtype, shape));
  });
  return [...tensorCards(text, spanAt(text, ["results"])?.start), ...written];
}
