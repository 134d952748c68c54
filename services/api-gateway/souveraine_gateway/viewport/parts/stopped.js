import { post, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { html } from "../lib/ui.js";
import { Action } from "./controls.js";
import { OperatorsOnly } from "./operator.js";
import { withCode } from "./states.js";

/** Whether an agent runs, with the reason and the way to resume it if it does not. */
export function Standing({ agent, title = agent.name, state, reason, onChange }) {
  async function resume() {
    const after = await post(under(agent, "resume"));
    await onChange();
    if (after.state !== "running")
      throw new Error("A switch tripped again at once, because its condition still holds.");
  }
  return html`
    <div class="card standing ${state}" role="status">
      <h3>${title} is ${state}</h3>
      ${
        reason &&
        html`<p>${withCode(plainly(reason))}</p>
          <${OperatorsOnly} to="resume"><${Action} class="primary" act=${resume}>Resume<//><//>`
      }
    </div>
  `;
}
