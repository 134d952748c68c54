import { html, useState } from "../lib/ui.js";
import { Action } from "./controls.js";
import { Icon } from "./icon.js";

const SIGN_MS = 2000;

/** A page served over plain HTTP has no clipboard object. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event) => (event.preventDefault(), event.clipboardData.setData("text/plain", text));
  addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error("The browser refused to copy.");
}

export function Copy({ text, label = "Copy" }) {
  const [isCopied, setCopied] = useState(false);
  async function act() {
    await copy(text);
    setCopied(true);
    setTimeout(() => setCopied(false), SIGN_MS);
  }
  return html`
    <${Action} class="round" aria-label=${isCopied ? "Copied" : label} title=${label} act=${act}>
      <${Icon} name=${isCopied ? "tick" : "copy"} />
    <//>
  `;
}
