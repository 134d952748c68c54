import { link } from "../lib/route.js";
import { html, useEffect } from "../lib/ui.js";
import { Icon } from "../parts/icon.js";

/** The top of a page, which also names the window. */
export function Bar({ title, seal, children }) {
  useEffect(() => {
    document.title = `${title} · Souveraine`;
  }, [title]);
  return html`
    <header class="bar">
      <a class="back" href=${link([])} aria-label="All agents"><${Icon} name="back" /></a>
      ${seal}
      <h1>${title}</h1>
      ${children}
    </header>
  `;
}
