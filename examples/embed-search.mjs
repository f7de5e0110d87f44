// Embeds a query with a model of one session, and searches a table of another, in one request.
// Store the model first, as the README's "Running a model" does. Then:
//
//   TENSORD_URL=http://127.0.0.1:8080 TENSORD_TOKEN=... node examples/embed-search.mjs
import { Client } from "../clients/js/lib/index.js"; // in your own project, from "tensord"

// The ids are those of the model's tokenizer: lines of its vocab.txt, between [CLS] and [SEP].
const NOTES = [
  { text: "the stock market fell", ids: [101, 1996, 4518, 3006, 3062, 102] },
  { text: "the cat sat on the mat", ids: [101, 1996, 4937, 2938, 2006, 1996, 13523, 102] },
  { text: "rain tomorrow", ids: [101, 4542, 4826, 102] },
];
const A_SMALL_KITTEN = [101, 1037, 2235, 18401, 102];

const client = new Client(process.env.TENSORD_URL, { token: process.env.TENSORD_TOKEN });
const models = client.existingSession("models");

/** An expression with a unit vector for each list of token ids. It sends nothing. */
function embed(texts) {
  const length = Math.max(...texts.map((ids) => ids.length));
  const padded = texts.map((ids) => Array.from({ length }, (_, i) => ids[i] ?? 0));
  const ids = client.literal(padded, { dtype: "int64" });
  const mask = ids.ne(0).cast("int64");
  const inputs = { input_ids: ids, attention_mask: mask, token_type_ids: ids.zeros_like() };
  const states = models.lazyCall("minilm", inputs).last_hidden_state;
  // The sum over real tokens points the same way as their mean.
  return states.mul(mask.unsqueeze(-1)).sum(1).normalize();
}

// The session expires, in case this process dies before it cleans up.
const notes = await client.session(null, { ttl_seconds: 600 });
try {
  await notes.put("vectors", embed(NOTES.map((note) => note.ids)));
  const cosines = embed([A_SMALL_KITTEN]).linear(notes.tensor("vectors")).flatten();
  const { values, indices } = await notes.run(cosines.topk(2));
  for (const [rank, row] of indices.flat().entries())
    console.log(values[rank].toFixed(4), NOTES[row].text);
} finally {
  await client.deleteSession(notes.name);
}
