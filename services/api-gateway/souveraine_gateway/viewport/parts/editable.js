import { html, useRef, useState } from "../lib/ui.js";

/** A line of a list that unfolds. Its child is a function of `close`. One with a draft starts open. */
export function Editable({ summary, actions, below, opener = "Edit", isDrafted, children: content }) {
  const [isOpen, setOpen] = useState(Boolean(isDrafted));
  const [isSaved, setSaved] = useState(false);
  const button = useRef();
  function show(open, saved) {
    setOpen(open);
    setSaved(saved);
    button.current?.focus();
  }
  return html`
    <li class="editable">
      <div class="row-text">${summary}</div>
      <div class="buttons">
        <span class="done" aria-live="polite">${isSaved && "Saved"}</span>
        <button type="button" ref=${button} aria-expanded=${isOpen} onClick=${() => show(!isOpen, false)}>
          ${isOpen ? "Close" : opener}
        </button>
        ${actions}
      </div>
      ${below}
      ${isOpen && html`<div class="card unfolded">${content(() => show(false, true))}</div>`}
    </li>
  `;
}
