import { get, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { chatLink, go, readdress } from "../lib/route.js";
import { keep, keepInTab, recall, recallInTab } from "../lib/storage.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Icon } from "../parts/icon.js";
import { Empty, Loading, Problem } from "../parts/states.js";
import { Composer } from "./composer.js";
import { useConversation } from "./conversation.js";
import { Header } from "./header.js";
import { Items } from "./items.js";
import { ConversationList } from "./list.js";
import { Obstacles } from "./obstacles.js";
import { useScrolling } from "./scrolling.js";
import { shownItems } from "./transcript.js";

// As in chat.css, where the list gets a column of its own.
const hasRoomForList = () => matchMedia("(width >= 72rem)").matches;

export function Chat({ agent, route }) {
  const name = `conversation.${agent.id}`;
  const { conversation: named, message } = route.query;
  const [, redraw] = useState();
  const [isListed, setListed] = useState(hasRoomForList);
  const id = named ?? (message ? "default" : (recallInTab(name) ?? recall(name) ?? "default"));

  function remember(opened) {
    keepInTab(name, opened ?? "default");
    keep(name, opened);
    if (named) return;
    // So that Back and a copied address lead to this conversation, and not to whichever is then the last.
    if (opened) readdress(route, chatLink(agent, opened, message));
    else redraw({});
  }
  const list = {
    isListed,
    toggle: () => setListed(!isListed),
    leave: () => hasRoomForList() || setListed(false),
  };
  return html`
    <div class="chat ${isListed ? "listing" : ""}">
      ${isListed && html`<${ConversationList} agent=${agent} id=${id} list=${list} />`}
      <${OneChat} key=${id} agent=${agent} id=${id} route=${route} list=${list} remember=${remember} />
    </div>
  `;
}

function OneChat({ agent, id, route, list, remember }) {
  const marked = route.query.message;
  const conversation = useConversation(agent, id, marked);
  const standing = useLive(() => get(under(agent, "standing")));
  const { page, error, status } = conversation;
  const { box, onScroll, toEnd } = useScrolling(conversation, marked);
  const writing = useRef();
  const isGone = error?.status === 404;
  useEffect(() => void (isGone ? remember(null) : page && remember(id)), [isGone, Boolean(page), route]);

  /** After an action whose button goes away. A touch screen would raise its keyboard. */
  function goOn() {
    toEnd();
    if (marked) go(chatLink(agent, id));
    if (!matchMedia("(pointer: coarse)").matches) writing.current?.focus();
  }
  const shown = isGone
    ? html`<${Empty} title="This conversation has been deleted">
        <a href=${chatLink(agent, "default")}>Go to the main conversation</a>
      <//>`
    : page
      ? html`<${Transcript} agent=${agent} conversation=${{ ...conversation, id, goOn }} marked=${marked} />`
      : !error && html`<${Loading} />`;
  return html`
    <div class="one-chat">
      <${Header} agent=${agent} id=${id} page=${!isGone && page} list=${list} reload=${conversation.reload} />
      <button class="skip" onClick=${() => writing.current?.focus()}>Skip to the message box</button>
      <div ref=${box} class="scroll" tabindex="0" role="log" aria-label="Conversation" onScroll=${onScroll}
        aria-live=${conversation.at ? "off" : "polite"} aria-busy=${conversation.running}>
        <div class="transcript">${shown}</div>
      </div>
      <div class="chat-foot">
        <button class="to-end" aria-label="Go to the latest message" onClick=${goOn}><${Icon} name="down" /></button>
        ${marked && page?.at === marked && !page.found && html`<p class="note" role="status">That message is no longer here.</p>`}
        ${!status.live && !status.ended && html`<p class="offline" role="status">Reconnecting…</p>`}
        <${Problem} error=${!isGone && (status.live || !page) && error} retry=${conversation.reload} />
        <${Obstacles} agent=${agent} standing=${standing} />
        ${
          !isGone &&
          html`<${Composer} agent=${agent} id=${id} conversation=${conversation} state=${standing.data?.state}
            box=${writing} takesFocus=${!marked} goOn=${goOn} />`
        }
      </div>
    </div>
  `;
}

function Transcript({ agent, conversation, marked }) {
  const { page, streamed, running, moveTo } = conversation;
  const items = shownItems(page, streamed, marked);
  if (!items.length) {
    return html`
      <${Empty} title="Say something to ${agent.name}">
        What it thinks of afterwards will appear here too, as whispers between the messages.
      <//>
    `;
  }
  // Scrolling does the same, but a screen reader does not scroll.
  const messages = page.items.filter(({ id }) => id.startsWith("message-"));
  const further = (message, label) =>
    html`<button class="further" onClick=${() => moveTo(message.id)}>${label}</button>`;
  return html`
    ${page.has_older && further(messages[0], "Show earlier messages")}
    <${Items} items=${items} agent=${agent} conversation=${conversation} />
    ${page.has_newer && further(messages.at(-1), "Show later messages")}
    ${running && !page.has_newer && html`<p class="working" role="status" aria-label="${agent.name} is working"><small>Still working…</small></p>`}
  `;
}
