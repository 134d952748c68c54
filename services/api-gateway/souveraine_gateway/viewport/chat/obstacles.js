// What keeps an agent from answering, or from remembering, shown before anything is sent.
import { get, post, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { passName } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { withCode } from "../parts/states.js";
import { Standing } from "../parts/stopped.js";

const SAID_BY_CARD = /^The agent is \w+\. | An operator can resume it with .*/g;
const OTHER_STATES = {
  capped: { title: "has reached a cap", place: "spending", label: "See its spending" },
  blocked: { title: "cannot work under its rules", place: "constitution", label: "See its rules" },
};

export function Obstacles({ agent, standing }) {
  const passes = useLive(() => get(under(agent, "passes")));
  const { state = "running", reason } = standing.data ?? {};
  if (state in OTHER_STATES) {
    const { title, place, label } = OTHER_STATES[state];
    return html`
      <div class="card standing paused" role="status">
        <h3>${agent.name} ${title}</h3>
        <p>${withCode(plainly(reason))} <a href=${link([agent.id, "rules", place])}>${label}</a></p>
      </div>
    `;
  }
  if (state !== "running")
    return html`<${Standing} agent=${agent} state=${state} reason=${reason.replace(SAID_BY_CARD, "")} onChange=${standing.reload} />`;

  const failing = passes.data?.filter((pass) => pass.enabled && (pass.failures > 0 || pass.paused)) ?? [];
  if (!failing.length) return null;
  const names = new Intl.ListFormat("en").format(failing.map(({ name }) => passName(name)));
  const resume = () => Promise.all(failing.map(({ name }) => post(under(agent, "passes", name, "resume"))));
  return html`
    <div class="failing" role="status">
      <p>
        <a href=${link([agent.id, "mind", "passes"])}>${names}</a> ${failing.length > 1 ? "are" : "is"} failing, so
        memory is falling behind. ${withCode(plainly(failing[0].last_error ?? ""))}
      </p>
      <${Action} act=${() => resume().then(passes.reload)}>Retry now<//>
    </div>
  `;
}
