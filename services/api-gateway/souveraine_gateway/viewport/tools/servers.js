import { get, getAll, patch, remove } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { plural } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action, Adding, Form, Heading, Rows, Tag } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { Empty, Loaded, Problem } from "../parts/states.js";
import { ServerFields, useServerForm } from "./server-form.js";
import { SignIn, wantedScope } from "./sign-in.js";
import { ToolRow, useToolbox } from "./toolbox.js";

export function Servers({ agent }) {
  const toolbox = useToolbox(agent);
  const servers = useLive(() => getAll("mcp-servers"));
  const reload = () => Promise.all([servers.reload(), toolbox.reload()]);
  const form = useServerForm();
  const row = (server) =>
    html`<${Server} key=${server.id} server=${server} toolbox=${toolbox} onChange=${reload} />`;
  const empty = html`<${Empty} title="No MCP servers">Add one, and choose which of its tools ${agent.name} gets.<//>`;
  return html`
    <${Heading} title="MCP servers">Services and programs that offer tools. All your agents can use them.<//>
    <${Adding} title="New server" button="Add server"
      submit=${(fields) => form.submit(fields).then(reload)}>
      <${ServerFields} saving=${form.saving} toolbox=${toolbox} />
    <//>
    <${Loaded} from=${servers} empty=${empty}>${(all) => html`<${Rows} of=${all}>${row}<//>`}<//>
  `;
}

function Server({ server, toolbox, onChange }) {
  const { id, server_name: name, error } = server;
  const route = `mcp-servers/${id}`;
  const offered = useLive(() => getAll(`${route}/tools`));
  const form = useServerForm(server);
  const [tested, setTested] = useState();
  const wantsSignIn = wantedScope(server) !== undefined;

  async function test() {
    setTested();
    try {
      setTested(changesInWords(await patch(`${route}/refresh`)));
    } catch (failure) {
      // The server's own record shows most failures.
      if (!(await get(route)).error) throw failure;
    }
    await onChange();
  }

  const [tone, state] = wantsSignIn
    ? ["warn", "needs a sign-in"]
    : error
      ? ["bad", "failing"]
      : ["good", "working"];
  const summary = html`
    <p><strong>${name}</strong> <${Tag} tone=${tone}>${state}<//></p>
    <small class="clipped">${server.server_url ?? [server.command, ...server.args].join(" ")}</small>
    <small role="status">${!error && tested}</small>
    <${Problem} error=${!wantsSignIn && error} />
  `;
  const actions = html`
    <${Action} act=${test}>Test and refresh<//>
    <${Action} act=${() => remove(route).then(onChange)} confirm="Remove ${name}? Every agent loses its tools.">Remove<//>
  `;
  const below = html`
    <${SignIn} server=${server} onChange=${onChange} />
    <${Problem} error=${offered.error} retry=${offered.reload} />
    <${Offered} server=${server} ids=${offered.data?.map((tool) => tool.id) ?? []} toolbox=${toolbox} />
  `;
  return html`
    <${Editable} summary=${summary} actions=${actions} below=${below} isDrafted=${form.saving.isChanged}>
      ${(close) => html`
        <${Form} saving=${form.saving} submit=${(fields) => form.submit(fields).then(onChange).then(close)}>
          <${ServerFields} saving=${form.saving} server=${server} toolbox=${toolbox} />
        <//>
      `}
    <//>
  `;
}

function changesInWords({ added, updated, deleted }) {
  const counted = Object.entries({ added, changed: updated, gone: deleted }).filter(
    ([, names]) => names.length,
  );
  const told = counted.map(([how, names]) => `${plural(names.length, "tool")} ${how}`);
  return `It answers. ${told.join(", ") || "Its tools are as they were"}.`;
}

function Offered({ server: { skipped_tools: skipped = [] }, ids, toolbox }) {
  const tools = toolbox.data?.filter((tool) => ids.includes(tool.id)) ?? [];
  if (!tools.length && !skipped.length) return null;
  const held = tools.filter((tool) => tool.held).length;
  const isAll = held === tools.length;
  return html`
    <details class="unfolded offered">
      <summary>${plural(tools.length, "tool")}, ${held || "none"} attached</summary>
      ${
        tools.length > 1 &&
        html`<${Action} act=${() => toolbox.change({ [isAll ? "detach" : "attach"]: ids })}>${isAll ? "Detach all" : "Attach all"}<//>`
      }
      <${Rows} of=${tools}>${(tool) => html`<${ToolRow} key=${tool.id} tool=${tool} toolbox=${toolbox} />`}<//>
      ${skipped.map(({ name, reason }) => html`<p class="note"><code>${name}</code> is left out. ${plainly(reason)}</p>`)}
    </details>
  `;
}
