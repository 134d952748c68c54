import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";

/** Says what was just done, and offers to undo it. It stays until it is closed or replaced. */
export const Outcome = ({ of: outcome, onClose }) => html`
  <div class="outcome" role="status">
    ${
      outcome &&
      html`<div class="card buttons" key=${outcome.text}>
        <p>${outcome.text}</p>
        ${outcome.undo && html`<${Action} act=${outcome.undo}>Undo<//>`}
        <button class="round" aria-label="Close" onClick=${onClose}><${Icon} name="close" /></button>
      </div>`
    }
  </div>
`;
