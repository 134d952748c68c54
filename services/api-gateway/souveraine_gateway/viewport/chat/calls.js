import { useAction } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Field, Tag } from "../parts/controls.js";
import { Problem } from "../parts/states.js";

function indented(json) {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}

function Standing({ outcome }) {
  if (outcome?.status === "success") return html`<${Tag} tone="good">done<//>`;
  if (outcome?.status === "error") return html`<${Tag} tone="bad">failed<//>`;
  return outcome?.approve === false ? html`<${Tag} tone="bad">denied<//>` : html`<${Tag}>waiting<//>`;
}

const Returned = ({ content }) =>
  (Array.isArray(content) ? content : [{ text: content }]).map(({ text, source }) =>
    source?.data
      ? html`<img alt="Returned image" src="data:${source.media_type};base64,${source.data}" />`
      : html`<pre>${text ?? source.url}</pre>`,
  );

const Call = ({ call, outcome }) => html`
  <details class="folded call">
    <summary><code>${call.name}</code> <${Standing} outcome=${outcome} /></summary>
    <pre>${indented(call.arguments)}</pre>
    ${outcome?.tool_return && html`<${Returned} content=${outcome.tool_return} />`}
  </details>
`;

export const Calls = ({ item, outcomes }) =>
  item.tool_calls.map((call) => html`<${Call} call=${call} outcome=${outcomes.get(call.tool_call_id)} />`);

/** Each waiting call is decided by itself, and the answers go together once all have one. */
export function ApprovalRequest({ item, outcomes, agent, conversation }) {
  const [decisions, setDecisions] = useState({});
  const [reason, setReason] = useState("");
  const answer = useAction((approvals) => conversation.send({ type: "approval", approvals }));
  const waiting = item.tool_calls.filter((call) => !outcomes.has(call.tool_call_id));
  if (!waiting.length) return html`<${Calls} item=${item} outcomes=${outcomes} />`;

  function decide(id, approve) {
    const made = { ...decisions, [id]: approve };
    setDecisions(made);
    const approvals = waiting.map(({ tool_call_id }) => ({
      tool_call_id,
      approve: made[tool_call_id],
      reason,
    }));
    if (approvals.every((approval) => approval.approve !== undefined)) answer.run(approvals);
  }

  const choice = (id, approve, label) => html`
    <button class=${approve ? "primary" : ""} aria-pressed=${decisions[id] === approve}
      disabled=${answer.busy || conversation.running} onClick=${() => decide(id, approve)}>${label}</button>
  `;
  return html`
    <section class="card approval" aria-label="Approval">
      ${waiting.map(
        (call) => html`
        <h3>${agent.name} asks to use <code>${call.name}</code></h3>
        <pre>${indented(call.arguments)}</pre>
        <div class="buttons">
          ${choice(call.tool_call_id, true, "Approve")}${choice(call.tool_call_id, false, "Deny")}
        </div>
      `,
      )}
      <${Field} label="Reason, if you deny" value=${reason} onInput=${(event) => setReason(event.target.value)} />
      <${Problem} error=${answer.error} />
    </section>
  `;
}
