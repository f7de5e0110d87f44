/** Takes files that are dropped anywhere on the page. */

import { mayWrite, server } from "./connection.js";
import { ask } from "./dialog.js";
import { byId, field, fill, h, nameOf, textInput } from "./dom.js";
import { currentRoute, go, links } from "./routes.js";
import { upload } from "./upload.js";

const isAccepting = () =>
  server.state === "ready" && mayWrite() && !document.querySelector("dialog");

function sessionShown() {
  const { section, name, query } = currentRoute();
  return section === "sessions" ? name : query.session;
}

async function askForSession() {
  const name = textInput({ required: true, value: "uploads" });
  const note = h("p", { class: "muted" }, "It is created if there is none of this name.");
  const body = [field("Session", name), note];
  const act = () => server.client.session(name.value);
  if (!(await ask({ title: "Upload to which session?", body, verb: "Upload", act }))) return;
  go(links.session(name.value));
  return name.value;
}

function invitation() {
  if (!mayWrite()) return ["Uploading needs a token that may write"];
  if (!isAccepting()) return ["A file cannot be uploaded just now"];
  const session = sessionShown();
  return session ? ["Drop to upload to ", nameOf(session)] : ["Drop to upload"];
}

export function acceptDrops() {
  const hint = byId("drop-hint");

  /** @type {(type: string, handle: (event: DragEvent) => unknown) => void} */
  const onFiles = (type, handle) =>
    addEventListener(type, (event) => {
      const drag = /** @type {DragEvent} */ (event);
      if (!drag.dataTransfer?.types.includes("Files")) return;
      event.preventDefault(); // or the browser would leave the page for the file
      handle(drag);
    });

  // Each element on the way sends an enter, and then a leave.
  let depth = 0;
  onFiles("dragenter", () => {
    if (depth++ === 0) fill(hint, h("p", {}, ...invitation()));
    hint.hidden = false;
  });
  onFiles("dragleave", () => {
    depth = Math.max(depth - 1, 0);
    hint.hidden = depth === 0;
  });
  onFiles("dragover", () => {});
  onFiles("drop", async ({ dataTransfer }) => {
    depth = 0;
    hint.hidden = true;
    const files = [...(dataTransfer?.files ?? [])];
    const session = isAccepting() && (sessionShown() || (await askForSession()));
    if (session) upload(session, files);
  });
}
