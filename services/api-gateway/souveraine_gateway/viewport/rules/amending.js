import { get, request, under } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { useIsOperator } from "../parts/operator.js";

const SAVE_ATTEMPTS = 5;

/** One of a constitution's two lists, `constraints` or `killSwitches`, and the ways to change it. */
export function useClauses(agent, list) {
  const route = under(agent, "constitution");
  const clauses = useLoad(async () => (await get(route))[list]);
  const isOperator = useIsOperator();

  // Made to the newest document, and made again if another operator's save came in between.
  async function amend(change, query, attempts = SAVE_ATTEMPTS) {
    const { issuedAt, signature, ...newest } = await get(route);
    const body = { ...newest, [list]: change(newest[list]) };
    try {
      await request("PUT", route, { query, body, headers: { "If-Match": `"${signature}"` } });
    } catch (error) {
      if (error.status !== 412 || attempts === 1) throw error;
      return amend(change, query, attempts - 1);
    }
    await clauses.reload();
  }

  const removal = ({ id, name }) =>
    isOperator &&
    html`
      <${Action} aria-label="Remove ${name}" confirm="Remove “${name}”? This binds the agent's next action."
        act=${() => amend((all) => all.filter((other) => other.id !== id))}>Remove<//>
    `;
  return { ...clauses, add: (clause, query) => amend((all) => [...all, clause], query), removal };
}
