// Marks the words that a search found.
import { html } from "../lib/ui.js";

const LETTER = String.raw`[\p{Cased}\p{N}]`;
const hasSpaces = new RegExp(LETTER, "u");

/** With `whole`, a word matches only by itself, unless its script has no spaces. */
export function patternOf(found, { whole } = {}) {
  const options = found
    .toSorted((one, other) => other.length - one.length)
    .map((word) => {
      const text = word.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      return whole && hasSpaces.test(word) ? `(?<!${LETTER})${text}(?!${LETTER})` : text;
    });
  return options.length ? new RegExp(`(${options.join("|")})`, "iu") : undefined;
}

export const Marked = ({ text, pattern }) =>
  pattern ? text.split(pattern).map((piece, at) => (at % 2 ? html`<mark>${piece}</mark>` : piece)) : text;
