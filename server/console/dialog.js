/** Modal questions. The browser's dialog holds the focus, and gives it back. */

import { button, fill, form, h } from "./dom.js";
import { problem } from "./loading.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {import("./dom.js").Child[]} body
 * @property {string} verb What the button that agrees says.
 * @property {boolean} [destroys] Then Cancel has the focus, and a stray Enter does no harm.
 * @property {() => unknown} [act] If it throws, the dialog shows why, and stays open.
 */

/**
 * @param {Question} question
 * @returns {Promise<boolean>} whether it was agreed to, and done
 */
export function ask({ title, body, verb, destroys = false, act }) {
  const failure = h("div");
  /** @type {Promise<boolean> | undefined} */
  let acting;
  const cancel = button("Cancel", () => acting || dialog.close(), { autofocus: destroys });
  const agree = h("button", { class: destroys ? "danger" : "primary" }, verb);
  const buttons = h("div", { class: "buttons" }, cancel, agree);
  const contents = form(submit, "stack", h("h2", {}, title), ...body, failure, buttons);
  const dialog = h("dialog", { "aria-label": title }, contents);

  async function attempt() {
    try {
      await act?.();
      return true;
    } catch (error) {
      fill(failure, problem(error));
      return false;
    }
  }

  /** What has been sent cannot be called back, so Cancel waits too. */
  async function submit() {
    if (acting) return;
    acting = attempt();
    agree.ariaDisabled = cancel.ariaDisabled = "true";
    if (await acting) return dialog.close();
    acting = undefined;
    agree.ariaDisabled = cancel.ariaDisabled = null;
  }

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(acting ?? false); // Escape hides the dialog, but undoes nothing
    });
  });
}
