import { useAction, useDraft } from "../lib/hooks.js";
import { newId } from "../lib/storage.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { Problem } from "../parts/states.js";
import { partOf, useDraftFiles, withFiles } from "./files.js";

const isTouched = () => matchMedia("(pointer: coarse)").matches;

// On a touch screen, Enter makes a new line and the button sends.
export const isSendKey = (event) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing && !isTouched();

export function useFittedHeight(box, text) {
  useLayoutEffect(() => {
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);
}

/** `state` is whether the agent runs. */
export function Composer({ agent, id, conversation, state = "running", box, takesFocus, goOn }) {
  // The otid stays with an unchanged draft, so that sending it again after a lost answer cannot say it twice.
  const [draft, setDraft] = useDraft(`message.${agent.id}.${id}`);
  const [keptFiles, setFiles] = useDraftFiles(`files.${agent.id}.${id}`);
  const [refusal, setRefusal] = useState();
  const [files, text, chooser] = [keptFiles ?? [], draft?.text ?? "", useRef()];
  const { page, running } = conversation;
  const waits = page?.waiting_calls.length > 0;
  const write = (text) => setDraft({ text, otid: newId() });

  async function changeFiles(changed) {
    write(box.current.value);
    await setFiles(changed);
  }

  const attach = useAction(async (added) => changeFiles(await withFiles(files, added)));
  const send = useAction(async () => {
    const content = [...(text.trim() ? [{ type: "text", text }] : []), ...files.map(partOf)];
    setRefusal(undefined);
    try {
      await conversation.send({ role: "user", content, otid: draft?.otid });
    } catch (error) {
      return setRefusal(error);
    }
    await setFiles([]);
    setDraft(null);
    goOn();
  });
  const isFree =
    Boolean(page && keptFiles) && state === "running" && !(send.busy || attach.busy || running || waits);
  const canSend = isFree && Boolean(text.trim() || files.length);

  function submit(event) {
    event.preventDefault();
    if (canSend) send.run();
  }

  function take(event, { files: given }) {
    if (!given.length) return;
    event.preventDefault();
    attach.run([...given]);
  }

  useFittedHeight(box, text);
  useEffect(() => void (takesFocus && !isTouched() && box.current.focus()), []);
  // A refusal is about how things stood when it came.
  useEffect(() => setRefusal(undefined), [state, running, waits]);

  const chip = ({ name, isImage, url }, at) => html`
    <button type="button" aria-label="Remove ${name}" title=${name}
      onClick=${() => changeFiles(files.toSpliced(at, 1)).then(() => box.current.focus())}>
      ${isImage ? html`<img src=${url} alt="" />` : html`<${Icon} name="file" /><span>${name}</span>`}
      <${Icon} name="close" />
    </button>
  `;
  // Stop has a place of its own, so that the second click of a double click on Send does nothing.
  return html`
    <form class="composer" onSubmit=${submit} onDragOver=${(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop=${(event) => take(event, event.dataTransfer)}>
      <${Problem} error=${refusal}>Not sent; your draft is kept.<//>
      <${Problem} error=${attach.error} />
      ${waits && html`<p class="note">${agent.name} waits for your answer. Approve, deny or cancel the request to go on.</p>`}
      ${files.length > 0 && html`<div class="thumbnails">${files.map(chip)}</div>`}
      ${send.busy && files.some(({ isImage }) => !isImage) && html`<p class="note" role="status">Reading the files…</p>`}
      <div class="composer-box">
        <input ref=${chooser} type="file" multiple hidden
          onChange=${(event) => (take(event, event.target), (event.target.value = ""))} />
        <button type="button" class="round" aria-label="Attach files" title="Attach images or documents"
          onClick=${() => chooser.current.click()}><${Icon} name="clip" /></button>
        <textarea ref=${box} rows="1" aria-label="Message" placeholder="Write to ${agent.name}" value=${text}
          readonly=${send.busy} onInput=${(event) => write(event.target.value)}
          onPaste=${(event) => event.clipboardData.types.includes("text/plain") || take(event, event.clipboardData)}
          onKeyDown=${(event) => isSendKey(event) && submit(event)}></textarea>
        ${
          running &&
          html`<${Action} class="round stop" aria-label="Stop" title="Stop" act=${() => conversation.stop().then(goOn)}>
            <${Icon} name="stop" />
          <//>`
        }
        <button class="round primary" aria-label="Send" disabled=${!canSend}><${Icon} name="send" /></button>
      </div>
    </form>
  `;
}
