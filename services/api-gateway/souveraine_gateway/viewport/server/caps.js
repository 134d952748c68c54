import { get, getAll, patch } from "../lib/api.js";
import { count, dollars } from "../lib/format.js";
import { useLive, useLoad } from "../lib/hooks.js";
import { useSaving } from "../lib/saving.js";
import { html, useState } from "../lib/ui.js";
import { Action, Adding, Field, Form, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { OperatorsOnly, useIsOperator } from "../parts/operator.js";
import { Loaded } from "../parts/states.js";

const ROUTE = "server/caps";
const FOR_ALL = {
  server_dollars_per_day: "The whole server, dollars a day",
  server_dollars_per_month: "The whole server, dollars a month",
  agent_dollars_per_day: "Each agent, dollars a day",
  agent_dollars_per_month: "Each agent, dollars a month",
  agent_tokens_per_day: "Each agent, tokens a day",
  user_tokens_per_day: "Each user, tokens a day",
};
const FOR_ONE = { dollars_per_day: "a day", dollars_per_month: "a month", tokens_per_day: "tokens a day" };

const isMoney = (name) => name.includes("dollars");
const amount = (name, cap) => (cap == null ? "No cap" : isMoney(name) ? dollars(cap) : count(cap));

/** The local time at which caps and usage begin a new day. */
export const dayStart = () =>
  new Date(new Date().setUTCHours(0, 0, 0, 0)).toLocaleTimeString(undefined, { timeStyle: "short" });

export function Caps() {
  const caps = useLive(() => get(ROUTE));
  const View = useIsOperator() ? Editing : Reading;
  return html`
    <${Heading} title="Caps">
      At a cap, replies and reminders wait for the next day, which begins at ${dayStart()}, or the next month.
      Background work waits from 80% of a cap on money.
    <//>
    <${Loaded} from=${caps}>
      ${(data) => html`<${View} caps=${data} onChange=${caps.reload} /><${Exceptions} caps=${data} onChange=${caps.reload} />`}
    <//>
  `;
}

const Reading = ({ caps }) => html`
  <dl class="facts">
    ${Object.entries(FOR_ALL).map(
      ([name, label]) => html`<dt>${label}</dt><dd>${amount(name, caps[name] ?? caps.configured[name])}</dd>`,
    )}
  </dl>
`;

function Editing({ caps, onChange }) {
  const send = (changes, expected) => patch(ROUTE, { ...changes, _expected: expected }).then(onChange);
  const saving = useSaving(ROUTE, caps, { send });
  function field([name, label]) {
    const configured = caps.configured[name];
    return html`<${Field} label=${label} type="number" min="0" step=${isMoney(name) ? "any" : 1} placeholder=${amount(name, configured)}
      hint=${configured == null ? undefined : `Left empty, it is ${amount(name, configured)}, as in the server's settings.`}
      ...${saving.field(name)} />`;
  }
  return html`<${Form} saving=${saving}><div class="sides">${Object.entries(FOR_ALL).map(field)}</div><//>`;
}

function Exceptions({ caps, onChange }) {
  const isOperator = useIsOperator();
  const set = (table, holder, cap) => patch(ROUTE, { [table]: { [holder]: cap } }).then(onChange);
  const all = Object.keys(FOR_ONE).flatMap((table) =>
    Object.entries({ ...caps.configured[table], ...caps[table] }).map(([holder, cap]) => ({
      table,
      holder,
      cap,
    })),
  );
  function row({ table, holder, cap }) {
    const isSaved = holder in caps[table];
    const removal = html`<${Action} aria-label="Remove the cap of ${caps.names[holder]}" act=${() => set(table, holder, null)}>Remove<//>`;
    return html`
      <${Row} key=${table + holder} about="${amount(table, cap)} ${FOR_ONE[table]}" side=${isOperator && isSaved && removal}>
        <strong>${caps.names[holder]}</strong> ${" "}${!isSaved && html`<${Tag}>from the settings<//>`}
      <//>
    `;
  }
  return html`
    ${
      (isOperator || all.length > 0) &&
      html`
      <${Heading} title="For one agent or user">These replace the caps for each agent and each user.<//>
      <${Rows} of=${all}>${row}<//>`
    }
    <${OperatorsOnly} to="change a cap"><${NewException} set=${set} /><//>
  `;
}

/** Other users' agents are known only from what they have spent. */
async function holders() {
  const [own, spent, keys] = await Promise.all([
    getAll("agents", { slim: true }),
    get("server/usage"),
    getAll("keys"),
  ]);
  const agents = spent
    .filter((row) => row.agent_id)
    .map((row) => [row.agent_id, `${row.agent_name} (${row.user})`]);
  return {
    agents: Object.fromEntries([...own.map(({ id, name }) => [id, name]), ...agents]),
    users: Object.fromEntries([...keys, ...spent].map(({ user }) => [user, `All of ${user}'s agents`])),
  };
}

function NewException({ set }) {
  const known = useLoad(holders);
  const [table, setTable] = useState("dollars_per_day");
  const units = {
    dollars_per_day: "Dollars a day",
    dollars_per_month: "Dollars a month",
    tokens_per_day: "Tokens a day",
  };
  return html`
    <${Loaded} from=${known}>
      ${({ agents, users }) => html`
        <${Adding} title="New cap" button="Add cap" submit=${({ holder, cap }) => set(table, holder, Number(cap))}>
          <${Field} label="Measure" options=${units} chosen=${table} onChange=${(event) => setTable(event.target.value)} />
          <${Field} label="For" name="holder" required options=${{ ...agents, ...(!isMoney(table) && users) }} />
          <${Field} label="At most" name="cap" type="number" min="0" step=${isMoney(table) ? "any" : 1} required />
        <//>
      `}
    <//>
  `;
}
