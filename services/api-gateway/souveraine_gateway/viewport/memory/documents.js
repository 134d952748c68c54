import { getAll, patch, post, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Adding, Field, Heading } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { Document } from "./document.js";
import { Folder } from "./folder.js";
import { Dropzone, formWith, upload } from "./transfer.js";
import { Workspace } from "./workspace.js";

const namesOf = (folders) => Object.fromEntries(folders.map(({ id, name }) => [id, name]));

export const Documents = ({ agent, query: { folder, file } }) =>
  file
    ? html`<${Document} key=${file} agent=${agent} folder=${folder} id=${file} />`
    : html`<${Shelves} agent=${agent} /><${Workspace} agent=${agent} />`;

/** The user's list leaves out the folder of attachments, which takes no uploads. */
async function foldersOf(agent) {
  const [held, all] = await Promise.all([getAll(under(agent, "folders")), getAll("folders")]);
  const among = (folders) => (folder) => folders.some(({ id }) => id === folder.id);
  return { held, all, own: held.filter(among(all)), others: all.filter((folder) => !among(held)(folder)) };
}

function Shelves({ agent }) {
  const folders = useLive(() => foldersOf(agent));
  const [chosen, setChosen] = useState();
  const attach = (id) => patch(under(agent, "folders/attach", id)).then(folders.reload);

  async function create(fields) {
    const folder = await post("folders", fields);
    await attach(folder.id);
    setChosen(folder.id);
    return folder;
  }

  /** The first folder is named after the agent, and never one that another agent holds. */
  async function destination() {
    const { own, all } = await foldersOf(agent);
    if (own.length) return own.find(({ id }) => id === chosen) ?? own[0];
    const base =
      agent.name
        .replaceAll(/[^\p{L}\p{N} -]/gu, "")
        .trim()
        .slice(0, 40) || "Documents";
    let name = base;
    for (let number = 2; all.some((folder) => folder.name === name); number++) name = `${base} ${number}`;
    return create({ name });
  }

  const send = async (file, onProgress) =>
    upload("POST", `folders/${(await destination()).id}/upload`, formWith(file), onProgress, {
      name: file.name, // In a form, the browser spells a quotation mark as %22.
    });
  const show = ({ held, own, others }) => html`
    <${Dropzone} label="Add documents" multiple send=${send}
      hint="Choose or drop PDF, Word, HTML and text files." />
    ${
      own.length > 1 &&
      html`<${Field} label="Into the folder" options=${namesOf(own)} value=${chosen in namesOf(own) ? chosen : own[0].id}
        onInput=${(event) => setChosen(event.target.value)} />`
    }
    ${held.map(
      (folder) => html`<${Folder} key=${folder.id} agent=${agent} folder=${folder}
        isAttachments=${!own.includes(folder)} onChange=${folders.reload} />`,
    )}
    <div>
      <${Adding} title="New folder" button="Create" submit=${create}>
        <${Field} label="Folder's name" name="name" required />
      <//>
      ${
        others.length > 0 &&
        html`<${Adding} title="Use a folder that you already have" button="Give it to ${agent.name}"
          submit=${({ id }) => attach(id)}>
          <${Field} label="Folder" name="id" options=${namesOf(others)} />
        <//>`
      }
    </div>
  `;
  return html`
    <${Heading} title="Documents">${agent.name} can search and read these in any conversation.<//>
    <${Loaded} from=${folders}>${show}<//>
  `;
}
