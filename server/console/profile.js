/** Where a run's time and memory went: a timeline, totals, and each fused part with its steps. */

import { button, facts, field, fill, h, nameOf, select } from "./dom.js";
import { counted, formatBytes, formatCount, formatSeconds } from "./format.js";
import { refill } from "./loading.js";
import { opsOf, PartList, swatchOf } from "./profile-parts.js";
import { timeline } from "./profile-timeline.js";
import { gauge } from "./status.js";

/** @typedef {{ step: number, op: string, program?: string, node?: string }} Step */

/**
 * @typedef {object} Part
 * @property {number} number Its place in the run, from 1.
 * @property {string} kind
 * @property {number} start
 * @property {number} seconds
 * @property {number} bytes
 * @property {number} held_bytes
 * @property {Step[]} steps
 */

/** @typedef {{ label: string, parts: Part[], seconds: number }} Group */

/** Up to this many parts are read at a glance, and need no totals or search. */
const FEW_PARTS = 8;
const MOST_GROUPS = 6;

/** @param {Part[]} parts */
const secondsOf = (parts) => parts.reduce((sum, part) => sum + part.seconds, 0);

/** @type {(label: string, parts: Part[]) => Group} */
const groupOf = (label, parts) => ({ label, parts, seconds: secondsOf(parts) });

/**
 * The slowest first. A part's time cannot be divided among its steps, so a group is of the parts
 * that fuse the same ops.
 * @type {(parts: Part[], labelOf: (part: Part) => string) => Group[]}
 */
function groupsOf(parts, labelOf) {
  /** @type {Map<string, Part[]>} */
  const byLabel = new Map();
  for (const part of parts) {
    const label = labelOf(part);
    if (!byLabel.get(label)?.push(part)) byLabel.set(label, [part]);
  }
  const groups = [...byLabel].map(([label, members]) => groupOf(label, members));
  groups.sort((a, b) => b.seconds - a.seconds);
  if (groups.length <= MOST_GROUPS) return groups;
  const others = groups.splice(MOST_GROUPS - 1);
  return [...groups, groupOf(`${others.length} others`, others.flatMap((group) => group.parts))];
}

/**
 * @param {Part[]} parts
 * @param {(chosen: Part[]) => void} narrow Given a group's parts as it is pressed, and then all.
 */
function totals(parts, narrow) {
  const total = secondsOf(parts) || 1;
  const by = select(["ops", "kind"], "ops", { onchange: () => choose(-1) });
  const body = h("tbody");

  /** @param {number} pressed */
  function choose(pressed) {
    const groups = groupsOf(parts, by.value === "kind" ? (part) => part.kind : opsOf);
    const rows = groups.map(({ label, parts, seconds }, i) => {
      const toggle = button(label, () => choose(i === pressed ? -1 : i), {
        id: `group-${i}`,
        class: "plain",
        title: label,
        "aria-pressed": String(i === pressed),
      });
      const share = `${Math.round((100 * seconds) / total)}%`;
      const figures = [formatCount(parts.length), formatSeconds(seconds)];
      const cells = figures.map((figure) => h("td", {}, figure));
      return h("tr", {}, h("th", {}, toggle), ...cells, h("td", {}, share, gauge(seconds / total)));
    });
    refill(body, ...rows);
    narrow(groups[pressed]?.parts ?? parts);
  }
  choose(-1);

  const titles = [field("Totals by", by), "Parts", "Time", "Share"];
  const head = h("thead", {}, h("tr", {}, ...titles.map((title) => h("th", {}, title))));
  return h("table", { class: "totals", "aria-label": "Totals" }, head, body);
}

/** @param {Step} step */
function stepItem({ step, op, program, node }) {
  const within = program ? [nameOf(program), " "] : [];
  const place = h("span", { class: "muted" }, ...within, `steps[${step}]`);
  return h("li", {}, place, " ", h("strong", {}, op), node && " ", node && nameOf(node));
}

/** @param {Part} part */
function detailsOf({ number, kind, start, seconds, bytes, held_bytes: held, steps }) {
  const time = `${formatSeconds(seconds)} from ${formatSeconds(start)}`;
  const memory = `made ${formatBytes(bytes)}, with ${formatBytes(held)} held in all`;
  const title = h("strong", {}, `Part ${formatCount(number)}, ${kind}`);
  const list = { class: "code", tabindex: 0, "aria-label": "Steps" };
  const items = steps.length > 0 && h("ul", list, ...steps.map(stepItem));
  return [h("p", {}, title, `: ${time}; ${memory}`), items];
}

/** @type {(seconds: number, parts: Part[]) => HTMLElement[]} */
function explorer(seconds, parts) {
  const details = h("div", { class: "part-details" });
  const picture = timeline(seconds, parts, (part) => list.choose(part));
  const list = new PartList(parts, (part) => {
    picture.mark(part);
    fill(details, ...(part ? detailsOf(part) : []));
  });
  const kinds = [...new Set(parts.map((part) => part.kind))];
  const keys = kinds.map((kind) => h("span", {}, swatchOf(kind), kind));
  const legend = h("div", { class: "legend" }, ...keys, h("small", {}, "Height is memory held."));
  const narrow = (/** @type {Part[]} */ chosen) => list.show(chosen);
  const more = parts.length > FEW_PARTS ? [totals(parts, narrow), list.tools] : [];
  return [picture.element, legend, ...more, list.element, details];
}

/** @param {{ seconds: number, parts: Omit<Part, "number">[] }} profile */
export function profileCard({ seconds, parts: given }) {
  const parts = given.map((part, i) => ({ ...part, number: i + 1 }));
  const held = parts.reduce((most, part) => Math.max(most, part.held_bytes), 0);
  const figures = facts([
    ["Whole run", formatSeconds(seconds)],
    [counted(parts.length, "part"), formatSeconds(secondsOf(parts))],
    ["Checking and planning", formatSeconds(Math.max(seconds - secondsOf(parts), 0))],
    ["Most held", formatBytes(held)],
  ]);
  const idle = h("p", { class: "muted" }, "Nothing had to be computed.");
  const contents = parts.length > 0 ? explorer(seconds, parts) : [idle];
  const heading = h("div", { class: "heading" }, h("h2", {}, "Profile"), figures);
  const attributes = { class: "card stack profile", "aria-label": "Profile" };
  return h("section", attributes, heading, ...contents);
}
