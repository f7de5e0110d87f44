/** Fills an element from the server, and never with the reply to a question since replaced. */

import { events, probe } from "./connection.js";
import { button, fill, h } from "./dom.js";
import { TensordError } from "./lib/index.js";

/** @typedef {import("./dom.js").Child} Child */

/** Gives a function whose every call aborts the signal that the call before it gave. */
export function succession(/** @type {AbortSignal} */ lifetime) {
  let controller = new AbortController();
  lifetime.addEventListener("abort", () => controller.abort());
  return () => {
    controller.abort();
    if (!lifetime.aborted) controller = new AbortController();
    return controller.signal;
  };
}

/** An error's text. One that may concern the whole page has the server probed at once. */
export function explain(/** @type {any} */ error) {
  if (error instanceof TensordError && (error.status === 401 || !error.code)) probe();
  return String(error.message);
}

/** @type {(error: any, ...more: Child[]) => HTMLElement} */
export function problem(error, ...more) {
  const code = error.status && error.code && h("code", {}, `${error.status} ${error.code}`);
  return h("div", { class: "problem", role: "alert" }, h("p", {}, explain(error)), code, ...more);
}

/** Focus passes to the new control with the old one's id, so the keyboard keeps its place. */
export function refill(/** @type {HTMLElement} */ element, /** @type {Child[]} */ ...children) {
  // Putting an element back would lose its scrolling.
  if (children.length === 1 && children[0] === element.firstChild) return;
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, ...children);
  if (!focused || focused === document.activeElement) return;
  const heir = focused.isConnected ? focused : document.getElementById(focused.id);
  /** @type {HTMLElement | null} */ (heir ?? element.querySelector("[tabindex], a"))?.focus();
}

/**
 * What was there stays, dimmed, until `build` is done. A failure can be tried again, and is when
 * the server comes back.
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 * @param {() => Promise<Child[]>} build
 */
export async function load(element, signal, build) {
  element.setAttribute("aria-busy", "true");
  const children = await build().catch((error) => {
    if (signal.aborted) return [];
    const retry = () => {
      events.removeEventListener("recovered", retry);
      load(element, signal, build);
    };
    events.addEventListener("recovered", retry, { signal });
    return [problem(error, error.status !== 422 && button("Try again", retry))];
  });
  if (signal.aborted) return;
  element.removeAttribute("aria-busy");
  refill(element, ...children);
}
