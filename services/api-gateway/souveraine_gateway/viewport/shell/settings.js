import { patch, remove, request, under } from "../lib/api.js";
import { go, link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, Heading } from "../parts/controls.js";
import { ModelField } from "./model-field.js";

async function download(agent) {
  const response = await request("GET", under(agent, "export"));
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: `${agent.name}.af` }).click();
  URL.revokeObjectURL(href);
}

export function Settings({ agent, onChange, onDelete }) {
  async function save({ name, model }) {
    await patch(under(agent), { name, model: model || undefined });
    await onChange();
  }

  async function destroy() {
    await remove(under(agent));
    await onDelete();
    go(link([]));
  }

  return html`
    <div class="scroll">
      <div class="page narrow">
        <${Heading} title="Name and model">Its memory stays the same whichever model it thinks with.<//>
        <${Form} key=${agent.updated_at} submit=${save} button="Save">
          <${Field} label="Name" name="name" defaultValue=${agent.name} required maxlength="200" />
          <${ModelField} otherwise="Keep ${agent.model}" />
        <//>
        <${Heading} title="Identity">
          It signs every change to its memory with this key, whose start the glyph shows.
        <//>
        <dl class="facts">
          <dt>Id</dt>
          <dd><code>${agent.id}</code></dd>
          <dt>Public key</dt>
          <dd><code>${agent._souveraine?.public_key}</code></dd>
        </dl>
        <${Heading} title="Take it with you">An agent file holds its memory and its main conversation.<//>
        <${Action} act=${() => download(agent)}>Export .af<//>
        <${Heading} title="Delete">Its conversations, memory, history and key all go. This cannot be undone.<//>
        <${Action} class="danger" act=${destroy} confirm="Delete ${agent.name} for good?">Delete agent<//>
      </div>
    </div>
  `;
}
