/** The corner of the bar: memory in use, whose token this is, and any outage. */

import { hasToken, server, useToken } from "./connection.js";
import { button, byId, fill, h, percent, styled } from "./dom.js";
import { formatBytes } from "./format.js";

const OUTAGE = "The server is not answering, so this page may be out of date. Still trying…";

const memory = h("span", { class: "memory" });
const tenant = h("span", { class: "tag", title: "Tenant" });
const access = h("span", { class: "tag warning" }, "read-only");
const forget = button("Forget token", () => useToken(""), { class: "quiet" });

/** Only a picture of the figure beside it. */
export function gauge(/** @type {number} */ fraction) {
  const level = fraction > 0 && styled(h("span"), { width: percent(fraction) });
  return h("span", { class: "gauge", "aria-hidden": "true" }, level);
}

/** Changes its elements in place, since a probe must not take the focus from the button. */
export function showStatus() {
  const { info, state } = server;
  const [status, outage] = [byId("status"), byId("outage")];
  if ((state === "away") !== outage.hasChildNodes()) fill(outage, state === "away" && OUTAGE);
  status.hidden = state === "locked" || !info.memory;
  if (status.hidden) return;

  if (!status.hasChildNodes()) fill(status, memory, tenant, access, forget);
  const { used, limit } = info.memory;
  fill(memory, "Memory", gauge(used / limit), `${formatBytes(used)} of ${formatBytes(limit)}`);
  fill(tenant, info.tenant);
  tenant.hidden = forget.hidden = !hasToken();
  access.hidden = info.access === "write";
}
