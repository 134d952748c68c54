import { useAction } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action, Field, Tag } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { partsOf, StoredImage } from "./messages.js";

function indented(json) {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}

function Outcome({ call: { result, runs } }) {
  if (!result) return runs && html`<${Tag}>running<//>`;
  if (result.denied) return html`<${Tag}>denied<//>`;
  return result.status === "success"
    ? html`<${Tag} tone="good">done<//>`
    : html`<${Tag} tone="bad">failed<//>`;
}

const Returned = ({ result }) =>
  partsOf(result.tool_return).map(({ text, source }, at) =>
    source && !source.url
      ? html`<${StoredImage} id=${result.id} at=${at} alt="Returned image" />`
      : html`<pre tabindex="0">${text ?? source.url}</pre>`,
  );

export const Calls = ({ item }) =>
  item.calls.map(
    (call) => html`
      <details class="folded call" open=${item.marked}>
        <summary><code>${call.name}</code> <${Outcome} call=${call} /></summary>
        <pre tabindex="0">${indented(call.arguments)}</pre>
        ${call.result?.tool_return && html`<${Returned} result=${call.result} />`}
      </details>
    `,
  );

/** Each waiting call is decided by itself, and the answers go together once all have one. */
export function ApprovalRequest({ item, agent, chat }) {
  const [decisions, setDecisions] = useState({});
  const [reason, setReason] = useState("");
  const answer = useAction((approvals) => chat.send({ type: "approval", approvals }).then(chat.goOn));
  const waiting = item.calls.filter((call) => call.waits && !call.result);
  if (!waiting.length) return html`<${Calls} item=${item} />`;

  function decide(id, approve) {
    if (answer.busy) return;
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
      aria-disabled=${answer.busy} onClick=${() => decide(id, approve)}>${label}</button>
  `;
  return html`
    <section class="card approval" aria-label="Approval">
      ${waiting.map(
        (call) => html`
        <h2>${agent.name} asks to use <code>${call.name}</code></h2>
        <pre>${indented(call.arguments)}</pre>
        <div class="buttons">
          ${choice(call.tool_call_id, true, "Approve")}${choice(call.tool_call_id, false, "Deny")}
        </div>
      `,
      )}
      <${Field} label="Reason, if you deny" value=${reason} onInput=${(event) => setReason(event.target.value)} />
      <${Action} class="quiet" act=${() => chat.stop().then(chat.goOn)}>Cancel the request<//>
      <${Problem} error=${answer.error} />
    </section>
  `;
}
