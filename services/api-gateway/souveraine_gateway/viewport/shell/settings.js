import { patch, remove, request, under } from "../lib/api.js";
import { go, link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action, Field, Form, Heading } from "../parts/controls.js";
import { ModelField } from "./model-field.js";

/** Gives what the file leaves out. */
async function download(agent) {
  const text = await (await request("GET", under(agent, "export"))).text();
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: `${agent.name}.af` }).click();
  URL.revokeObjectURL(href);
  return JSON.parse(text).agents[0].souveraine.left_out;
}

/** Browsers leave UTC out of their list, and know some zones by older names. */
function zonesWith(current) {
  const names = new Set([current, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  return Object.fromEntries([...names].sort().map((name) => [name, name.replaceAll("_", " ")]));
}

export function Settings({ agent, onChange, onDelete }) {
  const [exported, setExported] = useState();

  async function save({ name, model, timezone }) {
    await patch(under(agent), { name, model: model || undefined, timezone });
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
          <${Field} label="Time zone" name="timezone" options=${zonesWith(agent.timezone)} chosen=${agent.timezone}
            hint="Its clock and its schedules follow this." />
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
        <${Heading} title="Take it with you">
          An agent file holds its memory, schedules, rules and main conversation. For its other conversations, its
          history and its workspace, run <code>souveraine agents export --whole</code>.
        <//>
        <${Action} act=${async () => setExported({ id: agent.id, leftOut: await download(agent) })}>Export .af<//>
        ${exported?.id === agent.id && html`<${Exported} leftOut=${exported.leftOut} />`}
        <${Heading} title="Delete">Its conversations, memory, history and key all go. This cannot be undone.<//>
        <${Action} class="danger" act=${destroy} confirm="Delete ${agent.name} for good?">Delete agent<//>
      </div>
    </div>
  `;
}

const Exported = ({ leftOut }) => html`
  <div class="card" role="status">
    <p>Exported. The file leaves out:</p>
    <ul>${leftOut.map((part) => html`<li>${part}</li>`)}</ul>
  </div>
`;
