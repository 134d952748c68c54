import { html, useRef } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Empty, Loading, Problem } from "../parts/states.js";
import { Composer } from "./composer.js";
import { useConversation } from "./conversation.js";
import { Gauge } from "./gauge.js";
import { Item } from "./items.js";
import { Picker } from "./picker.js";
import { keyOf, outcomes, timeline } from "./transcript.js";

export function Chat({ agent, route }) {
  const id = route.query.conversation ?? "default";
  return html`<${OneChat} key=${id} agent=${agent} id=${id} />`;
}

function OneChat({ agent, id }) {
  const conversation = useConversation(agent, id);
  const { messages, status, changes } = conversation;
  const log = useRef();
  const cannotOpen = status.ended || !messages;
  return html`
    <div class="chat-tools">
      <${Picker} agent=${agent} id=${id} />
      ${messages && html`<${Gauge} agent=${agent} id=${id} changes=${changes} />`}
    </div>
    <div ref=${log} class="scroll from-bottom" tabindex="0" role="log" aria-label="Conversation"
      aria-busy=${conversation.running}>
      <div class="transcript">
        ${
          messages
            ? html`<${Transcript} agent=${agent} conversation=${conversation} />`
            : !status.error && html`<${Loading} />`
        }
        ${cannotOpen && html`<${Problem} error=${status.error} />`}
      </div>
    </div>
    ${!status.live && !status.ended && html`<p class="offline" role="status">Reconnecting…</p>`}
    <${Composer} agent=${agent} id=${id} conversation=${conversation} onSent=${() => log.current?.scrollTo(0, 0)} />
  `;
}

function Transcript({ agent, conversation }) {
  const items = timeline(conversation);
  if (!items.length) {
    return html`
      <${Empty} title="Say something to ${agent.name}">
        What it thinks of afterwards will appear here too, as whispers between the messages.
      <//>
    `;
  }
  const shared = { agent, conversation, outcomes: outcomes(conversation.messages) };
  return html`
    ${conversation.hasOlder && html`<${Action} class="older" act=${conversation.showOlder}>Show earlier messages<//>`}
    ${items.map((item) => html`<${Item} key=${keyOf(item)} item=${item} ...${shared} />`)}
    ${conversation.running && html`<p class="working" role="status" aria-label="${agent.name} is working"></p>`}
  `;
}
