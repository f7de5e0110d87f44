/** One tensor, beside a list of the others in its session. */

import { events, listTensors, server } from "./connection.js";
import { fill, h, nameOf } from "./dom.js";
import { formatShape } from "./format.js";
import { inspector } from "./inspector.js";
import { Listing } from "./listing.js";
import { load, succession } from "./loading.js";
import { currentRoute, links } from "./routes.js";

/** @typedef {import("./lib/index.js").Descriptor} Descriptor */

/** @type {(sessionName: string, lifetime: AbortSignal) => import("./routes.js").Page} */
export function tensorPage(sessionName, lifetime) {
  const session = server.client.existingSession(sessionName);

  /** Moving to another tensor keeps the kind of view. */
  function aim(/** @type {HTMLAnchorElement} */ link) {
    const { tensor, query } = currentRoute();
    link.href = links.tensor(sessionName, link.title, { view: query.view });
    link.setAttribute("aria-current", String(link.title === tensor));
    return link;
  }

  /** @type {(tensor: Descriptor) => HTMLElement} */
  const item = ({ name, dtype, shape }) =>
    aim(h("a", { title: name }, nameOf(name), h("small", {}, `${dtype} ${formatShape(shape)}`)));

  /** @type {Listing<Descriptor>} */
  const listing = new Listing("tensors", (page) => h("div", { class: "menu" }, ...page.map(item)));
  const list = h("div", { class: "fills" });
  const nextListSignal = succession(lifetime);

  function revealCurrent(/** @type {ScrollLogicalPosition} */ block) {
    listing.reveal(currentRoute().tensor ?? "");
    listing.element.querySelector("[aria-current=true]")?.scrollIntoView({ block });
  }

  async function refreshList() {
    const signal = nextListSignal();
    await load(list, signal, async () => {
      listing.set(await listTensors(sessionName, signal));
      return [listing.element];
    });
    if (!signal.aborted) revealCurrent("center");
  }
  events.addEventListener("written", refreshList, { signal: lifetime });
  refreshList();

  const back = h("a", { href: links.session(sessionName) }, nameOf(sessionName));
  const trail = h("div", { class: "trail" }, h("a", { href: links.sessions() }, "Sessions"), back);
  const side = h("nav", { class: "side", "aria-label": "Tensors" }, trail, listing.filter, list);
  const content = h("div", { class: "fills" });
  const nextLifetime = succession(lifetime);

  /** @type {ReturnType<typeof inspector> | undefined} */
  let current;

  return {
    // The list comes last for the keyboard, which would otherwise have to cross it.
    element: h("div", { class: "split" }, content, side),
    show({ tensor = "", query }) {
      listing.element.querySelectorAll("a").forEach(aim);
      if (tensor !== current?.name) {
        current = inspector(session, tensor, nextLifetime());
        fill(content, current.element);
        revealCurrent("nearest");
      }
      current.show(query);
    },
  };
}
