import { get, under } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Adding, Field, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded } from "../parts/states.js";
import { Standing } from "../parts/stopped.js";
import { useClauses } from "./amending.js";

const ACTIONS = {
  pause: "Pause: take no new work",
  halt: "Halt: also end what is running",
  alert: "Alert only",
};

export function KillSwitches({ agent }) {
  const switches = useClauses(agent, "killSwitches");
  const standing = useLive(() => get(under(agent, "kill-switches")));
  const { tripped = [], metrics = {} } = standing.data ?? {};
  const add = (fields) => switches.add(fields).then(standing.reload);

  const state = (now) => html`<${Standing} agent=${agent} ...${now} onChange=${standing.reload} />`;
  const row = (one) => html`
    <${Row} key=${one.id} about=${html`<code>${one.triggerCondition}</code>`} side=${switches.removal(one)}>
      <${Tag}>${one.action}<//> <strong>${one.name}</strong> ${" "}
      ${tripped.some(({ name }) => name === one.name) && html`<${Tag} tone="bad">tripped<//>`}
    <//>
  `;
  const metric = ([name, value]) =>
    html`<dt><code>${name}</code></dt><dd>${value == null ? "none" : count(value)}</dd>`;
  return html`
    <${Heading} title="Kill switches">
      When a measure passes its limit, the agent is stopped until an operator resumes it.
    <//>
    <${Loaded} from=${standing}>${state}<//>
    <${Loaded} from=${switches} empty=${html`<${Empty} title="No switches">This agent's constitution sets none.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    <${OperatorsOnly} to="add or remove a switch">
      <${Adding} title="New switch" button="Add switch" submit=${add}>
        <${Field} label="Name" name="name" required />
        <${Field} label="Condition" name="triggerCondition"
          hint="Such as tool_calls_per_minute > 60" required autocapitalize="off" />
        <${Field} label="Effect" name="action" options=${ACTIONS} />
      <//>
    <//>
    <h3>Measures now</h3>
    <dl class="facts">${Object.entries(metrics).map(metric)}</dl>
  `;
}
