// What the agent was reminded of for a reply, each with the way to its source.
import { get } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { chatLink, fileLink, link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { documentLink } from "../memory/places.js";
import { Loaded } from "../parts/states.js";

const SEARCHED_LENGTH = 100;

export function Recalled({ item, agent }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <details class="folded recalled" onToggle=${({ target }) => setOpen(target.open)}>
      <summary>Recalled ${item.count === 1 ? "1 memory" : `${item.count} memories`}</summary>
      ${isOpen && html`<${Recollections} id=${item.id} agent=${agent} />`}
    </details>
  `;
}

function Recollections({ id, agent }) {
  const recalled = useLive(() => get(`messages/${id}/recalled`));
  const factLink = (fact) => html`
    <a href=${link([agent.id, "memory", "facts"], { search: fact.text.slice(0, SEARCHED_LENGTH), status: fact.status })}>
      ${fact.status === "retired" ? "Former fact" : "Fact"}: ${fact.text}
    </a>
  `;
  const entry = (one) => html`
    <li class=${one.is_neighbour ? "neighbour" : ""}>
      <${Source} of=${one} agent=${agent} />
      <p>${one.text}</p>
      ${one.facts.map(factLink)}
    </li>
  `;
  return html`<${Loaded} from=${recalled}>${(all) => html`<ul tabindex="0">${all.map(entry)}</ul>`}<//>`;
}

function Source({ of: one, agent }) {
  if (one.message_id) {
    const who = { user: "You", assistant: agent.name }[one.role] ?? "Another agent";
    return html`<a href=${chatLink(agent, one.conversation_id, one.message_id)}>${who}, ${moment(one.date)}</a>`;
  }
  if (one.path) return html`<a href=${fileLink(agent, one.path)}>${one.path}</a>`;
  if (one.file_id) return html`<a href=${documentLink(agent, one.folder_id, one.file_id)}>${one.name}</a>`;
  const kinds = { message: "An earlier message", correction: "A correction", passage: "From the archive" };
  return html`<span>${one.name ?? kinds[one.kind]}</span>`;
}
