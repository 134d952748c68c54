import { post } from "../lib/api.js";
import { chatLink, go } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Field, Form, Heading } from "../parts/controls.js";
import { bringIn } from "../settings/bring-in.js";
import { Bar } from "./bar.js";
import { ModelField } from "./model-field.js";

export function AgentForm({ onChange }) {
  async function create({ name, model, persona }) {
    const agent = await post("agents", {
      name: name.trim(),
      model: model || undefined,
      memory_blocks: persona.trim() ? [{ label: "persona", value: persona }] : undefined,
      timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    });
    await onChange();
    go(chatLink(agent));
  }

  return html`
    <${Form} submit=${create} button="Create agent" done="Created">
      <${Field} label="Name" name="name" required maxlength="200" autocomplete="off" />
      <${ModelField} otherwise="The server's default" />
      <${Field} label="Persona" name="persona" as="textarea" rows="3"
        hint="Optional. Who it is, in its own words." />
    <//>
  `;
}

export function NewAgent({ onChange }) {
  const [imported, setImported] = useState();

  async function importFile({ file, model }) {
    setImported(await bringIn(file, model));
    await onChange();
  }

  return html`
    <${Bar} title="New agent" />
    <div class="scroll">
      <div class="page narrow">
        <${Heading} title="Begin with a name">
          An agent keeps its memory, and goes on thinking after it has replied.
        <//>
        <${AgentForm} onChange=${onChange} />
        <${Heading} title="Or bring one in">A whole agent from Souveraine, or an agent file from Letta or Souveraine.<//>
        <${Form} submit=${importFile} button="Import" clears>
          <${Field} label="Agent file" name="file" type="file" required />
          <${ModelField} label="Run it on" otherwise="The one that the file names" />
        <//>
        ${imported && html`<${Imported} ...${imported} />`}
      </div>
    </div>
  `;
}

const Imported = ({ agent_ids: [id], notes }) => html`
  <div class="card" role="status">
    <p>Imported. <a href=${chatLink({ id })}>Open the agent</a></p>
    <ul>${notes.map((note) => html`<li>${note}</li>`)}</ul>
  </div>
`;
