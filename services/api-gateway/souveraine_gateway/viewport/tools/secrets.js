import { get, put, remove, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action, Adding, Field, Form, Heading, Rows } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { Empty, Loaded } from "../parts/states.js";

const Value = ({ label }) =>
  html`<${Field} label=${label} name="value" type="password" autocomplete="new-password" required maxlength="16000" />`;

export function Secrets({ agent }) {
  const secrets = useLive(() => get(under(agent, "secrets")));
  const set = ({ name, value }) => put(under(agent, "secrets", name), { value }).then(secrets.reload);

  function add(fields) {
    if (!secrets.data?.some(({ key }) => key === fields.name)) return set(fields);
    throw new Error("There is a secret of this name already. Replace it in the list.");
  }

  function row({ key: name }) {
    const removal = html`<${Action} act=${() => remove(under(agent, "secrets", name)).then(secrets.reload)}
      confirm="Remove ${name}? Tools that use it will fail.">Remove<//>`;
    return html`
      <${Editable} key=${name} summary=${html`<code>${name}</code>`} opener="Replace" actions=${removal}>
        ${(close) => html`<${Form} submit=${({ value }) => set({ name, value }).then(close)}><${Value} label="New value" /><//>`}
      <//>
    `;
  }
  const empty = html`<${Empty} title="No secrets">Keep keys and passwords here, and not in the chat or in a tool's code.<//>`;
  return html`
    <${Heading} title="Secrets">
      Stored encrypted, and never shown again. A custom tool reads one as <code>os.environ["NAME"]</code>, and an MCP
      server's token or header can name one as <code>{{ NAME }}</code>.
    <//>
    <${Adding} title="New secret" button="Add secret" submit=${add}>
      <${Field} label="Name" name="name" required pattern="[A-Za-z_][A-Za-z0-9_]*" maxlength="128" autocomplete="off"
        title="Letters, digits and _" hint="Letters, digits and _, such as WEATHER_KEY." />
      <${Value} label="Value" />
    <//>
    <${Loaded} from=${secrets} empty=${empty}>${(all) => html`<${Rows} of=${all}>${row}<//>`}<//>
  `;
}
