/** A session's programs as a table, which can be filtered. */

import { ifWritable } from "./connection.js";
import { button, h, nameOf } from "./dom.js";
import { Listing } from "./listing.js";
import { deleteProgram } from "./programs.js";
import { links } from "./routes.js";
import { signatureOf, tagsOf } from "./signature.js";

/** @typedef {import("./programs.js").Program} Program */

/** @type {(session: string, program: Program) => HTMLElement} */
function row(session, program) {
  const link = h("a", { href: links.storedProgram(session, program.name) }, nameOf(program.name));
  const remove = button("Delete", () => deleteProgram(session, program), {
    class: "quiet",
    "aria-label": `Delete ${program.name}`,
    ...ifWritable(),
  });
  return h(
    "tr",
    {},
    h("td", { class: "wraps" }, link),
    h("td", { class: "grow optional" }, signatureOf(program, true)),
    h("td", {}, ...tagsOf(program)),
    h("td", { class: "actions" }, remove),
  );
}

/** @type {(session: string) => Listing<Program>} */
export function programTable(session) {
  /** @type {Listing<Program>} */
  const listing = new Listing("programs", (page) => {
    const head = h(
      "tr",
      {},
      h("th", {}, "Name"),
      h("th", { class: "optional" }, "Parameters → results"),
      h("th", {}, "Format"),
      h("th", { "aria-label": "Actions" }),
    );
    const body = h("tbody", {}, ...page.map((program) => row(session, program)));
    const attributes = { class: "entries programs", "aria-label": "programs" };
    return h("table", attributes, h("thead", {}, head), body);
  });
  listing.element.classList.add("card");
  return listing;
}
