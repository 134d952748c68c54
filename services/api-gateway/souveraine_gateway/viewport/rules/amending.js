import { get, put, under } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { useIsOperator } from "../parts/operator.js";

/** One of a constitution's two lists, `constraints` or `killSwitches`, and the ways to change it. */
export function useClauses(agent, list) {
  const route = under(agent, "constitution");
  const clauses = useLoad(async () => (await get(route))[list]);
  const isOperator = useIsOperator();

  // Made to the newest document, so that another operator's amendment is not undone.
  async function amend(change) {
    const { issuedAt, signature, ...newest } = await get(route);
    await put(route, { ...newest, [list]: change(newest[list]) });
    await clauses.reload();
  }

  const removal = ({ id, name }) =>
    isOperator &&
    html`
      <${Action} aria-label="Remove ${name}" confirm="Remove “${name}”? This binds the agent's next action."
        act=${() => amend((all) => all.filter((other) => other.id !== id))}>Remove<//>
    `;
  return { ...clauses, add: (clause) => amend((all) => [...all, clause]), removal };
}
