// What kill switches watch, in words.
import { count, sentence, words } from "../lib/format.js";

const COUNTED = { tokens: "Tokens", tool_calls: "Tool calls", errors: "Errors", denials: "Denied actions" };
const PERIODS = { minute: "a minute", hour: "an hour", day: "a day" };

export const MEASURES = Object.fromEntries([
  ...Object.entries(COUNTED).flatMap(([counted, what]) =>
    Object.entries(PERIODS).map(([period, when]) => [`${counted}_per_${period}`, `${what} ${when}`]),
  ),
  ["memory_gb", "The server's memory in use, in GB"],
  ["disk_free_gb", "The server's free disk space, in GB"],
]);
export const COMPARISONS = {
  ">": "above",
  "<": "below",
  ">=": "at least",
  "<=": "at most",
  "==": "exactly",
  "!=": "other than",
};

/** A program may post measures of its own. */
export const measureName = (name) => (Object.hasOwn(MEASURES, name) ? MEASURES[name] : sentence(words(name)));

export function conditionWords(condition) {
  const [, name, sign, limit] = condition.match(/^\s*(\w+)\s*([<>]=?|[=!]=)\s*(-?[\d.]+)\s*$/) ?? [];
  return name ? `${measureName(name)}: ${COMPARISONS[sign]} ${count(Number(limit))}` : condition;
}
