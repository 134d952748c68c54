// An agent's tools beside those on offer, and the line that attaches one.
import { get, getAll, patch, under } from "../lib/api.js";
import { useAction, useLive, useLoad } from "../lib/hooks.js";
import { html, useEffect, useRef } from "../lib/ui.js";
import { Action, Tag } from "../parts/controls.js";
import { Problem } from "../parts/states.js";

const SANDBOXED = ["bash", "run_code"];
const SEARCHING = ["web_search", "web_research"];

/** Every tool that the user has, by name. `held` is the agent's own record of it, if it is attached. */
export function useToolbox(agent) {
  const tools = useLive(async () => {
    const [all, attached] = await Promise.all([getAll("tools"), getAll(under(agent, "tools"))]);
    const held = new Map(attached.map((tool) => [tool.id, tool]));
    return all
      .map((tool) => ({ ...tool, held: held.get(tool.id) }))
      .sort((one, other) => one.name.localeCompare(other.name));
  });
  const support = useLoad(() => get("tool-support")).data;
  const change = (changes) => patch(under(agent, "tools"), changes).then(tools.reload);
  return { ...tools, agent, support, change, moved: useRef() };
}

/** What keeps a tool from working on this server. */
function lack({ name, tool_type: type }, support) {
  const isBuiltIn = type.startsWith("letta_");
  if (support?.sandbox === false && (type === "custom" || (isBuiltIn && SANDBOXED.includes(name)))) {
    return "It runs in a sandbox, which this server lacks. An operator can set one up.";
  }
  if (support?.web_search === false && isBuiltIn && SEARCHING.includes(name)) {
    return "It needs a SearXNG server, which an operator names in the server's settings.";
  }
}

export const NoSandbox = ({ toolbox: { support }, children }) =>
  html`<${Problem} error=${support?.sandbox_problem}>
    ${children} in a sandbox, and none starts on this server. An operator has to mend that.
  <//>`;

export function ToolSummary({ tool, toolbox, withSource }) {
  const server = tool.tags.find((tag) => tag.startsWith("mcp:"))?.slice(4);
  const source = { custom: "custom", external_mcp: server ?? "MCP" }[tool.tool_type];
  const lacking = lack(tool, toolbox.support);
  return html`
    <p><strong>${tool.name}</strong> ${withSource && source && html`<${Tag} tone="accent">${source}<//>`}</p>
    <small class="clipped" title=${tool.description}>${tool.description}</small>
    ${lacking && html`<small class="lacking">${lacking}</small>`}
  `;
}

export function ToolControls({ tool: { id, name, held }, toolbox: { agent, change, reload, moved } }) {
  const holder = useRef();
  const byRule = agent.tool_rules?.some(
    (rule) => rule.type === "requires_approval" && rule.tool_name === name,
  );
  const asks = Boolean(held?.default_requires_approval || byRule);
  const approval = useAction(() =>
    patch(under(agent, "tools/approval", id), { requires_approval: !asks }).then(reload),
  );

  // Its line may move to another list, and the keyboard's focus goes with it.
  useEffect(() => {
    if (moved.current === id)
      holder.current.querySelector("button:not(.switch)").focus({ preventScroll: true });
  }, []);
  function toggle() {
    moved.current = id;
    return change({ [held ? "detach" : "attach"]: [id] });
  }

  return html`
    <div class="buttons" ref=${holder}>
      ${
        held &&
        html`<label class="check">
          <button type="button" class="switch" role="switch" aria-checked=${asks} aria-label="Ask first: ${name}"
            onClick=${() => approval.busy || approval.run()} />
          <small>Ask first</small>
        </label>`
      }
      <${Action} key="toggle" aria-label="${held ? "Detach" : "Attach"} ${name}" act=${toggle}>${held ? "Detach" : "Attach"}<//>
      <${Problem} error=${approval.error} />
    </div>
  `;
}

export const ToolRow = (props) => html`
  <li class="editable">
    <div class="row-text"><${ToolSummary} ...${props} /></div>
    <${ToolControls} ...${props} />
  </li>
`;
