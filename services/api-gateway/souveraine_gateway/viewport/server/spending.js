import { get, under } from "../lib/api.js";
import { count, dollars, passName, shortCount } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Field, Heading } from "../parts/controls.js";
import { useIsOperator } from "../parts/operator.js";
import { axis, colour, DAY_SECONDS, paths, Plot, tzDate } from "../parts/plot.js";
import { Empty, Loaded } from "../parts/states.js";
import { dayStart } from "./caps.js";

const PERIODS = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days", 366: "Last year" };
const LAYERS = 6;
// A row's day is a date on the server's calendar, which no zone may shift.
const dayNames = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

const dayName = (seconds) => dayNames.format(seconds * 1000);
const secondsOf = (row) => Date.parse(row.day) / 1000;
const sum = (rows, field) => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
const money = (rows) =>
  rows.every((row) => row.dollars == null) ? "no price" : dollars(sum(rows, "dollars"));

/** Each way to divide the rows: its title, what rows of one group share, and what the group is called. */
const BY_MODEL = { title: "Model", key: (row) => row.model, name: (row) => row.model };
const BY_PASS = { title: "Purpose", key: (row) => row.purpose, name: (row) => passName(row.purpose) };
const BY_DAY = { title: "Day", key: (row) => row.day, name: (row) => dayName(secondsOf(row)) };

export function ServerSpending() {
  const everyone = useIsOperator();
  const byAgent = {
    title: "Agent",
    key: (row) => row.agent_id ?? row.user,
    name: (row) => (row.agent_name ?? "Deleted agents") + (everyone ? ` (${row.user})` : ""),
  };
  return html`<${Spending} title=${everyone ? "Everyone's spending" : "Your spending"}
    route=${everyone ? "server/usage" : "usage"} split=${byAgent} />`;
}

export const AgentSpending = ({ agent }) =>
  html`<${Spending} title="Spending" route=${under(agent, "usage")} split=${BY_PASS} />`;

function Spending({ title, route, split }) {
  const [days, setDays] = useState(30);
  const usage = useLive(async () => (await get(route, { days })).filter((row) => row.model_calls), [days]);
  function report(rows) {
    const measure = sum(rows, "dollars") ? "dollars" : "total_tokens";
    const grouped = ({ key, name }) =>
      [...Map.groupBy(rows, key).values()].map((rows) => ({ name: name(rows[0]), rows }));
    const ranked = (by) =>
      grouped(by).sort((one, other) => sum(other.rows, measure) - sum(one.rows, measure));
    return html`
      <dl class="totals">
        <div><dt>Spent</dt><dd>${money(rows)}</dd></div>
        <div><dt>Tokens</dt><dd>${shortCount(sum(rows, "total_tokens"))}</dd></div>
        <div><dt>Model calls</dt><dd>${count(sum(rows, "model_calls"))}</dd></div>
      </dl>
      ${
        sum(rows, "unpriced_calls") > 0 &&
        html`<p class="note">
        Calls to a model with no known price add no money. An operator can set one on its provider.</p>`
      }
      <${Bars} key=${measure} groups=${ranked(split)} measure=${measure} length=${days} title=${split.title} />
      <${Figures} title=${split.title} groups=${ranked(split)} />
      <${Figures} title=${BY_MODEL.title} groups=${ranked(BY_MODEL)} />
      <${Figures} title=${BY_DAY.title} groups=${grouped(BY_DAY).reverse()} />
    `;
  }
  return html`
    <${Heading} title=${title}>As the providers reported it. A day runs from ${dayStart()}, your time.<//>
    <div class="buttons">
      <${Field} label="Period" options=${PERIODS} value=${days} onChange=${(event) => setDays(Number(event.target.value))} />
    </div>
    <${Loaded} from=${usage} empty=${html`<${Empty} title="Nothing spent">No model was called in this period.<//>`}>
      ${report}
    <//>
  `;
}

/** Bars are stacked by drawing the running totals, tallest first. */
function Bars({ groups, measure, length, title }) {
  const [exact, short] = measure === "dollars" ? [dollars, dollars] : [count, shortCount];
  const today = Math.floor(Date.now() / 1000 / DAY_SECONDS);
  const days = Array.from({ length }, (_, at) => (today - length + 1 + at) * DAY_SECONDS);
  const others = { name: "Others", rows: groups.slice(LAYERS - 1).flatMap(({ rows }) => rows) };
  const shown = groups.length > LAYERS ? [...groups.slice(0, LAYERS - 1), others] : groups;
  let totals = days.map(() => 0);
  const layers = shown
    .map(({ name, rows }, at) => {
      const byDay = Map.groupBy(rows, secondsOf);
      const own = days.map((day) => sum(byDay.get(day) ?? [], measure));
      totals = totals.map((below, index) => below + own[index]);
      const series = {
        label: name,
        fill: colour(at),
        width: 0,
        paths: paths.bars({ size: [0.7, 40] }),
        points: { show: false },
        value: (plot, total, series, index) => (index == null ? "" : exact(own[index])),
      };
      return { totals, series };
    })
    .reverse();
  const options = {
    tzDate: (seconds) => tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { drag: { x: false }, points: { show: false }, y: false },
    scales: {
      x: { range: [days[0] - DAY_SECONDS, days.at(-1) + DAY_SECONDS] },
      y: { range: (plot, least, most) => [0, most * 1.1 || 1] },
    },
    axes: [
      axis({ grid: { show: false }, space: 70, values: (plot, ticks) => ticks.map(dayName) }),
      axis({ size: 64, values: (plot, ticks) => ticks.map(short) }),
    ],
    series: [
      { label: "Day", value: (plot, day) => (day ? dayName(day) : "") },
      ...layers.map(({ series }) => series),
    ],
  };
  return html`<${Plot} label="${measure === "dollars" ? "Money" : "Tokens"} by day and ${title.toLowerCase()}"
    options=${options} data=${[days, ...layers.map(({ totals }) => totals)]} />`;
}

const Figures = ({ title, groups }) => html`
  <table class="figures spent" aria-label="By ${title.toLowerCase()}">
    <thead>
      <tr><th>${title}</th><th>Calls</th><th>Tokens</th><th>Money</th></tr>
    </thead>
    <tbody>
      ${groups.map(
        ({ name, rows }) => html`
        <tr>
          <th scope="row">${name}</th>
          <td>${count(sum(rows, "model_calls"))}</td>
          <td>${count(sum(rows, "total_tokens"))}</td>
          <td>${money(rows)}</td>
        </tr>
      `,
      )}
    </tbody>
  </table>
`;
