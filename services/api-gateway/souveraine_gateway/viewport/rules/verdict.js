import { html } from "../lib/ui.js";
import { Tag } from "../parts/controls.js";

export function Verdict({ evaluation: { allowed, requiresApproval, warning } }) {
  if (requiresApproval) return html`<${Tag} tone="warn">needs approval<//>`;
  if (!allowed) return html`<${Tag} tone="bad">denied<//>`;
  return warning ? html`<${Tag} tone="warn">warned<//>` : html`<${Tag} tone="good">allowed<//>`;
}
