import { get, under } from "../lib/api.js";
import { count, passName, shortCount } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Heading } from "../parts/controls.js";
import { axis, colour, DAY_SECONDS, paths, Plot, tzDate } from "../parts/plot.js";
import { Empty, Loaded } from "../parts/states.js";

const DAYS = 30;
const COLUMNS = { prompt_tokens: "Prompt", completion_tokens: "Completion", total_tokens: "Total" };
const dayNames = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

const dayName = (seconds) => dayNames.format(seconds * 1000);
const secondsOf = (row) => Date.parse(row.day) / 1000;
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);

export function Usage({ agent }) {
  const usage = useLoad(() => get(under(agent, "usage"), { days: DAYS }));
  return html`
    <${Heading} title="Token use">Over the last ${DAYS} days, in UTC, as the provider reported it.<//>
    <${Loaded} from=${usage} empty=${html`<${Empty} title="No tokens used">
      They are counted from the first reply on.<//>`}>
      ${(rows) => {
        const passes = [...Map.groupBy(rows, (row) => row.purpose)].map(([name, rows]) => ({
          name: passName(name),
          rows,
        }));
        passes.sort((one, other) => sum(other.rows, "total_tokens") - sum(one.rows, "total_tokens"));
        return html`<${ByDay} passes=${passes} /><${ByPass} passes=${passes} />`;
      }}
    <//>
  `;
}

/** Bars are stacked by drawing the running totals, tallest first. */
function ByDay({ passes }) {
  const today = Math.floor(Date.now() / 1000 / DAY_SECONDS);
  const days = Array.from({ length: DAYS }, (_, at) => (today - DAYS + 1 + at) * DAY_SECONDS);
  const used = (some, day) =>
    sum(
      some.flatMap(({ rows }) => rows.filter((row) => secondsOf(row) === day)),
      "total_tokens",
    );
  const layers = passes
    .map((pass, at) => ({
      totals: days.map((day) => used(passes.slice(0, at + 1), day)),
      series: {
        label: pass.name,
        fill: colour(at),
        width: 0,
        paths: paths.bars({ size: [0.7, 40] }),
        points: { show: false },
        value: (plot, total, series, index) => (index == null ? "" : count(used([pass], days[index]))),
      },
    }))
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
      axis({ values: (plot, ticks) => ticks.map(shortCount) }),
    ],
    series: [
      { label: "Day", value: (plot, day) => (day ? dayName(day) : "") },
      ...layers.map(({ series }) => series),
    ],
  };
  return html`<${Plot} label="Tokens by day and pass" options=${options}
    data=${[days, ...layers.map(({ totals }) => totals)]} />`;
}

const ByPass = ({ passes }) => html`
  <table class="figures">
    <thead>
      <tr><th>Pass</th>${Object.values(COLUMNS).map((title) => html`<th>${title}</th>`)}</tr>
    </thead>
    <tbody>
      ${passes.map(
        ({ name, rows }) => html`
        <tr>
          <th scope="row">${name}</th>
          ${Object.keys(COLUMNS).map((field) => html`<td>${count(sum(rows, field))}</td>`)}
        </tr>
      `,
      )}
    </tbody>
  </table>
`;
