// The fields that say when a reminder fires, and the times that the server works out from them.
import { request, under } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Field } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import * as words from "./patterns.js";

const REPEATS = {
  once: "Once",
  day: "Every day",
  week: "On chosen weekdays",
  month: "Every month",
  year: "Every year",
  every: "Every so often…",
};
const UNITS = Object.fromEntries(
  ["minute", "hour", "day", "week", "month", "year"].map((unit) => [unit, `${sentence(unit)}s`]),
);
const CLOCK_CHANGES = {
  skipped: "The clocks go forward that night and skip this time, so it comes after the change.",
  repeated: "The clocks go back that night, so this time comes twice. It fires the first time.",
};

/** `pattern` is null for a schedule that no pattern says, which is kept until another way to repeat is chosen. */
export function Timing({ agent, pattern, canKeep, onChange }) {
  const [isCustom, setCustom] = useState(false);
  const { unit, every } = pattern ?? {};
  const isEvery = unit && (isCustom || every !== 1 || !(unit in REPEATS));

  function repeat({ target: { value } }) {
    setCustom(value === "every");
    if (value === "kept") return onChange(null);
    const chosen = { once: null, every: unit ?? "day" }[value];
    const next = inUnit(pattern ?? words.firstPattern(agent), chosen === undefined ? value : chosen);
    onChange({ ...next, every: value === "every" ? 2 : 1 });
  }

  return html`
    <${Field} label="Repeat" options=${{ ...(canKeep && { kept: "Keep its own pattern" }), ...REPEATS }}
      value=${pattern ? (isEvery ? "every" : (unit ?? "once")) : "kept"} onInput=${repeat} />
    ${
      pattern &&
      html`
        <${Details} agent=${agent} pattern=${pattern} isEvery=${isEvery}
          onChange=${(changed) => (setCustom(Boolean(isEvery)), onChange(changed))} />
        <${Preview} agent=${agent} pattern=${pattern} />
      `
    }
  `;
}

const inUnit = (pattern, unit) => ({
  ...pattern,
  unit,
  weekdays: unit === "week" ? pattern.weekdays : null,
  monthly_on: unit === "month" ? pattern.monthly_on : "date",
  until: unit && pattern.until,
});

function Details({ agent, pattern, isEvery, onChange }) {
  const { start, unit, every, until, timezone } = pattern;
  const [date, time] = start.split("T");
  const on = (changes) => (event) => onChange({ ...pattern, ...changes(event.target.value) });
  const zones = zoneChoices(agent, timezone);
  return html`
    ${
      isEvery &&
      html`<div class="two-fields">
        <${Field} label="Every" type="number" min="1" required value=${every}
          onInput=${on((text) => ({ every: text && Number(text) }))} />
        <${Field} label="Unit" options=${UNITS} value=${unit} onInput=${on((to) => inUnit(pattern, to))} />
      </div>`
    }
    <div class="two-fields">
      <${Field} label=${unit ? "Starting" : "Date"} type="date" max="2999-12-31" required value=${date}
        onInput=${on((day) => ({ start: `${day}T${time}` }))} />
      <${Field} label="Time" type="time" required value=${time.slice(0, 5)}
        onInput=${on((clock) => ({ start: `${date}T${clock && `${clock}:00`}` }))} />
    </div>
    ${unit === "week" && html`<${Weekdays} pattern=${pattern} onChange=${onChange} />`}
    ${unit === "month" && date && html`<${DayOfMonth} pattern=${pattern} onInput=${on((to) => ({ monthly_on: to }))} />`}
    ${
      unit &&
      html`<${Field} label="Last day (optional)" type="date" max="2999-12-31" value=${until ?? ""}
        onInput=${on((day) => ({ until: day || null }))} />`
    }
    ${
      Object.keys(zones).length > 1 &&
      html`<${Field} label="On the clock of" options=${zones} value=${timezone}
        onInput=${on((zone) => ({ timezone: zone }))} />`
    }
  `;
}

function zoneChoices(agent, chosen) {
  const isShared = words.isSameZone(agent.timezone, words.BROWSER_ZONE);
  return {
    ...(chosen && { [chosen]: words.zoneName(chosen) }),
    ...(!isShared && { [words.BROWSER_ZONE]: `This browser (${words.zoneName(words.BROWSER_ZONE)})` }),
    "": `${agent.name} (${words.zoneName(agent.timezone)})`,
  };
}

function DayOfMonth({ pattern: { start, monthly_on: chosen }, onInput }) {
  const ways = Object.entries(words.monthlyWords(`${start.split("T")[0]}T00:00`));
  const options = Object.fromEntries(ways.map(([way, text]) => [way, sentence(text)]));
  return html`<${Field} label="Day" options=${options} value=${chosen in options ? chosen : "last_weekday"}
    onInput=${onInput} />`;
}

function Weekdays({ pattern, onChange }) {
  const chosen = pattern.weekdays ?? [words.weekdayOf(pattern.start)];
  const toggle = (code) =>
    onChange({
      ...pattern,
      weekdays: words.WEEKDAYS.filter((day) => chosen.includes(day) !== (day === code)),
    });
  const box = (code) => html`
    <label key=${code}>
      <input type="checkbox" aria-label=${words.weekdayName(code)} checked=${chosen.includes(code)}
        onInput=${() => toggle(code)} />${words.weekdayName(code, "short")}
    </label>
  `;
  return html`<div class="weekdays" role="group" aria-label="Weekdays">${words.WEEKDAYS.map(box)}</div>`;
}

function Preview({ agent, pattern }) {
  async function load() {
    if (pattern.weekdays?.length === 0) throw new Error("Choose at least one weekday.");
    if (!/^2\d{3}-.+T./.test(pattern.start) || !pattern.every) return {};
    return (await request("POST", under(agent, "reminders/preview"), { body: pattern })).json();
  }
  const { data, error } = useLoad(load, [JSON.stringify(pattern), agent.timezone]);
  if (error) return html`<${Problem} error=${error} />`;
  const isElsewhere = !words.isSameZone(pattern.timezone || agent.timezone, words.BROWSER_ZONE);
  return html`
    <div class="preview" role="status">
      <${NextTimes} times=${data?.next_times} isElsewhere=${isElsewhere} />
      <small>${CLOCK_CHANGES[data?.clock_change]}</small>
    </div>
  `;
}

export const NextTimes = ({ times, isElsewhere }) =>
  times?.length > 0 &&
  html`<p class="next-times">
    <span>${isElsewhere ? "Next, in your time:" : "Next:"}</span>
    ${times.map((time) => html`${" "}<time datetime=${time}>${words.coming(time)}</time>`)}
  </p>`;
