import { getAll, post, remove } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive, useLoad } from "../lib/hooks.js";
import { html, useContext, useEffect, useId, useRef, useState } from "../lib/ui.js";
import { Action, Adding, Field, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Caller, OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded } from "../parts/states.js";

const KINDS = {
  user: "Use and change the user's own agents",
  reader: "Only read",
  operator: "Operate the server too",
};

export function Keys() {
  const { operator } = useContext(Caller);
  const keys = useLive(async () => {
    const [own, all] = await Promise.all([getAll("caller/keys"), operator && getAll("keys")]);
    const inUse = own.find((key) => key.current)?.id;
    return (all || own).map((key) => ({ ...key, current: key.id === inUse }));
  });
  const [made, setMade] = useState();

  async function revoke(key) {
    // Asked anew, since another operator may just have revoked theirs.
    const others = (await getAll("keys")).filter(
      (one) => one.operator && !one.revoked_at && one.id !== key.id,
    );
    const lockout = key.operator && !others.length;
    const question = [
      `Revoke this key of ${key.user}'s? Whatever uses it stops working at once.`,
      key.current && "You are signed in with it, and will be signed out.",
      lockout && "It is the last operator's key. Only a command on the server itself could make another.",
    ];
    if (!confirm(question.filter(Boolean).join("\n\n"))) return;
    await remove(`keys/${key.id}`);
    if (made?.id === key.id) setMade(undefined);
    await keys.reload();
  }

  const row = (key) => html`
    <${Row} key=${key.id} about="Made ${moment(key.created_at)}${key.revoked_at ? `, revoked ${moment(key.revoked_at)}` : ""}"
      side=${operator && !key.revoked_at && html`<${Action} act=${() => revoke(key)}>Revoke<//>`}>
      <strong>${key.label ?? "Unnamed key"}</strong> ${" "}
      ${key.operator && html`<${Tag} tone="accent">operator<//>`}
      ${key.read_only && html`<${Tag}>reads only<//>`}
      ${key.agent_id && html`<${Tag}>only ${key.agent_name ?? "a deleted agent"}<//>`}
      ${key.current && html`<${Tag} tone="good">this browser<//>`}
    <//>
  `;
  function ofUser([user, all]) {
    const { live = [], revoked } = Object.groupBy(all, (key) => (key.revoked_at ? "revoked" : "live"));
    return html`
      <section key=${user} class="user">
        <h3>${user}</h3>
        ${live.length ? html`<${Rows} of=${live}>${row}<//>` : html`<p class="note">No key that works.</p>`}
        ${revoked && html`<details class="adding"><summary>Revoked keys</summary><${Rows} of=${revoked}>${row}<//></details>`}
      </section>
    `;
  }
  return html`
    <${Heading} title=${operator ? "Keys and users" : "Your keys"}>
      Each user has their own agents. Give every device and program a key of its own, so that each can be revoked alone.
    <//>
    ${made && html`<${Secret} key=${made.id} made=${made} onDone=${() => setMade(undefined)} />`}
    <${OperatorsOnly} to="make or revoke a key">
      <${NewKey} keys=${keys} onMade=${setMade} />
    <//>
    <${Loaded} from=${keys} empty=${html`<${Empty} title="No keys">Until there is one, only this machine gets in.<//>`}>
      ${(all) => [...Map.groupBy(all, (key) => key.user)].map(ofUser)}
    <//>
  `;
}

function NewKey({ keys, onMade }) {
  const caller = useContext(Caller);
  const [users, agents] = [useId(), useId()];
  const own = useLoad(() => getAll("agents", { slim: true })).data ?? [];
  async function create({ user, label, kind, agent }) {
    const body = { user: user.trim(), label: label.trim() || null, agent_id: agent.trim() || null };
    try {
      onMade(await post("keys", { ...body, operator: kind === "operator", read_only: kind === "reader" }));
    } catch (error) {
      if (!error.isRepeat) throw error;
      throw new Error("The key was made, but was lost on its way here. Revoke it, and make another.");
    } finally {
      await keys.reload();
    }
  }
  const choices = (names) => [...new Set(names)].map((name) => html`<option value=${name} />`);
  return html`
    <${Adding} title="New key" button="Make key" submit=${create}>
      <${Field} label="User" name="user" list=${users} defaultValue=${caller.user} required maxlength="100"
        autocomplete="off" autocapitalize="off" hint="A new name makes a new user." />
      <datalist id=${users}>${choices(keys.data?.map((key) => key.user))}</datalist>
      <${Field} label="What it is for" name="label" maxlength="100" placeholder="Phone" autocomplete="off" />
      <${Field} label="It may" name="kind" options=${KINDS} hint="Never give an operator's key to a coding client." />
      <${Field} label="Only this agent" name="agent" list=${agents} autocomplete="off" placeholder="All of the user's"
        hint="The name of one of that user's agents." />
      <datalist id=${agents}>${choices(own.map((agent) => agent.name))}</datalist>
    <//>
  `;
}

function Secret({ made, onDone }) {
  const [copied, setCopied] = useState();
  const card = useRef();
  useEffect(() => card.current.querySelector("input").focus(), []);
  const copy = () => navigator.clipboard.writeText(made.key).then(() => setCopied(true));
  return html`
    <div class="card form" role="status" ref=${card}>
      <${Field} label="New key for ${made.user}" class="source" readonly value=${made.key}
        onFocus=${(event) => event.target.select()} hint="Copy it now. It is never shown again." />
      <div class="buttons">
        ${navigator.clipboard && html`<${Action} class="primary" act=${copy}>${copied ? "Copied" : "Copy"}<//>`}
        <button onClick=${onDone}>Done</button>
      </div>
    </div>
  `;
}
