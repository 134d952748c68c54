// One belief: how it has moved, and on what evidence.
import { get, under } from "../lib/api.js";
import { moment, percent, sentence, words } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { chatLink, fileLink, link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Heading, Row, Rows, Tag } from "../parts/controls.js";
import { axis, colour, DAY_SECONDS, join, paths, Plot } from "../parts/plot.js";
import { Loaded } from "../parts/states.js";

const signs = new Intl.NumberFormat(undefined, {
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
const SHORTEST_SPAN_SECONDS = 60;

export const signed = (number) => signs.format(number);
export const beliefLink = (agent, topic) => link([agent.id, "mind", "beliefs"], { topic });

function tickLabels(plot, ticks, side, space, step) {
  const day = { month: "short", day: "numeric" };
  const time = { timeStyle: step < 60 ? "medium" : "short" };
  const dates = ticks.map((tick) => new Date(tick * 1000));
  return dates.map(
    (date) =>
      date.toLocaleDateString([], day) + (step < DAY_SECONDS ? `\n${date.toLocaleTimeString([], time)}` : ""),
  );
}

/** `lines` are a label, a history and the field of it to draw. Each holds its last value until now. */
function HistoryPlot({ label, lines }) {
  const [now] = useState(() => Date.now() / 1000);
  const tables = lines.map(({ history, field }) => {
    const points = new Map(history.map((entry) => [Date.parse(entry.date) / 1000, entry[field]]));
    points.set(Math.max(now, ...points.keys()), history.at(-1)?.[field]);
    const times = [...points.keys()].sort((one, other) => one - other);
    return [times, times.map((time) => points.get(time))];
  });
  const changesIn = (plot, line) =>
    [...plot.data[line].keys()].filter((at) => plot.data[line][at] != null).slice(0, -1);
  const series = ({ label }, at) => ({
    label,
    stroke: colour(at),
    width: 2,
    spanGaps: true,
    paths: paths.stepped({ align: 1 }),
    points: { show: true, size: 7, fill: colour(at), filter: changesIn },
    value: (plot, value) => (value == null ? "" : signed(value)),
  });
  const margin = (first, last) => Math.max(last - first, SHORTEST_SPAN_SECONDS) * 0.04;
  const options = {
    cursor: { drag: { x: false }, y: false },
    scales: {
      x: { range: (plot, first, last) => [first - margin(first, last), last + margin(first, last)] },
      y: { range: [-1.05, 1.05] },
    },
    axes: [axis({ grid: { show: false }, space: 90, values: tickLabels }), axis({ size: 40 })],
    series: [
      { label: "When", value: (plot, time) => (time ? moment(new Date(time * 1000)) : "") },
      ...lines.map(series),
    ],
  };
  return html`<${Plot} label=${label} options=${options} data=${join(tables)} />`;
}

export function ValencePlot({ beliefs }) {
  const lines = beliefs.map(({ topic, history }) => ({
    label: sentence(words(topic)),
    history,
    field: "valence",
  }));
  return html`<${HistoryPlot} label="The strongest beliefs over time" lines=${lines} />`;
}

export function Belief({ agent, topic }) {
  const belief = useLive(() => get(under(agent, "beliefs", topic)));
  const show = ({ text, history, evidence, path }) => {
    const lines = ["valence", "confidence"].map((field) => ({ label: sentence(field), history, field }));
    const change = (entry) => {
      const cited = evidence.find(
        ({ date, source }) => date === entry.date && source?.id === entry.source?.id,
      );
      return html`<${Change} agent=${agent} entry=${{ ...entry, ...cited }} />`;
    };
    return html`
      <${Heading} title=${sentence(words(topic))}>${text}<//>
      <${HistoryPlot} label="This belief over time" lines=${lines} />
      <h3>Each change <a href=${fileLink(agent, path)}>Open the file</a></h3>
      <${Rows} of=${history.toReversed()}>${change}<//>
    `;
  };
  return html`<a href=${beliefLink(agent)}>‹ All beliefs</a><${Loaded} from=${belief}>${show}<//>`;
}

function Change({
  agent,
  entry: { date, effect, valence, confidence, reason, reasoning_type: kind, quote, source },
}) {
  const about = [
    moment(date),
    `now ${signed(valence)}`,
    `${percent(confidence)} confident`,
    kind && words(kind),
  ];
  return html`
    <${Row} about=${about.filter(Boolean).join(" · ")}>
      <p><${Tag}>${words(effect)}<//> ${reason}</p>
      ${quote && html`<blockquote class="quote thought verbatim">${quote}</blockquote>`}
      ${source && html`<${Source} agent=${agent} source=${source} />`}
    <//>
  `;
}

function Source({ agent, source: { id, name, conversation_id: conversation } }) {
  const [open, setOpen] = useState(false);
  if (!id.startsWith("message-")) return html`<small>Evidence: ${name ?? "a text that it was given"}</small>`;
  return html`
    <details class="folded" onToggle=${(event) => setOpen(event.target.open)}>
      <summary>The message that was its evidence</summary>
      ${open && html`<${Message} id=${id} />`}
    </details>
    <small><a href=${chatLink(agent, conversation, id)}>Go to the message</a></small>
  `;
}

function Message({ id }) {
  const textOf = ({ content = "" }) =>
    Array.isArray(content) ? content.map((part) => part.text).join("\n") : content;
  const pieces = useLive(() => get(`messages/${encodeURIComponent(id)}`));
  return html`<${Loaded} from=${pieces}>${(all) => html`<p class="verbatim">${all.map(textOf)}</p>`}<//>`;
}
