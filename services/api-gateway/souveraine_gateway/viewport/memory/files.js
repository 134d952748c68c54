import { getAll, put, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { fileLink, go } from "../lib/route.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Adding, Field } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { current } from "../parts/tabs.js";
import { File } from "./file.js";

const nameOf = (entry) => entry.path.split("/").at(-1);

export function Files({ agent, query: { path } }) {
  const [changes, setChanges] = useState(0);
  const changed = () => setChanges(changes + 1);

  async function create(fields) {
    const wanted = fields.path.trim();
    if (wanted.endsWith("/"))
      throw new Error(`A folder is made with its first file. Name one, such as ${wanted}ideas.md.`);
    await put(under(agent, "memory/files", wanted), { body: "", expected_version: "" });
    changed();
    go(fileLink(agent, wanted));
  }

  return html`
    <div class="cloister ${path ? "reading" : ""}">
      <nav class="tree" aria-label="Files">
        <${Listing} agent=${agent} folder="" chosen=${path} changes=${changes} />
        <${Adding} title="New file" button="Create" submit=${create}>
          <${Field} label="Path" name="path" placeholder="archive/recipes.md" required autocapitalize="off" />
        <//>
      </nav>
      ${
        path
          ? html`<${File} key=${path} agent=${agent} path=${path} onDelete=${changed} />`
          : html`
            <${Empty} title="Choose a file">
              All that ${agent.name} remembers is in these files. Those under system/ are in its every prompt.
            <//>
          `
      }
    </div>
  `;
}

function Listing({ folder, ...shared }) {
  const { agent, chosen, changes } = shared;
  const entries = useLive(
    () => getAll(under(agent, "memory/files"), { folder, recursive: false }),
    [changes],
  );
  const entry = (found) => html`
    <li key=${found.path}>
      ${
        found.is_folder
          ? html`<${Folder} entry=${found} ...${shared} />`
          : html`<a href=${fileLink(agent, found.path)} aria-current=${current(found.path === chosen)}>
            ${nameOf(found)}</a>`
      }
    </li>
  `;
  return html`<${Loaded} from=${entries}>${(all) => html`<ul>${all.map(entry)}</ul>`}<//>`;
}

/** Listed only when it is opened, since an archive may hold thousands of files. */
function Folder({ entry, ...shared }) {
  const holdsChosen = (shared.chosen ?? "system/").startsWith(`${entry.path}/`);
  const [open, setOpen] = useState(holdsChosen);
  useEffect(() => void (holdsChosen && setOpen(true)), [shared.chosen]);
  return html`
    <details open=${open} onToggle=${(event) => setOpen(event.target.open)}>
      <summary>${nameOf(entry)}</summary>
      ${open && html`<${Listing} folder=${entry.path} ...${shared} />`}
    </details>
  `;
}
