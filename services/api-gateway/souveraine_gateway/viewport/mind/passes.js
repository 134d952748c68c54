import { get, patch, post, under } from "../lib/api.js";
import { moment, passName, percent, plural } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/states.js";

const PASSES = {
  journal: { does: () => "Records every exchange. Always on." },
  n1: { setting: "n1_enabled", does: () => "Reviews each reply, and keeps the promises in it." },
  n25: {
    setting: "reflection_enabled",
    does: (switches) => `Looks back at every ${plural(switches.reflection_interval, "message")}.`,
  },
  n100: {
    setting: "archivist_enabled",
    does: (switches) => `Makes room when the context is ${percent(switches.archivist_threshold)} full.`,
  },
  facts: { does: () => "Enters the facts that other passes find, and keeps them within their room." },
  beliefs: {
    setting: "beliefs_enabled",
    does: () => "Weighs the evidence in each exchange, and revises beliefs.",
  },
  learning: { does: () => "Draws facts from imported history, once you start it under Memory." },
  ingest: { does: () => "Weighs documents that it is given. On whenever beliefs are." },
};
const DURING_TURNS = [
  { title: "Whispers", setting: "inbox_enabled", does: "Lets thoughts from the inbox surface." },
  {
    title: "Recall",
    setting: "recall_enabled",
    does: "Brings memories that bear on a message along with it.",
  },
];

function State({ pass: { enabled, paused, failures, lag } }) {
  if (!enabled) return html`<${Tag}>off<//>`;
  if (paused) return html`<${Tag} tone="bad">paused<//>`;
  if (failures) return html`<${Tag} tone="bad">${plural(failures, "failure")}<//>`;
  return lag
    ? html`<${Tag} tone="warn">${plural(lag, "task")} behind<//>`
    : html`<${Tag} tone="good">up to date<//>`;
}

export function Passes({ agent, onChange }) {
  const passes = useLive(() => get(under(agent, "passes")));
  const switches = agent._souveraine;
  if (!switches)
    return html`<${Problem} error="This server hides the passes: it lacks the extension souveraine.n1." />`;

  async function change(changes) {
    await patch(under(agent), { _souveraine: changes });
    await Promise.all([onChange(), passes.reload()]);
  }

  async function resume(pass) {
    await post(under(agent, "passes", pass.name, "resume"));
    await passes.reload();
  }

  const toggle = (title, setting) => html`
    <${Action} class="switch" role="switch" aria-label=${title} aria-checked=${switches[setting]}
      act=${() => change({ [setting]: !switches[setting] })} />
  `;
  const passRow = (pass) => {
    const { setting, does } = PASSES[pass.name] ?? {};
    const last = pass.last_success_at ? `Last ran ${moment(pass.last_success_at)}.` : "Has not run yet.";
    return html`
      <${Row} about="${does?.(switches) ?? ""} ${last}" side=${setting && toggle(passName(pass.name), setting)}>
        <strong>${passName(pass.name)}</strong> <${State} pass=${pass} />
        <${Problem} error=${pass.failures > 0 && pass.last_error} />
        <${Problem} error=${pass.set_aside > 0 && `Set aside ${pass.set_aside}, last ${pass.last_set_aside}`} />
        ${
          (pass.failures > 0 || pass.set_aside > 0) &&
          html`<${Action} act=${() => resume(pass)}>${pass.failures ? "Try again now" : "Dismiss"}<//>`
        }
      <//>
    `;
  };
  const turnRow = ({ title, setting, does }) =>
    html`<${Row} about=${does} side=${toggle(title, setting)}><strong>${title}</strong><//>`;
  return html`
    <${Heading} title="Passes">They work behind the reply, which never waits for them.<//>
    <${Loaded} from=${passes}>${(all) => html`<${Rows} of=${all}>${passRow}<//>`}<//>
    <h3>During a turn</h3>
    <${Rows} of=${DURING_TURNS}>${turnRow}<//>
    <${Timing} agent=${agent} onChange=${onChange} />
  `;
}

function Timing({ agent, onChange }) {
  const saving = useSaving(under(agent), agent, { draftName: `${agent.id}.passes` });
  const share = saving.field("_souveraine.archivist_threshold");
  const inPercent = (value) => value && Math.round(value * 100);
  return html`
    <details class="adding">
      <summary>Change when they run</summary>
      <${Form} saving=${saving} submit=${() => saving.save().then(onChange)}>
        <${Field} label="Messages between reflections" type="number" min="1" required
          ...${saving.field("_souveraine.reflection_interval")} />
        <${Field} label="How full the context is when the archivist starts, in percent" type="number" min="1" max="100"
          required value=${inPercent(share.value)} theirs=${inPercent(share.theirs)}
          onInput=${({ target }) => saving.set(share.name, target.value ? target.value / 100 : null)} />
      <//>
    </details>
  `;
}
