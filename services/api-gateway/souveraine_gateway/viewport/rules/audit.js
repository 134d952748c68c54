import { get, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { count, moment, passName } from "../lib/format.js";
import { usePages } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Action, Heading, More, Row, Rows } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Verdict } from "./verdict.js";

/** An amendment's reason goes on to list its changes, which can be many. */
function Reason({ action, text }) {
  const [open, setOpen] = useState(false);
  const at = action === "amend:constitution" ? text.search(/: (removed|added) /) : -1;
  if (at < 0) return plainly(text);
  return html`
    ${plainly(text.slice(0, at))}${open && text.slice(at)} ${" "}
    <button class="quiet" aria-expanded=${open} onClick=${() => setOpen(!open)}>Changes</button>
  `;
}

const row = ({ id, action, actor, timestamp, evaluation }) => html`
  <${Row} key=${id}
    about=${html`${moment(timestamp)} · ${passName(actor)} · <${Reason} action=${action} text=${evaluation.reason} />`}
    side=${html`<${Verdict} evaluation=${evaluation} />`}>
    <code>${action}</code>
  <//>
`;

export function Audit({ agent }) {
  const entries = usePages(under(agent, "audit"));
  const [intact, setIntact] = useState();

  async function verify() {
    setIntact(undefined);
    const verdict = await get(under(agent, "audit/verify"));
    if (!verdict.valid) throw new Error(`The trail is damaged: ${verdict.problem}`);
    setIntact(`The chain is intact, up to entry ${count(verdict.entries)}.`);
  }

  return html`
    <${Heading} title="Audit">Every decision, amendment, trip and resume, in a sealed chain.<//>
    <div class="buttons"><${Action} act=${verify}>Verify the chain<//><span role="status">${intact}</span></div>
    <${Loaded} from=${entries} empty=${html`<${Empty} title="Nothing audited">${agent.name} has not acted yet.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${row}<//>`}
    <//>
    <${More} pages=${entries} />
  `;
}
