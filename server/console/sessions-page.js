/** The first page: the server, and its sessions. */

import {
  events, hasStore, ifWritable, listSessions, mayWrite, probe, server,
} from "./connection.js";
import { button, emptyState, facts, fill, h } from "./dom.js";
import { createSession, deleteSession } from "./edits.js";
import { entryTable, totalBytes } from "./entry-table.js";
import { counted, formatBytes, formatCount, formatDuration } from "./format.js";
import { load, succession } from "./loading.js";
import { links } from "./routes.js";

/** @typedef {import("./lib/index.js").SessionInfo} SessionInfo */

/** With no store, even a durable session ends with the server. */
export const storageOf = (/** @type {SessionInfo} */ { durable }) =>
  !durable ? "scratch" : hasStore() ? "durable" : "memory only";

/** @param {SessionInfo} session */
export const expiryOf = ({ ttl_seconds: ttl }) => (ttl ? `${formatDuration(ttl)} idle` : "never");

/** @type {(figure: string, note: string) => HTMLElement} */
const tile = (figure, note) => h("span", {}, h("strong", {}, figure), h("small", {}, note));

/** @param {SessionInfo[]} sessions */
function overview(sessions) {
  const { memory, version, store, threads, devices } = server.info;
  const tensors = sessions.reduce((sum, session) => sum + session.tensors, 0);
  const where = `${counted(tensors, "tensor")} in ${counted(sessions.length, "session")}`;
  const names = devices.map((/** @type {any} */ device) => device.name).join(", ");
  return facts(
    [
      ["Stored", tile(formatBytes(totalBytes(sessions)), where)],
      ["Memory in use", tile(formatBytes(memory.used), `of ${formatBytes(memory.limit)}`)],
      ["Devices", tile(names, `${counted(threads, "thread")}, ${server.info.cpu_level}`)],
      ["Store", tile(store, `tensord ${version}`)],
    ],
    "tiles",
  );
}

/** @type {(lifetime: AbortSignal) => import("./routes.js").Page} */
export function sessionsPage(lifetime) {
  const table = entryTable({
    noun: "sessions",
    link: (/** @type {SessionInfo} */ session) => links.session(session.name),
    columns: [
      ["Storage", "muted optional", storageOf],
      ["Expires", "muted optional", expiryOf],
      ["Device", "muted optional", (session) => session.device],
      ["Tensors", "number", (session) => formatCount(session.tensors)],
    ],
    actions: (session) => [
      button("Delete", () => deleteSession(session.name), {
        class: "quiet",
        "aria-label": `Delete ${session.name}`,
        ...ifWritable(),
      }),
    ],
  });
  const tiles = h("div");
  const list = h("div", { class: "fills" });
  const nextSignal = succession(lifetime);

  /** @type {SessionInfo[] | undefined} */
  let sessions;
  const showOverview = () => fill(tiles, sessions && overview(sessions));

  function refresh() {
    const signal = nextSignal();
    load(list, signal, async () => {
      sessions = await listSessions(signal);
      showOverview();
      if (sessions.length > 0) return [table.showing(sessions)];
      const advice = "Make one, or drop an npy, safetensors or JSON file on this page.";
      return [emptyState("No sessions yet", mayWrite() && advice)];
    });
  }
  events.addEventListener("status", showOverview, { signal: lifetime });
  events.addEventListener("written", refresh, { signal: lifetime });
  refresh();
  probe();

  const tools = h(
    "div",
    { class: "tools" },
    table.filter,
    button("Refresh", refresh),
    button("New session", createSession, { class: "primary", ...ifWritable() }),
  );
  const heading = h("header", { class: "heading" }, h("h1", {}, "Sessions"), tools);
  return { element: h("div", { class: "sheet" }, tiles, heading, list) };
}
