// Patterns in words. Their times are those on a wall clock, so they are read and shown as if they were UTC.
import { plural } from "../lib/format.js";

export const WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];
const A_MONDAY = Date.UTC(2024, 0, 1);
const ORDINALS = ["first", "second", "third", "fourth"];

const onWall = (start) => new Date(`${start}Z`);
const shown = (date, parts, locale) => new Date(date).toLocaleString(locale, { ...parts, timeZone: "UTC" });
const canonical = (timeZone) => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;

export const BROWSER_ZONE = canonical();
export const zoneName = (zone) => zone.replaceAll("_", " ");

export function isSameZone(one, other) {
  try {
    return canonical(one) === canonical(other);
  } catch {
    return false; // The browser does not know it.
  }
}

export const weekdayOf = (start) => WEEKDAYS[(onWall(start).getUTCDay() + 6) % 7];
export const weekdayName = (code, weekday = "long") =>
  shown(A_MONDAY + WEEKDAYS.indexOf(code) * 86_400_000, { weekday }, "en");

/** The ways to repeat a date each month. */
export function monthlyWords(start) {
  const [day, weekday] = [onWall(start).getUTCDate(), weekdayName(weekdayOf(start) ?? "MO")];
  return {
    date: `on day ${day}${day > 28 ? " (or the last day)" : ""}`,
    ...(day <= 28 && { weekday: `on the ${ORDINALS[Math.floor((day - 1) / 7)]} ${weekday}` }),
    last_weekday: `on the last ${weekday}`,
    last_day: "on the last day",
  };
}

function days({ start, unit, weekdays, monthly_on: monthlyOn }) {
  if (unit === "month") return monthlyWords(start)[monthlyOn];
  if (unit === "year") return `on ${shown(onWall(start), { day: "numeric", month: "long" })}`;
  if (unit !== "week") return "";
  const codes = WEEKDAYS.filter((code) => (weekdays ?? [weekdayOf(start)]).includes(code));
  if (codes.join() === "MO,TU,WE,TH,FR") return "from Monday to Friday";
  return `on ${new Intl.ListFormat("en-GB").format(codes.map((code) => weekdayName(code)))}`;
}

export function patternWords(pattern) {
  const { start, unit, every, until } = pattern;
  if (!unit) return `Once, on ${shown(onWall(start), { dateStyle: "medium", timeStyle: "short" })}`;
  return [
    `Every ${every > 1 ? plural(every, unit) : unit}`,
    days(pattern),
    !["minute", "hour"].includes(unit) && `at ${shown(onWall(start), { timeStyle: "short" })}`,
    until && `until ${shown(until, { dateStyle: "medium" })}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** A coming time on the browser's clock, with its weekday, and its year unless that is this one. */
export function coming(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const day = date.toLocaleDateString(undefined, { weekday: "short", day: "numeric", month: "short", year });
  return `${day}, ${date.toLocaleTimeString(undefined, { timeStyle: "short" })}`;
}

/** Once, at the next full hour on the browser's clock. */
export function firstPattern(agent) {
  const soon = new Date(Date.now() + 3_600_000);
  const wall = Date.UTC(soon.getFullYear(), soon.getMonth(), soon.getDate(), soon.getHours());
  const timezone = isSameZone(BROWSER_ZONE, agent.timezone) ? "" : BROWSER_ZONE;
  return {
    start: new Date(wall).toISOString().slice(0, 19),
    timezone,
    unit: null,
    every: 1,
    monthly_on: "date",
  };
}
