// How each kind of message and notice looks.
import { plainly, stopReason } from "../lib/errors.js";
import { passName } from "../lib/format.js";
import { fileLink, link } from "../lib/route.js";
import { html, useRef } from "../lib/ui.js";
import { Action, When } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { Problem, withCode } from "../parts/states.js";
import { ApprovalRequest, Calls } from "./calls.js";
import { Reply, Said, tryAgain } from "./messages.js";
import { Recalled } from "./recalled.js";
import { keyOf } from "./transcript.js";

const SAVED_IN_FILE = /^(Saved to|Corrected in) system\/human\.md:/;
const SUMMED_UP = "Earlier messages, summed up to make room";

const Folded = ({ title, text, open }) => html`
  <details class="folded" open=${open}>
    <summary>${title}</summary>
    <p class="verbatim" tabindex="0">${text}</p>
  </details>
`;

const SystemMessage = ({ item: { content, name, sender_id, marked } }) =>
  sender_id?.startsWith("agent-")
    ? html`<${Folded} title=${name ? `From the agent ${name}` : "From another agent"} text=${content} open />`
    : html`<${Folded} title="System message" text=${content} open=${marked} />`;

const Whisper = ({ item }) => html`
  <aside class="whisper ${item.priority}" aria-label="Whisper">
    <small>${passName(item.source)} whispers</small>
    <p class="verbatim">${item.content.replace(SAVED_IN_FILE, "$1 memory:")}</p>
  </aside>
`;

const Reminder = ({ item, agent }) => html`
  <aside class="interlude reminder" aria-label="Reminder">
    <header>
      <${Icon} name="bell" /><strong>Reminder</strong>
      <small><${When} date=${item.date} /></small>
      <a href=${link([agent.id, "reminders"])}>All reminders</a>
    </header>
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
    <div class="long" tabindex="0"><${Markdown} text=${text} /></div>
  </aside>
`;

/** It tells of the past. Whether the agent is stopped now is shown above the composer. */
const Alert = ({ item, agent }) => html`
  <p class="note ending">
    <span><${When} date=${item.date} />: ${withCode(plainly(item.content))}</span>
    ${item.action === "truncate" && html`<a href=${link([agent.id, "memory", "files"])}>Open its memory</a>`}
  </p>
`;

function Ending({ item, chat }) {
  const again = item.again && html`<${Action} act=${() => tryAgain(item, chat)}>Try again<//>`;
  return html`
    <div class="note ending">
      ${
        item.error
          ? html`<${Problem} error=${item.error}>The reply failed.<//>`
          : html`<p>${stopReason(item.stop_reason)}</p>`
      }
      ${again}
    </div>
  `;
}

const VIEWS = {
  user_message: Said,
  assistant_message: Reply,
  reasoning_message: ({ item }) =>
    html`<${Folded} title="Reasoning" text=${item.reasoning} open=${item.live} />`,
  tool_call_message: Calls,
  approval_request_message: ApprovalRequest,
  recalled: Recalled,
  reminder: Reminder,
  check_in: ({ item }) => html`
    <${Folded} title=${html`Scheduled check-in, <${When} date=${item.date} />`} text=${item.content} open=${item.marked} />
  `,
  souveraine_surfacing: Whisper,
  system_message: SystemMessage,
  summary_message: ({ item }) => html`<${Interlude} kind="Synthesis" about=${SUMMED_UP} text=${item.summary} />`,
  souveraine_reflection: ({ item, agent }) =>
    html`<${Interlude} kind="Reflection" text=${item.content} path=${item.path} agent=${agent} />`,
  souveraine_archivist: ({ item, agent }) => html`
    <${Interlude} kind="Synthesis" about=${SUMMED_UP} text=${item.synthesis}
      path=${item.path} agent=${agent} />
  `,
  souveraine_alert: Alert,
  stop_reason: Ending,
};

/** Preact passes over a node that it has seen, so only the items that have changed are drawn again. */
export function Items({ items, agent, conversation }) {
  const drawn = useRef(new Map());
  const chat = Object.assign(useRef({}).current, conversation);
  function draw(item) {
    const [key, View] = [keyOf(item), VIEWS[item.message_type]];
    const look = JSON.stringify([item, agent.name]);
    if (drawn.current.get(key)?.look === look) return [key, drawn.current.get(key)];
    const node = html`
      <div key=${key} class="item ${item.message_type} ${item.marked ? "marked" : ""}" tabindex=${item.marked ? -1 : undefined}
        aria-current=${item.marked || undefined} data-message=${item.id.startsWith("message-") && item.live === undefined ? item.id : undefined}>
        <${View} item=${item} agent=${agent} chat=${chat} />
      </div>
    `;
    return [key, { look, node }];
  }
  drawn.current = new Map(items.filter((item) => item.message_type in VIEWS).map(draw));
  return [...drawn.current.values()].map(({ node }) => node);
}
