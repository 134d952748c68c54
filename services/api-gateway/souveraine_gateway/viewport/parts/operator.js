import { link } from "../lib/route.js";
import { createContext, html, useContext } from "../lib/ui.js";

export const Caller = createContext();

export const useIsOperator = () => useContext(Caller).operator;

/** Shows its children to an operator, and tells anyone else what they lack. */
export function OperatorsOnly({ to, children }) {
  if (useIsOperator()) return children;
  return html`<p class="note">It takes an operator's key to ${to}. <a href=${link(["key"])}>Use another key</a></p>`;
}
