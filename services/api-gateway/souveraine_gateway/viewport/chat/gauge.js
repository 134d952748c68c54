import { get, under } from "../lib/api.js";
import { count, percent } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

/** How full the model's window is, with a mark where the archivist steps in. */
export function Gauge({ agent, id }) {
  const { data: context, error } = useLive(() => get(under(agent, "context"), { conversation_id: id }));
  if (!context) return html`<span class="gauge">${error && "Context unknown"}</span>`;
  const { archivist_enabled: compacts, archivist_threshold: threshold } = agent._souveraine ?? {};
  const { pressure, context_window_size_current: used, context_window_size_max: room } = context;
  const remedy = compacts ? ` The archivist makes room at ${percent(threshold)}.` : "";
  const detail = `${count(used)} of ${count(room)} tokens.${remedy}`;
  return html`
    <span class="gauge" role="meter" aria-label="Context pressure" aria-valuenow=${Math.round(pressure * 100)}
      aria-valuetext=${detail} title=${detail}>
      <span class="label">Context</span>
      <span class="track ${pressure >= threshold ? "high" : ""}">
        <span class="fill" style=${{ width: percent(pressure) }}></span>
        ${compacts && html`<span class="mark" style=${{ left: percent(threshold) }}></span>`}
      </span>
      ${percent(pressure)}
    </span>
  `;
}
