import { get, remove, under } from "../lib/api.js";
import { useDraft, useLoad } from "../lib/hooks.js";
import { fileLink, go, historyLink } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action, Tag } from "../parts/controls.js";
import { Markdown } from "../parts/markdown.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Loaded, Problem } from "../parts/states.js";
import { Editor } from "./editor.js";

// The journal and the inbox keep their ids in comments, which are for the server.
const withoutComments = (text) => text.replaceAll(/<!--.*?-->/g, "");

export function File({ agent, path, onDelete }) {
  const route = under(agent, "memory/files", path);
  const file = useLoad(() => get(route));
  const [draft, setDraft] = useDraft(`file.${agent.id}.${path}`);

  async function close() {
    await file.reload();
    setDraft(null);
  }

  async function destroy() {
    await remove(route, { expected_version: file.data.version });
    onDelete();
    go(fileLink(agent));
  }

  function reading({ body, content, version, description, problem, protected: isProtected }) {
    const changing = html`
      <button class="primary" onClick=${() => setDraft({ text: content, version })}>Edit</button>
      <${Action} act=${destroy} confirm="Delete ${path}? Its history keeps it.">Delete<//>
    `;
    return html`
      <p class="note">${description} ${isProtected && html`<${Tag} tone="warn">protected<//>`}</p>
      <${Problem} error=${problem} />
      <div class="card">
        ${
          !body.trim()
            ? html`<p class="note">This file is empty.</p>`
            : path.endsWith(".md")
              ? html`<${Markdown} text=${withoutComments(body)} />`
              : html`<pre>${body}</pre>`
        }
      </div>
      <div class="buttons">
        ${isProtected ? html`<${OperatorsOnly} to="change this file">${changing}<//>` : changing}
        <a class="button" href=${historyLink(agent, path)}>Who changed it</a>
      </div>
    `;
  }

  return html`
    <article class="file">
      <a class="to-files" href=${fileLink(agent)}>‹ All files</a>
      <h2>${path}</h2>
      ${
        draft
          ? html`<${Editor} route=${route} draft=${draft} setDraft=${setDraft} onClose=${close} />`
          : html`<${Loaded} from=${file}>${reading}<//>`
      }
    </article>
  `;
}
