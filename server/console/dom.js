/** Builds elements. A string always becomes text, so no name can turn into markup. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {string | number | boolean | undefined | ((event: any) => unknown)} Attribute */
/** @typedef {Record<string, Attribute>} Attributes */

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function listens: `{ onclick() {} }`.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @type {(element: Element, ...children: Child[]) => void} */
export const fill = (element, ...children) => element.replaceChildren(...present(children));

/** @param {string} id of an element in index.html */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Isolated, so that a right-to-left name cannot reorder the text around it. It wraps at dots. */
export function nameOf(/** @type {string} */ name) {
  const parts = name.split(/(?=[./])/).flatMap((part, i) => [i > 0 && h("wbr"), part]);
  return h("bdi", { class: "name" }, ...parts);
}

/** @type {(text: string, onclick: () => unknown, more?: Attributes) => HTMLElement} */
export const button = (text, onclick, more) =>
  h("button", { type: "button", onclick, ...more }, text);

/** An input for code or names, which a browser should not correct. */
export function textInput(/** @type {Attributes} */ attributes) {
  const literal = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { type: "text", ...literal, ...attributes });
}

/**
 * @param {(string | [value: string, text: string])[]} choices
 * @param {string} chosen
 * @param {Attributes} [attributes]
 */
export function select(choices, chosen, attributes) {
  const options = choices.map((choice) => {
    const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, text);
  });
  return h("select", attributes, ...options);
}

let fieldsMade = 0;

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export function field(label, control) {
  control.id ||= `field-${fieldsMade++}`;
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

/** @type {(submit: () => unknown, className: string, ...children: Child[]) => HTMLFormElement} */
export function form(submit, className, ...children) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { class: className, onsubmit }, ...children);
}

/** @type {(pairs: [string, Child][], className?: string) => HTMLElement} */
export function facts(pairs, className = "facts") {
  const items = pairs.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value)));
  return h("dl", { class: className }, ...items);
}

/** @type {(title: string, ...text: Child[]) => HTMLElement} */
export const emptyState = (title, ...text) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...text));

/**
 * The policy forbids a style attribute, but not the same through the object model.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Partial<CSSStyleDeclaration>} style
 */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @param {number} fraction */
export const percent = (fraction) => `${100 * fraction}%`;

/** Marks the one link in `container` that leads to `href`. */
export function markCurrent(/** @type {Element} */ container, /** @type {string} */ href) {
  for (const link of container.querySelectorAll("a"))
    link.setAttribute("aria-current", String(link.getAttribute("href") === href));
}
