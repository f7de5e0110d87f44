/** Text that lasts as long as the tab. Where site data is blocked, it lasts until a reload. */

/** @type {Map<string, string>} */
const kept = new Map();

/** Several servers may share an origin, under different paths of a proxy. */
const keyOf = (/** @type {string} */ name) => `tensord:${location.pathname}:${name}`;

/** @param {string} name */
export function recall(name) {
  try {
    return kept.get(name) ?? sessionStorage.getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

/** @type {(name: string, text: string) => void} */
export function remember(name, text) {
  kept.set(name, text);
  try {
    sessionStorage.setItem(keyOf(name), text);
  } catch {
    // Blocked or full; the map still has it.
  }
}
