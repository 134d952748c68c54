const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const counts = new Intl.NumberFormat();
const shortCounts = new Intl.NumberFormat(undefined, { notation: "compact" });

/** A date that a person typed into a file may be no date at all, and is then shown as it is. */
export const moment = (date) => (Number.isNaN(Date.parse(date)) ? date : moments.format(new Date(date)));
export const count = (number) => counts.format(number);
export const shortCount = (number) => shortCounts.format(number);
/** Sums under a dollar keep two significant digits, or a day's few calls would show as nothing. */
export const dollars = (sum) =>
  sum.toLocaleString(undefined, {
    style: "currency",
    currency: "USD",
    currencyDisplay: "narrowSymbol",
    maximumFractionDigits: sum ? Math.min(6, Math.max(2, 1 - Math.floor(Math.log10(sum)))) : 2,
  });
export const percent = (share) => `${Math.round(share * 100)}%`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll(/[_-]/g, " ");
/** Only a plain word gets a capital. A path, a scope or a name in code keeps its case. */
export const sentence = (text) =>
  text.replace(/^\p{Ll}(?=[\p{Ll}']*(?:[,.:;]?(?:\s|$)))/u, (first) => first.toUpperCase());

const PASS_NAMES = { turn: "Replies", n1: "Aster", n25: "Reflection", n100: "Archivist" };
export const passName = (name) => PASS_NAMES[name] ?? sentence(words(name));
