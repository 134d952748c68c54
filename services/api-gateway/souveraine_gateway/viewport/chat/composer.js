import { useAction, useDraft } from "../lib/hooks.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/states.js";
import { IMAGE_TYPES, useDraftImages, withImages } from "./images.js";

// Not randomUUID, which a page served over plain HTTP lacks.
const newOtid = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// On a touch screen, Enter makes a new line and the button sends.
const isSendKey = (event) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;

export function Composer({ agent, id, conversation, onSent }) {
  // The otid stays with an unchanged draft, so that sending it again after a lost answer cannot say it twice.
  const [draft, setDraft] = useDraft(`message.${agent.id}.${id}`);
  const [keptImages, setImages] = useDraftImages(`images.${agent.id}.${id}`);
  const images = keptImages ?? [];
  const [box, chooser] = [useRef(), useRef()];
  const text = draft?.text ?? "";
  const write = (text) => setDraft({ text, otid: newOtid() });

  async function changeImages(changed) {
    write(box.current.value);
    await setImages(changed);
  }

  const attach = useAction(async (files) => changeImages(await withImages(images, files)));
  const send = useAction(async () => {
    const pictures = images.map((url) => ({ type: "image", source: { url } }));
    const content = [...(text.trim() ? [{ type: "text", text }] : []), ...pictures];
    await conversation.send({ role: "user", content, otid: draft?.otid });
    await setImages([]);
    setDraft(null);
    onSent();
  });
  // Not before the event stream is open, or a run that fails at once would go unseen.
  const isFree = Boolean(conversation.messages && keptImages) && !send.busy && !conversation.running;
  const canSend = isFree && Boolean(text.trim() || images.length);

  function submit(event) {
    event.preventDefault();
    if (canSend) send.run();
  }

  function choose({ target }) {
    attach.run([...target.files]);
    target.value = "";
  }

  function paste({ clipboardData: { files } }) {
    if (files.length) attach.run([...files]);
  }

  useLayoutEffect(() => {
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  const thumbnail = (url, at) => html`
    <button type="button" aria-label="Remove image ${at + 1}" onClick=${() => changeImages(images.toSpliced(at, 1))}>
      <img src=${url} alt="" /><${Icon} name="close" />
    </button>
  `;
  return html`
    <form class="composer" onSubmit=${submit}>
      <${Problem} error=${send.error}>Not sent; your draft is kept.<//>
      <${Problem} error=${attach.error} />
      ${images.length > 0 && html`<div class="thumbnails">${images.map(thumbnail)}</div>`}
      <div class="composer-box">
        <input ref=${chooser} type="file" accept=${IMAGE_TYPES.join()} multiple hidden onChange=${choose} />
        <button type="button" class="round" aria-label="Attach images" onClick=${() => chooser.current.click()}>
          <${Icon} name="image" />
        </button>
        <textarea ref=${box} rows="1" aria-label="Message" placeholder="Write to ${agent.name}" value=${text}
          readonly=${send.busy} onInput=${(event) => write(event.target.value)} onPaste=${paste}
          onKeyDown=${(event) => isSendKey(event) && submit(event)}></textarea>
        ${
          conversation.running
            ? html`<${Action} class="round primary" aria-label="Stop" act=${conversation.stop}>
                <${Icon} name="stop" />
              <//>`
            : html`<button class="round primary" aria-label="Send" disabled=${!canSend}>
                <${Icon} name="send" />
              </button>`
        }
      </div>
    </form>
  `;
}
