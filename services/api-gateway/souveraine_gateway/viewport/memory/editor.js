import { put } from "../lib/api.js";
import { html, useState } from "../lib/ui.js";
import { Action, Field } from "../parts/controls.js";
import { Problem } from "../parts/states.js";

/** A draft is its text and the version that it was begun from, so a save never passes over another's unseen. */
export function Editor({ route, draft, setDraft, onClose }) {
  const [theirs, setTheirs] = useState();

  async function save() {
    try {
      await put(route, { content: draft.text, expected_version: (theirs ?? draft).version });
    } catch (error) {
      if (!error.body?.rejected) throw error;
      return setTheirs(error.body.current ?? { content: "", version: "" });
    }
    await onClose();
  }

  const rows = theirs ? 7 : 14;
  const happened = theirs?.version ? "changed" : "was deleted";
  return html`
    <${Problem} error=${
      theirs &&
      `This file ${happened} while you were editing. Take what you want from the
      other version into yours, then save. The other stays in the history.`
    } />
    <div class="sides">
      <${Field} label="Your version" as="textarea" class="source" rows=${rows} spellcheck=${false} value=${draft.text}
        onInput=${(event) => setDraft({ ...draft, text: event.target.value })} />
      ${
        theirs &&
        html`<${Field} label="Saved meanwhile" as="textarea" class="source"
          rows=${rows} readonly value=${theirs.content} />`
      }
    </div>
    <div class="buttons">
      <${Action} class="primary" act=${save}>${theirs ? "Save yours over it" : "Save"}<//>
      <${Action} act=${onClose} confirm="Discard your edit?">Discard<//>
    </div>
  `;
}
