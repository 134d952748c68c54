import { get, put, remove, under } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { fileLink, go, historyLink } from "../lib/route.js";
import { useSaving } from "../lib/saving.js";
import { html, useState } from "../lib/ui.js";
import { Action, Tag } from "../parts/controls.js";
import { Markdown } from "../parts/markdown.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Loaded, Problem } from "../parts/states.js";
import { Editor } from "./editor.js";

const JOURNAL_ENTRY = /^## \d\d:\d\d:\d\d (.*)\n<!-- \{.*"time": ([\d.]+).*\} -->$/gm;
const THOUGHT_NOTE = /( - delivered [-\d: ]+UTC)? <!-- n\d+ (?:low|medium|high) (\S+Z) -->\r?$/gm;

/** The server's own comments hold ids and UTC times, and become local times. A person's comments stay. */
function forReading(path, text) {
  if (/^journal\/\d{4}-\d\d\//.test(path)) {
    return text.replaceAll(JOURNAL_ENTRY, (_, who, time) => `## ${moment(new Date(time * 1000))} · ${who}`);
  }
  return path.startsWith("subconscious/")
    ? text.replaceAll(THOUGHT_NOTE, (_, sent, time) => ` (${moment(time)})`)
    : text;
}

export function File({ agent, path, onDelete }) {
  const route = under(agent, "memory/files", path);
  const file = useLive(() => get(route));
  const send = ({ content }, _, version) => put(route, { content, expected_version: version ?? "" });
  const saving = useSaving(route, file.data, { send });
  const [stage, setStage] = useState(saving.isChanged ? "editing" : "reading");

  async function destroy() {
    await remove(route, { expected_version: file.data.version });
    onDelete();
    go(fileLink(agent));
  }

  function reading({ body, description, problem, protected: isProtected }) {
    const changing = html`
      <button class="primary" onClick=${() => setStage("editing")}>Edit</button>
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
              ? html`<${Markdown} text=${forReading(path, body)} />`
              : html`<pre>${body}</pre>`
        }
      </div>
      <div class="buttons">
        ${isProtected ? html`<${OperatorsOnly} to="change this file">${changing}<//>` : changing}
        <a class="button" href=${historyLink(agent, path)}>Who changed it</a>
        <span class="done" role="status">${stage === "saved" && "Saved"}</span>
      </div>
    `;
  }

  const gone = html`
    <${Problem} error=${`There is no file at ${path}.`} />
    <a class="button" href=${historyLink(agent, path)}>See its history</a>
  `;
  return html`
    <article class="file">
      <a class="to-files" href=${fileLink(agent)}>‹ All files</a>
      <h2>${path}</h2>
      ${
        stage === "editing" || saving.isChanged
          ? html`<${Editor} saving=${saving} onClose=${() => setStage("reading")}
              onSaved=${() => file.reload().then(() => setStage("saved"))} />`
          : file.error?.status === 404
            ? gone
            : html`<${Loaded} from=${file}>${reading}<//>`
      }
    </article>
  `;
}
