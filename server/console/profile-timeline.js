/** A run from left to right. Each part is as wide as its time, and as high as the memory held. */

import { h, percent, styled } from "./dom.js";
import { formatSeconds } from "./format.js";
import { axis, roundStep } from "./plot.js";
import { colourOf } from "./profile-parts.js";

/** @typedef {import("./profile.js").Part} Part */

/** As fractions of the picture. A part that holds next to nothing must still show. */
const LEAST_HEIGHT = 0.08;
const GAP = 0.002;

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** One path for each colour, however many parts there are. */
function pictureOf(/** @type {number} */ span, /** @type {Part[]} */ parts) {
  const most = parts.reduce((most, part) => Math.max(most, part.held_bytes), 1);
  /** @type {Record<string, string>} */
  const outlines = {};
  for (const { kind, start, seconds, held_bytes: held } of parts) {
    const width = seconds / span - Math.min(GAP, seconds / span / 4);
    const top = 1 - Math.max(held / most, LEAST_HEIGHT);
    const colour = colourOf(kind);
    outlines[colour] = `${outlines[colour] ?? ""}M${start / span} 1V${top}h${width}V1z`;
  }
  const picture = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  picture.append(...Object.entries(outlines).map(([name, d]) => shape("path", { class: name, d })));
  return picture;
}

/** @type {(span: number) => import("./plot.js").Tick[]} */
function ticksOf(span) {
  const step = roundStep(span, 6);
  const times = Array.from({ length: Math.floor(span / step) + 1 }, (_, i) => i * step);
  return times.map((time) => [time / span, time > 0 ? formatSeconds(time) : "0"]);
}

/**
 * It only repeats the list of parts, which is what the keyboard and a screen reader use.
 * @param {number} seconds
 * @param {Part[]} parts
 * @param {(part: Part) => void} choose
 */
export function timeline(seconds, parts, choose) {
  const span = seconds || 1e-9;
  const cursor = h("div", { class: "cursor" });

  /** @param {MouseEvent} event */
  function onclick({ clientX }) {
    const box = area.getBoundingClientRect();
    const time = (span * (clientX - box.left)) / box.width;
    const distance = (/** @type {Part} */ { start, seconds }) =>
      Math.max(start - time, time - start - seconds);
    choose(parts.reduce((best, part) => (distance(part) < distance(best) ? part : best)));
  }
  const area = h("div", { class: "area", onclick }, pictureOf(span, parts), cursor);
  const times = axis("left", ticksOf(span));

  return {
    element: h("div", { class: "timeline", "aria-hidden": "true" }, area, times),
    /** @param {Part | undefined} part */
    mark(part) {
      cursor.hidden = !part;
      if (!part) return;
      styled(cursor, { left: percent(part.start / span), width: percent(part.seconds / span) });
    },
  };
}
