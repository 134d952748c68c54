import { html, useEffect, useRef } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";

/** Says what was just done, and offers to undo it. It stays until it is closed or replaced. */
export function Outcome({ of: outcome, onClose }) {
  const card = useRef();
  // The button that was pressed may have gone with its row.
  useEffect(() => {
    if (document.activeElement === document.body) card.current?.focus({ preventScroll: true });
  }, [outcome]);
  return html`
    <div class="outcome" role="status">
      ${
        outcome &&
        html`<div class="card buttons" key=${outcome.text} ref=${card} tabindex="-1">
          <p>${outcome.text}</p>
          ${outcome.undo && html`<${Action} act=${outcome.undo}>Undo<//>`}
          <button class="round" aria-label="Close" onClick=${onClose}><${Icon} name="close" /></button>
        </div>`
      }
    </div>
  `;
}
