import { html } from "../lib/ui.js";

/** An agent's glyph as a seal, in a hue that also comes from its key. */
export function Glyph({ agent }) {
  const { glyph = "", public_key: key = "" } = agent._souveraine ?? {};
  const hue = parseInt(key.slice(4, 8) || "0", 16) % 360;
  return html`
    <span class="glyph" role="img" aria-label="Glyph ${glyph}" style=${{ "--hue": hue }}>
      ${[...glyph].map((mark) => html`<span>${mark}</span>`)}
    </span>
  `;
}
