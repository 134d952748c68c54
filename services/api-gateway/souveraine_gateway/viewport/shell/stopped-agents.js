import { html } from "../lib/ui.js";
import { Heading } from "../parts/controls.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded } from "../parts/states.js";
import { Standing } from "../parts/stopped.js";
import { Bar } from "./bar.js";

export function StoppedAgents({ stopped }) {
  const card = (agent) => html`
    <${Standing} key=${agent.id} agent=${agent} title="${agent.user}'s ${agent.name}"
      state=${agent.state} reason=${agent.reason} onChange=${stopped.reload} />
  `;
  return html`
    <${Bar} title="Stopped agents" />
    <div class="scroll">
      <div class="page narrow">
        <${Heading} title="Waiting for an operator">Every user's agents that a kill switch has stopped.<//>
        <${OperatorsOnly} to="see them">
          <${Loaded} from=${stopped} empty=${html`<${Empty} title="None">Every agent is running.<//>`}>
            ${(all) => all.map(card)}
          <//>
        <//>
      </div>
    </div>
  `;
}
