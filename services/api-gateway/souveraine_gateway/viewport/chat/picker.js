import { getAll, post } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { chatLink, go } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";

export function Picker({ agent, id }) {
  const { data: listed = [] } = useLoad(() => getAll("conversations", { agent_id: agent.id }));
  const titles = new Map([
    [id, "This conversation"],
    ["default", "Main conversation"],
  ]);
  for (const other of listed) titles.set(other.id, other.summary ?? moment(other.created_at));
  const begin = async () => go(chatLink(agent, (await post("conversations", { agent_id: agent.id })).id));
  return html`
    <select aria-label="Choose a conversation" value=${id}
      onChange=${(event) => go(chatLink(agent, event.target.value))}>
      ${[...titles].map(([value, title]) => html`<option key=${value} value=${value}>${title}</option>`)}
    </select>
    <${Action} class="round" aria-label="New conversation" title="New conversation" act=${begin}>
      <${Icon} name="add" />
    <//>
  `;
}
