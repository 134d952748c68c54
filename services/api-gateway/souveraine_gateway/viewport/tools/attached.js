import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Field, Heading, Rows } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { ToolRow, useToolbox } from "./toolbox.js";

export function Attached({ agent }) {
  const toolbox = useToolbox(agent);
  const [wanted, setWanted] = useState("");
  const fits = ({ name, description, tags }) =>
    [name, description, ...tags].join(" ").toLowerCase().includes(wanted.trim().toLowerCase());

  const row = (tool) => html`<${ToolRow} key=${tool.id} tool=${tool} toolbox=${toolbox} withSource />`;
  const group = (title, tools) => html`
    <section aria-label=${title}>
      <h3>${title}</h3>
      ${tools.length ? html`<${Rows} of=${tools}>${row}<//>` : html`<p class="note">${wanted ? "None fits." : "None."}</p>`}
    </section>
  `;
  const groups = (all) => [
    group(
      "Attached",
      all.filter((tool) => tool.held && fits(tool)),
    ),
    group(
      "On offer",
      all.filter((tool) => !tool.held && fits(tool)),
    ),
  ];
  return html`
    <${Heading} title="Tools">
      What ${agent.name} can do. With Ask first, each call waits for your approval. Its${" "}
      <a href=${link([agent.id, "rules"])}>rules</a> may hold or deny a call too.
    <//>
    <${Field} label="Find a tool" type="search" value=${wanted} onInput=${(event) => setWanted(event.target.value)} />
    <${Loaded} from=${toolbox}>${groups}<//>
  `;
}
