import { get, remove, under } from "../lib/api.js";
import { download } from "../lib/download.js";
import { useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action, Heading, Row, Rows, When } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { bytes } from "./sizes.js";
import { Dropzone, upload } from "./transfer.js";

const PAGE = 100;
const nameOf = (path) => path.split("/").at(-1);

export function Workspace({ agent }) {
  const [folder, setFolder] = useState("");
  const up = () => setFolder(folder.split("/").slice(0, -1).join("/"));
  return html`
    <${Heading} title="Workspace">The files that ${agent.name}'s tools work on. They are not part of its memory.<//>
    <section class="workspace" aria-label="Workspace">
      ${folder && html`<p><button class="quiet" onClick=${up}>‹ Up</button> <strong>${folder}/</strong></p>`}
      <${Listing} key=${folder} agent=${agent} folder=${folder} open=${setFolder} />
    </section>
  `;
}

function Listing({ agent, folder, open }) {
  const listing = useLive(() => get(under(agent, "workspace"), { path: folder }));
  const [shown, setShown] = useState(PAGE);
  const routeOf = (path) => under(agent, "workspace/files", path);

  async function send(file, onProgress) {
    const path = folder ? `${folder}/${file.name}` : file.name;
    const isTaken = listing.data?.entries.some((entry) => entry.path === path);
    if (isTaken && !confirm(`Replace ${path}? The present file will be lost.`)) return;
    await upload("PUT", routeOf(path), file, onProgress);
    await listing.reload();
  }

  const row = ({ path, type, size, modified_at: date }) => {
    const isFolder = type === "folder";
    const deleting = html`<${Action} class="quiet" aria-label="Delete ${nameOf(path)}"
      act=${() => remove(routeOf(path), { recursive: isFolder }).then(listing.reload)}
      confirm="Delete ${path}${isFolder ? " and all that is in it" : ""}? This cannot be undone.">Delete<//>`;
    return html`
      <${Row} key=${path} side=${deleting} about=${html`${isFolder ? "Folder" : bytes(size)} · <${When} date=${date} />`}>
        ${
          isFolder
            ? html`<button class="quiet" onClick=${() => open(path)}>${nameOf(path)}/</button>`
            : html`<${Action} class="quiet" aria-label="Download ${nameOf(path)}"
                act=${() => download(routeOf(path), nameOf(path))}>${nameOf(path)}<//>`
        }
      <//>
    `;
  };
  const show = ({ entries, truncated, used_bytes: used, limit_bytes: limit }) => html`
    ${entries.length ? html`<${Rows} of=${entries.slice(0, shown)}>${row}<//>` : html`<p class="note">No files here.</p>`}
    ${entries.length > shown && html`<button onClick=${() => setShown(shown * 2)}>Show more</button>`}
    ${truncated && entries.length <= shown && html`<p class="note">This folder has more files than can be listed.</p>`}
    <${Dropzone} label="Add files to the workspace" multiple send=${send}
      hint=${used === null ? `It holds up to ${bytes(limit)}.` : `${bytes(used)} of ${bytes(limit)} used.`} />
  `;
  return html`<${Loaded} from=${listing}>${show}<//>`;
}
