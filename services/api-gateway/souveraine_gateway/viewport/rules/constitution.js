import { get, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Field, Form, Heading, Row, Rows } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { useConstitution } from "./amending.js";
import { RuleList, Unbound } from "./rule-list.js";
import { Verdict } from "./verdict.js";

export function Constitution({ agent }) {
  const constitution = useConstitution(under(agent, "constitution"));
  const faults = useLive(() => get(under(agent, "constitution/unbound"))).data ?? [];
  const unbound = Object.groupBy(faults, (one) => one.constitution);
  const serverRow = (rule) => html`
    <${Row} key=${rule.id} about=${html`<code>${rule.scope}</code><${Unbound} fault=${rule} />`}>
      <strong>${rule.name}</strong>, in the server's constitution
    <//>
  `;
  return html`
    <${Heading} title="Constitution">
      Signed, and checked in code before every action. No prompt or memory can change it.
      The <a href=${link(["server", "rules"])}>server's rules</a> bind too.
    <//>
    <${RuleList} constitution=${constitution} unbound=${unbound.agent} />
    ${unbound.server && html`<${Rows} of=${unbound.server}>${serverRow}<//>`}
    <${Trial} agent=${agent} />
  `;
}

/** The verdict names its action, and follows the rules as they change. */
function Trial({ agent }) {
  const [asked, setAsked] = useState();
  const check = async () => asked && { asked, ...(await get(under(agent, "constitution/check"), asked)) };
  const { data, error } = useLive(check, [asked]);
  const isCurrent = asked && data?.asked === asked && !error;
  return html`
    <h3>What would be decided?</h3>
    <${Form} class="form inline" button="Check" submit=${setAsked}>
      <${Field} label="Action to try" name="action" placeholder="exec:bash" required autocapitalize="off" />
    <//>
    <${Problem} error=${error} />
    <p role="status">
      ${isCurrent && html`<${Verdict} evaluation=${data} /> <code>${asked.action}</code> ${plainly(data.reason)}`}
    </p>
  `;
}
