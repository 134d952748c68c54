import { html } from "../lib/ui.js";
import { Action, Field } from "../parts/controls.js";

/** `saving` is from `useSaving`. After a refused save, what was stored meanwhile stands beside the draft. */
export function Editor({ saving, onSaved, onClose }) {
  const { theirs, ...mine } = saving.field("content");
  const isStale = theirs !== undefined;
  const rows = isStale ? 7 : 14;
  return html`
    <div class="sides">
      <${Field} label="Your version" as="textarea" class="source" rows=${rows} spellcheck=${false} ...${mine} />
      ${
        isStale &&
        html`<${Field} label="Saved meanwhile" as="textarea" class="source" rows=${rows} readonly value=${theirs}
          hint=${theirs ? "This stays in the history." : "The file was emptied or deleted."} />`
      }
    </div>
    <div class="buttons editing">
      <${Action} class="primary" act=${() => saving.save().then(onSaved)}>${isStale ? "Save yours over it" : "Save"}<//>
      <${Action} act=${() => (saving.discard(), onClose())} confirm=${saving.isChanged && "Discard your edit?"}>
        ${saving.isChanged ? "Discard" : "Cancel"}<//>
    </div>
  `;
}
