/** Asks how to store a CSV file, with a control for each option that the server may ask for. */

import { ask } from "./dialog.js";
import { field, h, nameOf, select, textInput } from "./dom.js";
import { problem } from "./loading.js";

const MATRIX = "one matrix";
const VECTORS = "a vector for each column";
const DETECTED = "detect";

/** @typedef {{ isMatrix: boolean, query: Record<string, string> }} Reading */

/** The labels are the query's keys, which is how the server's errors name them. */
const CHOICES = {
  header: ["true", "false"],
  delimiter: ["comma", "semicolon", "tab", "pipe", "space"],
  decimal: ["point", "comma"],
  blank: ["skip", "nan"],
  total: ["skip", "keep"],
  dtype: ["float64", "float32", "int64", "uint64"],
};

/**
 * Gives a function that asks, and keeps the answers for the next time that it is called.
 * @param {File} file
 * @returns {(refusal?: unknown) => Promise<Reading | undefined>}
 */
export function csvQuestion(file) {
  const layout = select([MATRIX, VECTORS], MATRIX);
  const columns = textInput({ placeholder: "all; or a list, such as width,height or 0:4" });
  const controls = {
    ...Object.fromEntries(
      Object.entries(CHOICES).map(([key, values]) => [key, select([DETECTED, ...values], DETECTED)])
    ),
    skip: textInput({ type: "number", min: 0, placeholder: "0 lines" }),
  };
  const fields = Object.entries(controls).map(([key, control]) => field(key, control));
  const more = h("div", { class: "pairs" }, ...fields);
  const options = h("details", {}, h("summary", {}, "Options"), more);

  return async (refusal) => {
    options.open ||= Boolean(refusal);
    const body = [
      refusal ? problem(refusal) : h("p", {}, nameOf(file.name)),
      field("Store as", layout),
      field("Columns", columns),
      options,
    ];
    if (!(await ask({ title: "Read as CSV", body, verb: "Upload" }))) return undefined;
    const stated = Object.entries({ columns, ...controls })
      .map(([key, { value }]) => [key, value])
      .filter(([key, value]) => value !== (key in CHOICES ? DETECTED : ""));
    return { isMatrix: layout.value === MATRIX, query: Object.fromEntries(stated) };
  };
}
