import { get, request } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { newId } from "../lib/storage.js";
import { html, useRef } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { useIsOperator } from "../parts/operator.js";

const SAVE_ATTEMPTS = 5;

/** The constitution at `route`, and the ways to change its two lists, `constraints` and `killSwitches`. */
export function useConstitution(route) {
  const loaded = useLive(() => get(route));
  const isOperator = useIsOperator();
  const unconfirmed = useRef({});

  // Made to the newest document, and made again if another operator's save came in between.
  async function amend(list, change, query, attempts = SAVE_ATTEMPTS) {
    const { issuedAt, signature, ...newest } = await get(route);
    const body = { ...newest, [list]: change(newest[list]) };
    try {
      if (body[list] !== newest[list])
        await request("PUT", route, { query, body, headers: { "If-Match": `"${signature}"` } });
    } catch (error) {
      if (error.status !== 412 || attempts === 1) throw error;
      return amend(list, change, query, attempts - 1);
    }
    await loaded.reload();
  }

  /** A clause keeps its id until its save is confirmed, so a try after a lost answer finds it there. */
  async function add(list, clause, query) {
    const { name } = clause;
    const id = unconfirmed.current[list]?.name === name ? unconfirmed.current[list].id : newId();
    unconfirmed.current[list] = { name, id };
    const isSame = (other) => Object.entries(clause).every(([field, value]) => other[field] === value);
    await amend(
      list,
      (all) => (all.some(isSame) ? all : [...all.filter((other) => other.id !== id), { ...clause, id }]),
      query,
    );
    delete unconfirmed.current[list];
  }

  const removal = (list, { id, name }, warning = "This binds from the next action.") =>
    isOperator &&
    html`
      <${Action} aria-label="Remove ${name}" confirm="Remove “${name}”? ${warning}"
        act=${() => amend(list, (all) => all.filter((other) => other.id !== id))}>Remove<//>
    `;
  return { ...loaded, add, removal };
}
