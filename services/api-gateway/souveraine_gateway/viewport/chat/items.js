// How each kind of message and notice looks.
import { moment, passName, percent, words } from "../lib/format.js";
import { fileLink, link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Markdown } from "../parts/markdown.js";
import { Problem } from "../parts/states.js";
import { ApprovalRequest, Calls } from "./calls.js";

const UNREMARKABLE_STOPS = ["end_turn", "requires_approval"];

function Part({ part: { text, source } }) {
  if (!source) return html`<p class="verbatim">${text}</p>`;
  if (source.url) return html`<p class="verbatim">Image: ${source.url}</p>`;
  return html`<img alt="Attached image" src="data:${source.media_type};base64,${source.data}" />`;
}

const Said = ({ item: { content, name, date } }) => html`
  <article class="said" aria-label=${name ?? "You"} title=${moment(date)}>
    ${name && html`<small>${name}</small>`}
    ${(Array.isArray(content) ? content : [{ text: content }]).map((part) => html`<${Part} part=${part} />`)}
  </article>
`;

const Reply = ({ item, agent }) => html`
  <article class="reply" aria-label=${agent.name}>
    <${Markdown} text=${item.content} />
    ${item.is_err && html`<small>This reply broke off.</small>`}
  </article>
`;

const Folded = ({ title, text, open }) => html`
  <details class="folded" open=${open}>
    <summary>${title}</summary>
    <p class="verbatim">${text}</p>
  </details>
`;

const SystemMessage = ({ item: { content, name, sender_id } }) =>
  sender_id?.startsWith("agent-")
    ? html`<${Folded} title="From the agent ${name ?? sender_id}" text=${content} open />`
    : html`<${Folded} title="System message" text=${content} />`;

const Reasoning = ({ item, conversation }) => html`
  <${Folded} title="Reasoning" text=${item.reasoning} open=${conversation.running && item === conversation.messages.at(-1)} />
`;

const Whisper = ({ item }) => html`
  <aside class="whisper ${item.priority}" aria-label="Whisper">
    <small>${passName(item.source)} whispers</small>
    <p class="verbatim">${item.content}</p>
  </aside>
`;

const Interlude = ({ kind, about, text, path, agent }) => html`
  <aside class="interlude ${kind.toLowerCase()}" aria-label=${kind}>
    <header>
      <strong>${kind}</strong>
      <small>${about}</small>
      ${path && html`<a href=${fileLink(agent, path)}>Open in memory</a>`}
    </header>
    <${Markdown} text=${text} />
  </aside>
`;

const VIEWS = {
  user_message: Said,
  assistant_message: Reply,
  reasoning_message: Reasoning,
  tool_call_message: Calls,
  approval_request_message: ApprovalRequest,
  souveraine_surfacing: Whisper,
  system_message: SystemMessage,
  summary_message: ({ item }) => html`<${Interlude} kind="Synthesis" text=${item.summary} />`,
  souveraine_reflection: ({ item, agent }) =>
    html`<${Interlude} kind="Reflection" text=${item.content} path=${item.path} agent=${agent} />`,
  souveraine_archivist: ({ item, agent }) => html`
    <${Interlude} kind="Synthesis" about="at ${percent(item.pressure)} pressure" text=${item.synthesis}
      path=${item.path} agent=${agent} />
  `,
  souveraine_alert: ({ item, agent }) => html`
    <${Problem} error=${item.content}>
      ${item.action === "truncate"
        ? html`<a href=${link([agent.id, "memory", "files"])}>Memory</a>:`
        : html`<a href=${link([agent.id, "rules", "kill-switches"])}>Kill switches</a>:`}
    <//>
  `,
  error_message: ({ item }) =>
    html`<${Problem} error=${item}>Your message is kept, but the reply failed.<//>`,
  stop_reason: ({ item: { stop_reason: reason } }) =>
    !UNREMARKABLE_STOPS.includes(reason) && html`<p class="note">Stopped: ${words(reason)}</p>`,
};

/** Results and answers have no view of their own: they are shown with their calls. */
export function Item(props) {
  const View = VIEWS[props.item.message_type];
  return View && html`<${View} ...${props} />`;
}
