import { get, patch, remove, under } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLive, usePages } from "../lib/hooks.js";
import { useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, More, Row, Rows, When } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { Reading, removal } from "./document.js";
import { documentLink } from "./places.js";
import { bytes } from "./sizes.js";

export function Folder({ agent, folder, isAttachments, onChange }) {
  const route = `folders/${folder.id}`;
  const files = usePages(`${route}/files`);
  const holders = useLive(() => get(`${route}/agents`));
  const others = holders.data?.length - 1;
  const title = isAttachments ? "Attached to messages" : folder.name;

  const row = (file) => html`
    <${Row} key=${file.id} about=${html`${bytes(file.file_size)} · <${When} date=${file.created_at} />`}
      side=${html`<${Action} class="quiet" aria-label="Remove ${file.file_name}" ...${removal(file, files.reload)}>Remove<//>`}>
      ${
        file.processing_status === "error"
          ? file.file_name
          : html`<a href=${documentLink(agent, folder.id, file.id)}>${file.file_name}</a>`
      }
      <${Reading} file=${file} />
    <//>
  `;
  return html`
    <section class="card folder" aria-label=${title}>
      <h3>${title}</h3>
      ${others > 0 && html`<p class="note">Shared with ${plural(others, "other agent")}.</p>`}
      <${Loaded} from=${files} empty=${html`<p class="note">No documents in this folder.</p>`}>
        ${(all) => html`<${Rows} of=${all}>${row}<//>`}
      <//>
      <${More} pages=${files} />
      ${!isAttachments && html`<${FolderSettings} agent=${agent} folder=${folder} onChange=${onChange} />`}
    </section>
  `;
}

function FolderSettings({ agent, folder, onChange }) {
  const route = `folders/${folder.id}`;
  const saving = useSaving(route, folder);
  return html`
    <details class="adding">
      <summary>Change this folder</summary>
      <${Form} saving=${saving} submit=${() => saving.save().then(onChange)}>
        <${Field} label="Name" required ...${saving.field("name")} />
        <${Field} label="Instructions" as="textarea" rows="2" ...${saving.field("instructions")}
          hint="How agents are to use it, such as “Cite the page”." />
      <//>
      <div class="buttons">
        <${Action} act=${() => patch(under(agent, "folders/detach", folder.id)).then(onChange)}>
          Take it from ${agent.name}<//>
        <${Action} class="danger" act=${() => remove(route).then(onChange)}
          confirm="Delete ${folder.name} and all its documents, for every agent? This cannot be undone.">
          Delete folder<//>
      </div>
    </details>
  `;
}
