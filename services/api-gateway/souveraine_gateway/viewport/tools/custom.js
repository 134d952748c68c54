import { patch, post, remove, under } from "../lib/api.js";
import { link } from "../lib/route.js";
import { useAdding, useSaving } from "../lib/saving.js";
import { html, useState } from "../lib/ui.js";
import { Action, Adding, Field, Form, Heading, Rows } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { Empty, Loaded } from "../parts/states.js";
import { NoSandbox, ToolControls, ToolSummary, useToolbox } from "./toolbox.js";

const EXAMPLE = `def count_words(text: str) -> int:
    """Counts the words in a text.

    Args:
        text: The text to count.
    """
    return len(text.split())
`;

export function CustomTools({ agent }) {
  const toolbox = useToolbox(agent);
  const own = toolbox.data?.filter((tool) => tool.tool_type === "custom");
  const saving = useAdding("tools", { source_code: EXAMPLE, packages: "" }, async ({ packages, ...tool }) => {
    const { id } = await post("tools", { ...tool, pip_requirements: requirements(packages) });
    await toolbox.change({ attach: [id] });
  });

  const row = (tool) => html`<${CustomTool} key=${tool.id} tool=${tool} toolbox=${toolbox} />`;
  const empty = html`<${Empty} title="No custom tools">Write a Python function, and ${agent.name} can call it.<//>`;
  return html`
    <${Heading} title="Custom tools">
      Python functions that any of your agents can be given. They run in a sandbox, and find the agent's${" "}
      <a href=${link([agent.id, "tools", "secrets"])}>secrets</a> in <code>os.environ</code>.
    <//>
    <${NoSandbox} toolbox=${toolbox}>Custom tools run<//>
    <${Adding} title="New tool" button="Add and attach" class="form wide" submit=${saving.save} clears=${false}>
      <${SourceFields} saving=${saving} />
    <//>
    <${Loaded} from=${{ ...toolbox, data: own }} empty=${empty}>${(all) => html`<${Rows} of=${all}>${row}<//>`}<//>
  `;
}

function requirements(text) {
  return (text?.match(/[^\s,]+/g) ?? []).map((written) => {
    const [name, version] = written.split("==");
    return { name, version };
  });
}

const SourceFields = ({ saving }) => html`
  <${Field} label="Python" as="textarea" class="source" rows="12" required spellcheck=${false} autocapitalize="off"
    hint="The last function is the tool. Its docstring tells the agent what it does." ...${saving.field("source_code")} />
  <${Field} label="Packages (optional)" autocapitalize="off" ...${saving.field("packages")}
    hint="requests, httpx, numpy and pydantic are there already. An operator has to allow any other." />
`;

function CustomTool({ tool, toolbox }) {
  const route = `tools/${tool.id}`;
  const written = ({ name, version }) => (version ? `${name}==${version}` : name);
  const packages = (tool.pip_requirements ?? []).map(written).join(" ");

  function send({ packages: wanted, ...changes }, { source_code: source }) {
    const needs = wanted === undefined ? undefined : requirements(wanted);
    const expected = source === undefined ? undefined : { source_code: source };
    return patch(route, { ...changes, pip_requirements: needs, _expected: expected });
  }
  const saving = useSaving(route, { ...tool, packages }, { send });

  return html`
    <${Editable} summary=${html`<${ToolSummary} tool=${tool} toolbox=${toolbox} />`} isDrafted=${saving.isChanged}
      actions=${html`<${ToolControls} tool=${tool} toolbox=${toolbox} />`}>
      ${() => html`
        <${Form} saving=${saving} submit=${() => saving.save().then(toolbox.reload)}><${SourceFields} saving=${saving} /><//>
        ${tool.held && html`<${Trial} agent=${toolbox.agent} tool=${tool} />`}
        <${Action} class="danger" act=${() => remove(route).then(saving.discard).then(toolbox.reload)}
          confirm="Delete ${tool.name}? Every agent that has it loses it.">Delete tool<//>
      `}
    <//>
  `;
}

/** Runs what is saved, as the agent would. */
function Trial({ agent, tool }) {
  const [result, setResult] = useState();
  const { properties = {}, required = [] } = tool.json_schema.parameters;

  function valueOf(name, text) {
    try {
      return properties[name].type === "string" ? text : JSON.parse(text);
    } catch {
      return text; // The tool says what is wrong with it.
    }
  }
  async function run(fields) {
    setResult();
    const given = Object.entries(fields).filter(([name, text]) => text || required.includes(name));
    const args = Object.fromEntries(given.map(([name, text]) => [name, valueOf(name, text)]));
    const {
      func_return: value,
      stdout,
      stderr,
    } = await post(under(agent, "tools", tool.name, "run"), { args });
    setResult(
      [...stdout, ...stderr, typeof value === "string" ? value : JSON.stringify(value, null, 2)].join("\n"),
    );
  }
  return html`
    <${Form} submit=${run} button="Try it">
      <p class="note">This really runs the saved tool, as ${agent.name} would.</p>
      ${Object.entries(properties).map(
        ([name, { description }]) =>
          html`<${Field} key=${name} label=${name} name=${name} hint=${description} />`,
      )}
    <//>
    ${result !== undefined && html`<pre role="status">${result}</pre>`}
  `;
}
