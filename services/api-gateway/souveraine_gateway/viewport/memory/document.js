// One document: how far it has been read, and its text.
import { get, remove } from "../lib/api.js";
import { download } from "../lib/download.js";
import { plainly } from "../lib/errors.js";
import { count } from "../lib/format.js";
import { useLive, useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action, Heading, When } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/states.js";
import { documentLink } from "./places.js";
import { bytes } from "./sizes.js";
import { Progress } from "./transfer.js";

const CHARACTERS_AT_ONCE = 30_000;
const STAGES = { pending: "Waiting to be read", parsing: "Reading", embedding: "Making it searchable" };

/** The attributes of an `Action` that deletes the file. */
export const removal = (file, then) => ({
  act: () => remove(`folders/${file.folder_id}/${file.id}`).then(then),
  confirm: `Remove ${file.file_name}, for every agent that has its folder? This cannot be undone.`,
});

export function Reading({ file }) {
  const { processing_status: status, chunks_embedded: done, total_chunks: total } = file;
  const isCounted = status === "parsing" && total;
  return html`
    <${Problem} error=${file.error_message} />
    ${
      status in STAGES &&
      html`<p class="sending">
        ${STAGES[status]}${isCounted && `: ${count(done)} of ${count(total)}`}
        <${Progress} label=${STAGES[status]} value=${isCounted && done / total} />
      </p>`
    }
    ${file.souveraine.notice && html`<p class="note">${plainly(file.souveraine.notice)}</p>`}
  `;
}

export function Document({ agent, folder, id }) {
  const route = ["folders", folder, "files", id].map(encodeURIComponent).join("/");
  const file = useLive(() => get(route));
  const show = (found) => html`
    <${Heading} title=${found.file_name}>
      ${bytes(found.file_size)} · added <${When} date=${found.created_at} />. This is its text as ${agent.name} reads it.
    <//>
    <div class="buttons">
      ${
        found.souveraine.has_original &&
        html`<${Action} act=${() => download(`${route}/original`, found.original_file_name)}>Download the original<//>`
      }
      <${Action} class="danger" ...${removal(found, () => go(documentLink(agent)))}>Remove<//>
    </div>
    <${Reading} file=${found} />
    ${found.processing_status === "completed" && html`<${Text} route=${route} version=${found.updated_at} />`}
  `;
  return html`
    <a href=${documentLink(agent)}>‹ All documents</a>
    <${Loaded} from=${file}>${(found) => file.error?.status !== 404 && show(found)}<//>
  `;
}

function Text({ route, version }) {
  const text = useLoad(async () => (await get(route, { include_content: true })).content ?? "", [version]);
  const [length, setLength] = useState(CHARACTERS_AT_ONCE);
  const show = (whole) => html`
    <div class="card verbatim">${whole.slice(0, length)}</div>
    ${whole.length > length && html`<button onClick=${() => setLength(length * 2)}>Show more</button>`}
  `;
  return html`<${Loaded} from=${text}>${show}<//>`;
}
