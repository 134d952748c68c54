import { sentence, words } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action, Field, Tag } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { partsOf, StoredImage } from "./messages.js";

function namedValues(json) {
  try {
    const given = JSON.parse(json);
    return Object.getPrototypeOf(given) === Object.prototype && Object.entries(given);
  } catch {
    return false;
  }
}

/** Each argument under its name, so that a text reads as it would be written, not as JSON. */
function Arguments({ call }) {
  const named = namedValues(call.arguments);
  if (!named) return html`<pre>${call.arguments}</pre>`;
  const pair = ([name, value]) => html`
    <dt>${sentence(words(name))}</dt>
    <dd><pre>${typeof value === "string" ? value : JSON.stringify(value, null, 2)}</pre></dd>
  `;
  return named.length > 0 && html`<dl class="arguments">${named.map(pair)}</dl>`;
}

function Outcome({ call: { result, runs } }) {
  if (!result) return runs && html`<${Tag}>running<//>`;
  // A call that was closed with no answer has a result from no run.
  if (result.denied) return html`<${Tag}>${result.run_id ? "denied" : "cancelled"}<//>`;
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
        <div tabindex="0"><${Arguments} call=${call} /></div>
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

  function decide(made) {
    if (answer.busy) return;
    setDecisions(made);
    const approvals = waiting.map(({ tool_call_id }) => ({
      tool_call_id,
      approve: made[tool_call_id],
      reason,
    }));
    if (approvals.every((approval) => approval.approve !== undefined)) answer.run(approvals);
  }

  function denyTheRest(event) {
    event.preventDefault();
    const denials = Object.fromEntries(waiting.map((call) => [call.tool_call_id, false]));
    if (reason.trim()) decide({ ...denials, ...decisions });
  }

  // The second click of a double click may land on the agent's next request, which nobody has read.
  const choice = (id, approve, label) => html`
    <button class=${approve ? "primary" : ""} aria-pressed=${decisions[id] === approve} aria-disabled=${answer.busy}
      onClick=${({ detail }) => detail > 1 || decide({ ...decisions, [id]: approve })}>${label}</button>
  `;
  return html`
    <section class="card approval" aria-label="Approval">
      ${waiting.map(
        (call) => html`
        <h2>${agent.name} asks to use <code>${call.name}</code></h2>
        <${Arguments} call=${call} />
        <div class="buttons">
          ${choice(call.tool_call_id, true, "Approve")}${choice(call.tool_call_id, false, "Deny")}
        </div>
      `,
      )}
      ${waiting.length > 1 && html`<p class="note">Nothing is done until you have answered each.</p>`}
      <form onSubmit=${denyTheRest}>
        <${Field} label="Reason, if you deny" value=${reason} onInput=${(event) => setReason(event.target.value)} />
      </form>
      <${Action} class="quiet" act=${() => chat.stop().then(chat.goOn)}>Cancel the request<//>
      <${Problem} error=${answer.error} />
    </section>
  `;
}
