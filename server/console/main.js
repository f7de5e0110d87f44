/** Shows the page that the URL names, once the server has let us in. */

import { events, probe, server } from "./connection.js";
import { byId, emptyState, fill, h, markCurrent } from "./dom.js";
import { acceptDrops } from "./drop.js";
import { problem, succession } from "./loading.js";
import { opsPage } from "./ops-page.js";
import { programPage } from "./program-page.js";
import { currentRoute, links } from "./routes.js";
import { sessionPage } from "./session-page.js";
import { sessionsPage } from "./sessions-page.js";
import { showStatus } from "./status.js";
import { storedProgramPage } from "./stored-program-page.js";
import { tensorPage } from "./tensor-page.js";
import { tokenPage } from "./token-page.js";

/** @typedef {import("./routes.js").Page} Page */
/** @typedef {import("./routes.js").Route} Route */

const PROBE_MS = 3000;

const main = byId("page");
const nextLifetime = succession(new AbortController().signal);

/** @type {{ key: string, page: Page } | undefined} */
let shown;

function missingPage() {
  const home = h("a", { href: links.sessions() }, "Go to the sessions");
  return { element: emptyState("There is no such page", home) };
}

/**
 * Routes with one key share a page, which so keeps its lists, scrolling and focus.
 * @type {(route: Route) => [key: string, make: (lifetime: AbortSignal) => Page]}
 */
function pageFor({ section, name, tensor, program }) {
  if (server.state === "locked") return ["token", tokenPage];
  if (section === "ops") return ["ops", opsPage];
  if (section === "program") return ["program", programPage];
  if (section !== "sessions") return ["missing", missingPage];
  if (!name) return ["sessions", sessionsPage];
  if (program) {
    const key = links.storedProgram(name, program);
    return [key, (lifetime) => storedProgramPage(name, program, lifetime)];
  }
  if (!tensor) return [`session ${name}`, (lifetime) => sessionPage(name, lifetime)];
  return [`tensor in ${name}`, (lifetime) => tensorPage(name, lifetime)];
}

function render() {
  if (!server.info.version && server.state !== "locked") return;
  const route = currentRoute();
  const titles = [route.tensor || route.program, route.name, "tensord"];
  document.title = titles.filter(Boolean).join(" · ");
  markCurrent(byId("sections"), `#/${route.section}`);

  const [key, make] = pageFor(route);
  if (key !== shown?.key) {
    const isFirst = !shown;
    shown = { key, page: makeSafely(make) };
    fill(main, shown.page.element);
    const wantsFocus = /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"));
    if (wantsFocus || !isFirst) (wantsFocus ?? main).focus();
  }
  shown.page.show?.(route);
}

/** @type {(make: (lifetime: AbortSignal) => Page) => Page} */
function makeSafely(make) {
  try {
    return make(nextLifetime());
  } catch (error) {
    return { element: h("div", { class: "sheet" }, problem(error)) }; // a link to session ".."
  }
}

let lastIdentity = "";

events.addEventListener("status", () => {
  showStatus();
  // Another tenant has other sessions, and other access has other buttons.
  const { tenant, access } = server.info;
  const identity = server.state === "locked" ? "locked" : `${tenant} ${access}`;
  if (identity === lastIdentity) return;
  lastIdentity = identity;
  if (shown) shown.key = "";
  render();
});

async function keepProbing() {
  if (server.state === "unknown" || (!document.hidden && server.state !== "locked")) await probe();
  setTimeout(keepProbing, PROBE_MS);
}

/** @param {KeyboardEvent} event */
function focusFilterOnSlash(event) {
  const isTyping = document.activeElement?.matches("input, textarea, select");
  const filter = /** @type {HTMLElement | null} */ (main.querySelector("input[type=search]"));
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping || !filter) return;
  event.preventDefault();
  filter.focus();
}

addEventListener("hashchange", render);
addEventListener("keydown", focusFilterOnSlash);
byId("skip").addEventListener("click", () => main.focus());
acceptDrops();
keepProbing();
