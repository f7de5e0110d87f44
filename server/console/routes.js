/** What the page shows is all in the URL's fragment, so a link or a reload brings it back. */

/**
 * @typedef {object} Route
 * @property {string} section "sessions", "ops" or "program"
 * @property {string} [name] of a session or an op
 * @property {string} [kind] of what is in the session: "tensors" or "programs"
 * @property {string} [tensor]
 * @property {string} [program]
 * @property {Record<string, string | undefined>} query
 */

/**
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {(route: Route) => void} [show] Given each route that the page serves, in turn.
 */

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a bare %
  }
}

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.split("?");
  const [, section, name, kind, item] = path.split("/").map(decode);
  const entries = new URLSearchParams(query.join("?"));
  const within = kind === "programs" ? { kind, program: item } : { kind, tensor: item };
  return { section: section || "sessions", name, ...within, query: Object.fromEntries(entries) };
}

/** @type {(parts: string[], query?: Route["query"]) => string} */
function link(parts, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []));
  const search = given.length > 0 ? `?${new URLSearchParams(given)}` : "";
  return `#/${parts.map(encodeURIComponent).join("/")}${search}`;
}

export const links = {
  sessions: () => link(["sessions"]),
  session: (/** @type {string} */ name) => link(["sessions", name]),
  /** @type {(session: string, name: string, query?: Route["query"]) => string} */
  tensor: (session, name, query) => link(["sessions", session, "tensors", name], query),
  programs: (/** @type {string} */ session) => link(["sessions", session, "programs"]),
  /** @type {(session: string, name: string) => string} */
  storedProgram: (session, name) => link(["sessions", session, "programs", name]),
  op: (/** @type {string} */ name) => link(["ops", name]),
  program: (/** @type {string} */ session) => link(["program"], { session }),
};

/** @param {string} href */
export function go(href) {
  location.hash = href;
}
