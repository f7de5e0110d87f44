/** The tray of uploads and downloads, which go on whichever page is shown. */

import { button, byId, fill, h, nameOf } from "./dom.js";
import { formatBytes } from "./format.js";
import { explain } from "./loading.js";

const LINGER_MS = 6000;

let running = 0;

addEventListener("beforeunload", (event) => running > 0 && event.preventDefault());

/**
 * @typedef {object} Transfer
 * @property {AbortSignal} signal
 * @property {(done: number, total: number) => void} progress
 * @property {() => void} sent An upload has left, so that cancelling may come too late.
 */

/**
 * Never rejects: a failure stays in the tray until it is dismissed.
 * @param {string} name
 * @param {(transfer: Transfer) => Promise<import("./dom.js").Child[]>} work gives what to report
 */
export async function transfer(name, work) {
  const controller = new AbortController();
  const bar = h("progress", { "aria-label": name });
  const figures = h("p", { class: "muted" }, "Waiting…");
  const outcome = h("p", { role: "status" });
  let isOver = false;
  const stop = button("Cancel", () => (isOver ? card.remove() : controller.abort()), {
    class: "quiet",
  });
  const card = h("div", { class: "card" }, nameOf(name), stop, bar, figures, outcome);
  byId("transfers").append(card);

  let ifCancelled = "Cancelled";
  const sent = () => {
    fill(figures, "Storing…");
    ifCancelled = "Cancelled, but it may have been stored already";
  };
  /** @type {Transfer["progress"]} */
  const progress = (done, total) => {
    Object.assign(bar, { max: total || 1, value: done });
    fill(figures, `${formatBytes(done)} of ${formatBytes(total)}`);
  };

  running++;
  try {
    fill(outcome, ...(await work({ signal: controller.signal, progress, sent })));
  } catch (error) {
    card.classList.toggle("failed", !controller.signal.aborted);
    fill(outcome, controller.signal.aborted ? ifCancelled : explain(error));
  }
  running--;
  isOver = true;
  bar.remove();
  figures.remove();
  fill(stop, "Dismiss");
  if (!card.matches(".failed"))
    setTimeout(() => card.matches(":hover, :focus-within") || card.remove(), LINGER_MS);
}
