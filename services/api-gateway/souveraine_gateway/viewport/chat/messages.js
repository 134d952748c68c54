// What the user said and the agent replied, and what can be done with each.
import { get, post } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useAction, useDraft, useLoad } from "../lib/hooks.js";
import { chatLink, go } from "../lib/route.js";
import { newId } from "../lib/storage.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Copy } from "../parts/copy.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { Problem } from "../parts/states.js";
import { isSendKey, useFittedHeight } from "./composer.js";

const ATTACHED_FILE = /^\[attached file: (.*)\]$/;
const FORGOTTEN = "[forgotten]";
const LONGEST_UNFOLDED = { characters: 2000, lines: 25 };

export const partsOf = (content) => (Array.isArray(content) ? content : [{ text: content }]);

/** A transcript leaves out the data of images, so each is fetched with its message. */
export function StoredImage({ id, at, alt }) {
  const { data, error } = useLoad(async () => {
    const [message] = await get(`messages/${id}`);
    return (message.tool_returns?.[0].tool_return ?? message.content)[at].source;
  });
  if (!data) return html`<small class="image">${error ? "The image could not be loaded." : ""}</small>`;
  return html`<img alt=${alt} src="data:${data.media_type};base64,${data.data}" />`;
}

export const tryAgain = (item, chat) => post(item.again).then(chat.reload).then(chat.goOn);

const Actions = ({ item, children }) => html`
  <div class="actions">${children}<time datetime=${item.date}>${moment(item.date)}</time></div>
`;

const isLong = (text) =>
  text.length > LONGEST_UNFOLDED.characters || text.split("\n").length > LONGEST_UNFOLDED.lines;

export function Said({ item, agent, chat }) {
  const [draft, setDraft] = useDraft(`editing.${item.id}`);
  const [isUnfolded, setUnfolded] = useState(false);
  const opener = useRef();
  const parts = partsOf(item.content);
  const text = parts.flatMap(({ text }) => (text && !ATTACHED_FILE.test(text) ? [text] : [])).join("\n");
  const canFold = isLong(text) && !item.marked;
  function part({ text, source }, at) {
    const [, file] = text?.match(ATTACHED_FILE) ?? [];
    if (file) return html`<p class="attached"><${Icon} name="file" />${file}</p>`;
    if (!source || source.url) return html`<p class="verbatim">${text ?? `Image: ${source.url}`}</p>`;
    return html`<${StoredImage} id=${item.id} at=${at} alt="Attached image" />`;
  }
  function close() {
    setDraft(null);
    requestAnimationFrame(() => opener.current?.focus());
  }
  if (draft) return html`<${Editor} ...${{ item, agent, chat, draft, setDraft, close }} />`;
  return html`
    <article class="said ${canFold && !isUnfolded ? "clipped" : ""}" aria-label=${item.name ?? "You"}>
      ${item.name && html`<small>${item.name}</small>`}
      ${parts.map(part)}
      ${canFold && html`<button class="quiet" onClick=${() => setUnfolded(!isUnfolded)}>Show ${isUnfolded ? "less" : "all"}</button>`}
    </article>
    <${Actions} item=${item}>
      <${Copy} text=${text} />
      <button ref=${opener} class="round" aria-label="Edit" title="Edit"
        onClick=${() => setDraft({ text: text === FORGOTTEN ? "" : text, otid: newId() })}><${Icon} name="edit" /></button>
    <//>
  `;
}

function Editor({ item, agent, chat, draft, setDraft, close }) {
  const box = useRef();
  const send = useAction(async () => {
    const run = await post(`messages/${item.id}/edit`, draft).catch(
      (error) => error.isRepeat || Promise.reject(error),
    );
    await chat.reload();
    setDraft(null);
    if ((run.conversation_id ?? chat.id) === chat.id) chat.goOn();
    else go(chatLink(agent, run.conversation_id));
  });
  function submit(event) {
    event.preventDefault();
    if (!send.busy) send.run();
  }
  useFittedHeight(box, draft.text);
  useEffect(() => box.current.focus({ preventScroll: true }), []);
  return html`
    <form class="form editing" onSubmit=${submit} onKeyDown=${({ key }) => key === "Escape" && close()}>
      <div class="field">
        <textarea ref=${box} aria-label="Edited message" value=${draft.text} readonly=${send.busy}
          onInput=${({ target }) => setDraft({ text: target.value, otid: newId() })}
          onKeyDown=${(event) => isSendKey(event) && submit(event)}></textarea>
        <small>
          ${
            item.replaceable
              ? `This replaces your message and its reply, and undoes what ${agent.name} learnt from them.`
              : `This goes on in a new conversation. The present one stays, with what ${agent.name} learnt in it.`
          }
        </small>
      </div>
      <div class="buttons">
        <button class="primary" aria-disabled=${send.busy}>Send edit</button>
        <button type="button" onClick=${close}>Cancel</button>
      </div>
      <${Problem} error=${send.error} />
    </form>
  `;
}

export const Reply = ({ item, agent, chat }) => html`
  <article class="reply" aria-label=${agent.name}>
    <${Markdown} text=${item.content} />
    ${item.is_err && html`<small>This reply broke off.</small>`}
  </article>
  ${
    item.live === undefined &&
    html`<${Actions} item=${item}>
      <${Copy} text=${item.content} />
      ${
        item.again &&
        html`<${Action} class="round" aria-label="Try again" title="Try again" act=${() => tryAgain(item, chat)}>
          <${Icon} name="again" />
        <//>`
      }
    <//>`
  }
`;
