/** A text area with numbered lines, which can point at a fault. Tab leaves it, as anywhere else. */

import { fill, h, styled } from "./dom.js";

/** @param {string} text */
const linesIn = (text) => text.split("\n").length;

/** @type {(label: string, text: string, submit: () => void) => Editor} */
export function editor(label, text, submit) {
  const literal = { spellcheck: "false", autocapitalize: "off", wrap: "off" };
  const input = h("textarea", { "aria-label": label, ...literal });
  const numbers = h("pre", { "aria-hidden": "true" });
  const band = h("div", { class: "band", hidden: true });
  const backdrop = h("div", { class: "backdrop" }, band, numbers);

  function edited() {
    const lines = linesIn(input.value);
    fill(numbers, Array.from({ length: lines }, (_, i) => i + 1).join("\n"));
    input.rows = Math.min(lines + 1, 30);
    clear();
  }

  function clear() {
    band.hidden = true;
    input.removeAttribute("aria-invalid");
  }

  /** @param {import("./json-spans.js").Span} span */
  function point({ start, end }) {
    const lineHeight = parseFloat(getComputedStyle(input).lineHeight);
    const top = (linesIn(input.value.slice(0, start)) - 1) * lineHeight;
    const height = linesIn(input.value.slice(start, end - 1)) * lineHeight;
    styled(band, { top: `${top}px`, height: `${height}px` }).hidden = false;
    input.setAttribute("aria-invalid", "true");
    // A browser scrolls to the caret when it gives the focus, but not to a selection.
    input.blur();
    input.setSelectionRange(start, start);
    input.focus();
    input.setSelectionRange(start, end);
    input.scrollTop = top - input.clientHeight / 3;
  }

  input.addEventListener("input", edited);
  input.addEventListener("scroll", () => styled(backdrop, { top: `${-input.scrollTop}px` }));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit();
  });
  input.value = text;
  edited();
  return { element: h("div", { class: "editor card" }, backdrop, input), input, point, clear };
}

/**
 * @typedef {object} Editor
 * @property {HTMLElement} element
 * @property {HTMLTextAreaElement} input
 * @property {(span: import("./json-spans.js").Span) => void} point
 * @property {() => void} clear
 */
