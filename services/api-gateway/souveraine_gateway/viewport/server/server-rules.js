import { get, put } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action, Heading, Rows } from "../parts/controls.js";
import { useIsOperator } from "../parts/operator.js";
import { Problem } from "../parts/states.js";
import { useConstitution } from "../rules/amending.js";
import { RuleList, RuleRow } from "../rules/rule-list.js";
import { SwitchList, SwitchRow } from "../rules/switch-list.js";

const ROUTE = "server/constitution";
const NO_RULES = {
  constraints: [{ name: "Whatever an agent's own rules allow", action: "allow", scope: "*" }],
};

export function ServerRules() {
  const constitution = useConstitution(ROUTE);
  const file = useLive(() => get(`${ROUTE}/file`));
  const isBroken = useIsOperator() && constitution.error?.status === 409;
  return html`
    <${Heading} title="Rules for every agent">
      An action must be allowed here and by the agent's own constitution, and the stricter rule decides.
    <//>
    <${RuleList} constitution=${constitution} />
    ${
      isBroken &&
      html`<${Action} confirm="Replace the damaged rules with none?"
      act=${() => put(ROUTE, NO_RULES).then(constitution.reload)}>Start again<//>`
    }
    <${Heading} title="Kill switches for every agent">Each agent is measured, and stopped, by itself.<//>
    ${constitution.data && html`<${SwitchList} constitution=${constitution} />`}
    <${Problem} error=${file.error} retry=${file.reload} />
    ${
      file.data &&
      html`
      <${Heading} title="From the server's settings">These bind too. They are changed in their file, not here.<//>
      <${Rows} of=${file.data.constraints}>${(rule) => html`<${RuleRow} key=${rule.id} rule=${rule} />`}<//>
      <${Rows} of=${file.data.killSwitches}>${(one) => html`<${SwitchRow} key=${one.id} one=${one} />`}<//>
    `
    }
  `;
}
