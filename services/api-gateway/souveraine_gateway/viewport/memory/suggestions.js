import { post, under } from "../lib/api.js";
import { usePages } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action, More, Row, Rows } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { undoing } from "./fact.js";
import { Origin } from "./origin.js";

export function Suggestions({ page }) {
  const { agent } = page;
  const suggested = usePages(under(agent, "facts"), { status: "suggested" });

  async function settle({ id, text }, verb) {
    const fact = await post(under(agent, "facts", id, verb));
    await suggested.reload();
    await page.report(
      verb === "accept"
        ? { text: `Added: ${text}`, undo: undoing(page, fact) }
        : { text: `Declined: ${text}` },
    );
  }

  const row = (fact) => html`
    <${Row} key=${fact.id} about=${html`<${Origin} agent=${agent} fact=${fact} />`}
      side=${html`<div class="buttons">
        <${Action} class="primary" act=${() => settle(fact, "accept")}>Accept<//>
        <${Action} act=${() => settle(fact, "reject")}>Decline<//>
      </div>`}>
      <p class="fact-text">${fact.text}</p>
    <//>
  `;
  return html`
    <${Problem} error=${suggested.error} retry=${suggested.reload} />
    ${
      suggested.data?.length > 0 &&
      html`<section class="card suggestions" aria-label="Suggestions">
        <h3>Is this right?</h3>
        <p class="note">${agent.name} relies on none of these until you accept it.</p>
        <div class="some"><${Rows} of=${suggested.data}>${row}<//><${More} pages=${suggested} /></div>
      </section>`
    }
  `;
}
