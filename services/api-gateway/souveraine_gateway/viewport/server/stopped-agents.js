import { getAll } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Heading } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Standing } from "../parts/stopped.js";

export function StoppedAgents() {
  const stopped = useLive(() => getAll("stopped-agents"));
  const card = (agent) => html`
    <${Standing} key=${agent.id} agent=${agent} title="${agent.user}'s ${agent.name}"
      state=${agent.state} reason=${agent.reason} onChange=${stopped.reload} />
  `;
  return html`
    <${Heading} title="Waiting for an operator">Every user's agents that a kill switch has stopped.<//>
    <${Loaded} from=${stopped} empty=${html`<${Empty} title="None">Every agent is running.<//>`}>
      ${(all) => all.map(card)}
    <//>
  `;
}
