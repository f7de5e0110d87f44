/**
 * Finds values in JSON text. Parsing would lose where they are, and change them too: 1.0 would
 * become an integer, and a large integer would be rounded.
 */

/** @typedef {{ start: number, end: number }} Span */
/** @typedef {Span & { key: string, keyStart?: number }} Member An array's are keyed by position. */
/** @typedef {(string | number)[]} Path */

/** @type {(text: string, start: number) => number} */
function endOfString(text, start) {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** @param {string} quoted */
function unquote(quoted) {
  try {
    return JSON.parse(quoted);
  } catch {
    return quoted;
  }
}

/**
 * The members of the object or array that is at `start`. It checks nothing.
 * @param {string} text
 * @returns {Member[]}
 */
export function membersOf(text, start = 0) {
  /** @type {Member[]} */
  const members = [];
  /** @type {Member | undefined} */
  let member;
  const tokens = /["[\]{},:]|[^\s"[\]{},:]+/g;
  tokens.lastIndex = start;
  for (let depth = 0, match; (match = tokens.exec(text)); ) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index);
    if ("]}".includes(token)) depth--;
    if (depth === 1 && token === ",") {
      member = undefined;
    } else if (depth === 1 && token === ":" && member) {
      member.key = unquote(text.slice(member.start, member.end));
      member.keyStart = member.start;
      member.start = Infinity;
    } else if (depth > 0) {
      if (!member) members.push((member = { key: `${members.length}`, start: Infinity, end: 0 }));
      member.start = Math.min(member.start, match.index);
      member.end = tokens.lastIndex;
    }
    if ("[{".includes(token)) depth++;
    if (depth <= 0) break;
  }
  return members;
}

/** @type {(text: string, path: Path, start?: number) => Span | undefined} */
export function spanAt(text, [key, ...rest], start = 0) {
  const member = membersOf(text, start).find((member) => member.key === String(key));
  return member && rest.length > 0 ? spanAt(text, rest, member.start) : member;
}

/** @type {(text: string, path: Path, start?: number) => string} */
export function textAt(text, path, start = 0) {
  const span = spanAt(text, path, start);
  return span ? text.slice(span.start, span.end) : "";
}

/** The character at a line and a column of UTF-8 bytes, both counted from 1. */
export function offsetOf(
  /** @type {string} */ text,
  /** @type {number} */ line,
  /** @type {number} */ column,
) {
  const lines = text.split("\n");
  const before = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  const bytes = new TextEncoder().encode(lines[line - 1]).subarray(0, column - 1);
  return before + new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes).length;
}
