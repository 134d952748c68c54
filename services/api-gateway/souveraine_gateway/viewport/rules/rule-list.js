import { plainly } from "../lib/errors.js";
import { html } from "../lib/ui.js";
import { Adding, Field, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded, withCode } from "../parts/states.js";

const TONES = { allow: "good", deny: "bad", require: "warn" };
const ACTIONS = { deny: "Deny", require: "Require approval", allow: "Allow" };
const LEVELS = {
  hard: "Hard: a deny refuses",
  soft: "Soft: a deny warns",
  advisory: "Advisory: a deny is only audited",
};
const SCOPES = "Such as exec:bash, tool:memory, net:example.org or write:memory/system/*";
const FOREIGN_ADVICE = / To keep scopes that are meant for another system.*/;

export const Unbound = ({ fault }) =>
  fault && html`<p><${Tag} tone="warn">binds nothing here<//> ${withCode(plainly(fault.reason))}</p>`;

export const RuleRow = ({ rule, fault, side }) => html`
  <${Row} about=${html`<code>${rule.scope}</code><p>${rule.description}</p><${Unbound} fault=${fault} />`} side=${side}>
    <${Tag} tone=${TONES[rule.action]}>${rule.action}<//> <strong>${rule.name}</strong> ${" "}
    ${rule.enforcementLevel !== "hard" && html`<${Tag}>${rule.enforcementLevel}<//>`}
    ${rule.bootstrapped && html`<${Tag} tone="accent">in every prompt<//>`}
  <//>
`;

/** The rules of a constitution from `useConstitution`. `unbound` lists those that match nothing. */
export function RuleList({ constitution, unbound = [] }) {
  const rules = constitution.data?.constraints;
  function row(rule) {
    const isLastAllow =
      rule.action === "allow" && !rules.some((other) => other !== rule && other.action === "allow");
    const warning = isLastAllow ? "With nothing allowed, every action is denied." : undefined;
    return html`<${RuleRow} key=${rule.id} rule=${rule} fault=${unbound.find(({ id }) => id === rule.id)}
      side=${constitution.removal("constraints", rule, warning)} />`;
  }
  const add = ({ foreign, ...fields }) =>
    constitution
      .add(
        "constraints",
        { ...fields, bootstrapped: "bootstrapped" in fields },
        { foreign: Boolean(foreign) },
      )
      .catch((error) => {
        // The form has a box for what the server advises programs to send.
        throw Object.assign(error, { message: error.message.replace(FOREIGN_ADVICE, "") });
      });
  return html`
    <${Loaded} from=${{ ...constitution, data: rules }}
      empty=${html`<${Empty} title="No rules">With nothing allowed, every action is denied.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    <${OperatorsOnly} to="amend the constitution">
      <${Adding} title="New rule" button="Add rule" submit=${add}>
        <${Field} label="Name" name="name" required />
        <${Field} label="Effect" name="action" options=${ACTIONS} />
        <${Field} label="Scope" name="scope" hint=${SCOPES} required autocapitalize="off" />
        <${Field} label="Enforcement" name="enforcementLevel" options=${LEVELS} />
        <${Field} label="Description" name="description" />
        <label class="check">
          <input type="checkbox" name="bootstrapped" /> Also tell the model, in every prompt
        </label>
        <label class="check">
          <input type="checkbox" name="foreign" /> The scope is another system's, and binds nothing here
        </label>
      <//>
    <//>
  `;
}
