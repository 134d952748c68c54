// The open conversation's title, and what can be done with the whole of it.
import { patch, post, remove } from "../lib/api.js";
import { chatLink, go } from "../lib/route.js";
import { useSaving } from "../lib/saving.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Action, Field, Form, Tag } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { conversationPath } from "./conversation.js";
import { Gauge } from "./gauge.js";
import { titleOf } from "./list.js";

export function Header({ agent, id, page, list, reload }) {
  const [isOpen, setOpen] = useState(false);
  const opener = useRef();
  const close = () => (setOpen(false), opener.current?.focus());
  async function begin() {
    const isUnused = page && id !== "default" && !page.items.length && !page.conversation.summary;
    if (!isUnused) go(chatLink(agent, (await post("conversations", { agent_id: agent.id })).id));
  }
  return html`
    <div class="chat-tools">
      <button class="round" aria-label="Conversations" title="Conversations" aria-expanded=${list.isListed}
        onClick=${list.toggle}><${Icon} name="list" /></button>
      ${
        page &&
        html`
          <button ref=${opener} class="title" title="Rename, archive or delete" aria-expanded=${isOpen}
            onClick=${() => setOpen(!isOpen)}><span>${titleOf(page.conversation)}</span><${Icon} name="unfold" /></button>
          ${isOpen && html`<${Options} agent=${agent} conversation=${page.conversation} reload=${reload} close=${close} />`}
          ${page.conversation.archived && html`<${Tag}>archived<//>`}
          <${Gauge} agent=${agent} id=${id} />
        `
      }
      <${Action} class="begin" aria-label="New conversation" title="New conversation" act=${begin}>
        <${Icon} name="add" /><span>New</span>
      <//>
    </div>
  `;
}

function Options({ agent, conversation, reload, close }) {
  const { id, archived } = conversation;
  const [route, card] = [conversationPath(agent, id), useRef()];
  const title = titleOf(conversation);
  // The field starts from the title that is shown, which may be one that nobody gave.
  const asStored = (expected) => (expected.summary === title ? { summary: conversation.summary } : expected);
  const send = ({ summary }, expected) =>
    patch(route, { summary: summary.trim(), _expected: asStored(expected) });
  const saving = useSaving(route, { summary: title }, { send });
  const done = () => reload().then(close);
  const discard = (query) => remove(route, query).then(() => go(chatLink(agent, "default")));
  useEffect(() => {
    card.current.querySelector("input").focus();
    document.activeElement.select();
    const closeOutside = ({ target }) => target.closest(".options, .chat-tools .title") || close();
    addEventListener("pointerdown", closeOutside);
    return () => removeEventListener("pointerdown", closeOutside);
  }, []);
  return html`
    <section ref=${card} class="card options" aria-label="This conversation"
      onKeyDown=${({ key }) => key === "Escape" && close()}>
      <${Form} submit=${() => saving.save().then(done)} button="Rename">
        <${Field} label="Title" maxlength="200" required ...${saving.field("summary")} />
      <//>
      ${
        id === "default"
          ? html`<small>Reminders and channels speak here, so it cannot be archived or deleted.</small>`
          : html`
            <div class="buttons">
              <${Action} act=${() => patch(route, { archived: !archived }).then(done)}>
                ${archived ? "Unarchive" : "Archive"}
              <//>
              <${Action} class="danger" act=${discard}
                confirm="Delete this conversation? ${agent.name} keeps the facts that it learnt here.">Delete<//>
              <${Action} class="danger" act=${() => discard({ erase: true })}
                confirm="Erase this conversation, and all that ${agent.name} learnt from it? This cannot be undone.">Erase<//>
            </div>
            <small>Delete keeps the facts that were learnt here. Erase removes them too, for good.</small>
          `
      }
    </section>
  `;
}
