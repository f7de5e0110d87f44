/** Asks for a token. */

import { hasToken, useToken } from "./connection.js";
import { field, fill, form, h, textInput } from "./dom.js";
import { problem } from "./loading.js";

const REFUSED = "The server does not accept this token.";

/** @returns {import("./routes.js").Page} */
export function tokenPage() {
  const input = textInput({ type: "password", required: true, autofocus: true });
  const stale = new Error("The server no longer accepts the token that this tab had.");
  const failure = h("div", {}, hasToken() && problem(stale));

  async function submit() {
    const token = input.value.trim();
    try {
      // Anything else is no token, and could not be put in a header.
      if (!/^[ -~]+$/.test(token)) throw new Error(REFUSED);
      await useToken(token);
    } catch (/** @type {any} */ error) {
      fill(failure, problem(error.status === 401 ? new Error(REFUSED) : error));
      input.select();
    }
  }

  const element = form(
    submit,
    "card stack token",
    h("h1", {}, "This server needs a token"),
    h("p", { class: "muted" }, "It is kept in this tab until you close it."),
    field("Token", input),
    failure,
    h("button", { class: "primary" }, "Connect"),
  );
  return { element };
}
