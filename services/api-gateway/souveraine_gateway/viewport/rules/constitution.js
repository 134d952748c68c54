import { get, under } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Adding, Field, Form, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded, withCode } from "../parts/states.js";
import { useClauses } from "./amending.js";
import { Verdict } from "./verdict.js";

const TONES = { allow: "good", deny: "bad", require: "warn" };
const ACTIONS = { deny: "Deny", require: "Require approval", allow: "Allow" };
const LEVELS = {
  hard: "Hard: a deny refuses",
  soft: "Soft: a deny warns",
  advisory: "Advisory: a deny is only audited",
};
const SCOPES = "Such as exec:bash, tool:memory, net:example.org or write:memory/system/*";

export function Constitution({ agent }) {
  const rules = useClauses(agent, "constraints");
  const unbound = useLoad(() => get(under(agent, "constitution/unbound")), [rules.data]).data ?? [];
  const fault = ({ id }) => unbound.find((one) => one.constitution === "agent" && one.id === id);
  const ofServer = unbound.filter((one) => one.constitution === "server");
  const row = (rule) => html`
    <${Row} key=${rule.id}
      about=${html`<code>${rule.scope}</code><p>${rule.description}</p><${Unbound} rule=${fault(rule)} />`}
      side=${rules.removal(rule)}>
      <${Tag} tone=${TONES[rule.action]}>${rule.action}<//> <strong>${rule.name}</strong> ${" "}
      ${rule.enforcementLevel !== "hard" && html`<${Tag}>${rule.enforcementLevel}<//>`}
      ${rule.bootstrapped && html`<${Tag} tone="accent">in every prompt<//>`}
    <//>
  `;
  const serverRow = (rule) => html`
    <${Row} key=${rule.id} about=${html`<code>${rule.scope}</code><${Unbound} rule=${rule} />`}>
      <strong>${rule.name}</strong>, in the server's constitution
    <//>
  `;
  const add = ({ foreign, ...fields }) =>
    rules.add({ ...fields, bootstrapped: "bootstrapped" in fields }, { foreign: Boolean(foreign) });
  return html`
    <${Heading} title="Constitution">
      Signed, and checked in code before every action. No prompt or memory can change it.
    <//>
    <${Loaded} from=${rules} empty=${html`<${Empty} title="No rules">
      With nothing allowed, every action is denied.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    ${ofServer.length > 0 && html`<${Rows} of=${ofServer}>${serverRow}<//>`}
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
    <${Trial} agent=${agent} />
  `;
}

const Unbound = ({ rule }) =>
  rule && html`<p><${Tag} tone="warn">binds nothing here<//> ${withCode(rule.reason)}</p>`;

function Trial({ agent }) {
  const [evaluation, setEvaluation] = useState();
  async function check(fields) {
    setEvaluation(undefined);
    setEvaluation(await get(under(agent, "constitution/check"), fields));
  }
  return html`
    <h3>What would be decided?</h3>
    <${Form} class="form inline" button="Check" submit=${check}>
      <${Field} label="Action to try" name="action" placeholder="exec:bash" required autocapitalize="off" />
    <//>
    <p role="status">${evaluation && html`<${Verdict} evaluation=${evaluation} /> ${evaluation.reason}`}</p>
  `;
}
