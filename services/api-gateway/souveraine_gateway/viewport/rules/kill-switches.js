import { get, under } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Heading, Rows } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { Standing } from "../parts/stopped.js";
import { useConstitution } from "./amending.js";
import { measureName } from "./measures.js";
import { SwitchList, SwitchRow } from "./switch-list.js";

function ServerSwitches({ tripped = [] }) {
  const saved = useLive(() => get("server/constitution"));
  const file = useLive(() => get("server/constitution/file"));
  const all = [saved, file].flatMap(({ data }) => data?.killSwitches ?? []);
  const row = (one) => html`<${SwitchRow} one=${one} isTripped=${tripped.some(({ name }) => name === one.name)} />`;
  return (
    all.length > 0 &&
    html`
      <${Heading} title="For every agent">
        These are among the <a href=${link(["server", "rules"])}>server's rules</a>, and stop this agent too.
      <//>
      <${Rows} of=${all}>${row}<//>
    `
  );
}

export function KillSwitches({ agent }) {
  const constitution = useConstitution(under(agent, "constitution"));
  const standing = useLive(() => get(under(agent, "kill-switches")));
  const { tripped, metrics = {} } = standing.data ?? {};
  const state = (now) => html`<${Standing} agent=${agent} ...${now} onChange=${standing.reload} />`;
  const metric = ([name, value]) =>
    html`<dt>${measureName(name)}</dt><dd>${value == null ? "none" : count(value)}</dd>`;
  return html`
    <${Heading} title="Kill switches">
      When a measure passes its limit, the agent is stopped until an operator resumes it.
    <//>
    <${Loaded} from=${standing}>${state}<//>
    <${SwitchList} constitution=${constitution} tripped=${tripped} measured=${Object.keys(metrics)} />
    <${ServerSwitches} tripped=${tripped} />
    <h3>Measures now</h3>
    <dl class="facts">${Object.entries(metrics).map(metric)}</dl>
  `;
}
