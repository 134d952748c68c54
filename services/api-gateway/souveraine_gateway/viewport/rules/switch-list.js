import { html } from "../lib/ui.js";
import { Adding, Field, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded } from "../parts/states.js";
import { COMPARISONS, conditionWords, measureName, MEASURES } from "./measures.js";

const ACTIONS = {
  pause: "Pause: take no new work",
  halt: "Halt: also end what is running",
  alert: "Alert only",
};

export const SwitchRow = ({ one, isTripped, side }) => html`
  <${Row} about=${conditionWords(one.triggerCondition)} side=${side}>
    <${Tag}>${one.action}<//> <strong>${one.name}</strong> ${" "}
    ${isTripped && html`<${Tag} tone="bad">tripped<//>`}
  <//>
`;

/** The kill switches of a constitution from `useConstitution`. */
export function SwitchList({ constitution, tripped = [], measured = [] }) {
  const measures = { ...MEASURES, ...Object.fromEntries(measured.map((name) => [name, measureName(name)])) };
  const add = ({ measure, sign, limit, ...fields }) =>
    constitution.add("killSwitches", { ...fields, triggerCondition: `${measure} ${sign} ${Number(limit)}` });
  const row = (one) => html`
    <${SwitchRow} key=${one.id} one=${one} isTripped=${tripped.some(({ name }) => name === one.name)}
      side=${constitution.removal("killSwitches", one)} />
  `;
  return html`
    <${Loaded} from=${{ ...constitution, data: constitution.data?.killSwitches }}
      empty=${html`<${Empty} title="No switches">A switch stops an agent that runs away, such as by calling tools without end.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    <${OperatorsOnly} to="add or remove a switch">
      <${Adding} title="New switch" button="Add switch" submit=${add}>
        <${Field} label="Name" name="name" required />
        <${Field} label="Watch" name="measure" options=${measures} chosen="tool_calls_per_minute" />
        <div class="two-fields">
          <${Field} label="Trip when it is" name="sign" options=${COMPARISONS} />
          <${Field} label="Limit" name="limit" type="number" step="any" required />
        </div>
        <${Field} label="Effect" name="action" options=${ACTIONS} />
      <//>
    <//>
  `;
}
