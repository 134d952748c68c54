import { html } from "../lib/ui.js";
import { Adding, Field, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded } from "../parts/states.js";

const ACTIONS = {
  pause: "Pause: take no new work",
  halt: "Halt: also end what is running",
  alert: "Alert only",
};
const CONDITIONS =
  "Such as tool_calls_per_minute > 60. Count tokens, tool_calls, errors or denials by the minute, hour or day.";

export const SwitchRow = ({ one, isTripped, side }) => html`
  <${Row} about=${html`<code>${one.triggerCondition}</code>`} side=${side}>
    <${Tag}>${one.action}<//> <strong>${one.name}</strong> ${" "}
    ${isTripped && html`<${Tag} tone="bad">tripped<//>`}
  <//>
`;

/** The kill switches of a constitution from `useConstitution`. */
export function SwitchList({ constitution, tripped = [] }) {
  const row = (one) => html`
    <${SwitchRow} key=${one.id} one=${one} isTripped=${tripped.some(({ name }) => name === one.name)}
      side=${constitution.removal("killSwitches", one)} />
  `;
  return html`
    <${Loaded} from=${{ ...constitution, data: constitution.data?.killSwitches }}
      empty=${html`<${Empty} title="No switches">This constitution sets none.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    <${OperatorsOnly} to="add or remove a switch">
      <${Adding} title="New switch" button="Add switch" submit=${(fields) => constitution.add("killSwitches", fields)}>
        <${Field} label="Name" name="name" required />
        <${Field} label="Condition" name="triggerCondition" hint=${CONDITIONS} required autocapitalize="off" />
        <${Field} label="Effect" name="action" options=${ACTIONS} />
      <//>
    <//>
  `;
}
