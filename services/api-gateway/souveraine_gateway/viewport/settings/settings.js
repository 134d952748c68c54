import { get, patch, remove, under } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { go, link } from "../lib/route.js";
import { useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, Heading } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { Export } from "./export.js";

/** Browsers leave UTC out of their list, and know some zones by older names. */
function zonesWith(current) {
  const names = new Set([current, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  return Object.fromEntries([...names].sort().map((name) => [name, name.replaceAll("_", " ")]));
}

export function Settings({ agent, onChange, onDelete }) {
  const models = useLoad(() => get("models"));
  async function send({ chosen_model, ...changes }, expected) {
    const model = chosen_model === undefined ? {} : { model: chosen_model || null };
    await patch(under(agent), { ...changes, ...model, _expected: expected });
    await onChange();
  }
  const saving = useSaving(under(agent), agent, { send });

  async function destroy() {
    await remove(under(agent));
    await onDelete();
    go(link([]));
  }

  const handles = [agent.chosen_model, ...(models.data ?? []).map(({ handle }) => handle)].filter(Boolean);
  const byDefault = `The server's default${agent.chosen_model || !agent.model ? "" : `, now ${agent.model}`}`;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return html`
    <div class="scroll">
      <div class="page flush">
        <${Heading} title="Name and model">Its memory stays the same whichever model it thinks with.<//>
        <${Form} saving=${saving}>
          <${Field} label="Name" required maxlength="200" ...${saving.field("name")} />
          <${Field} label="Description" ...${saving.field("description")} />
          <${Field} label="Model" ...${saving.field("chosen_model")}
            options=${{ "": byDefault, ...Object.fromEntries(handles.map((handle) => [handle, handle])) }} />
          <${Problem} error=${models.error} retry=${models.reload}>The models could not be listed.<//>
          <${Field} label="Time zone" options=${zonesWith(agent.timezone)} ...${saving.field("timezone")}
            hint="Its clock and its reminders follow this. This browser is in ${zone.replaceAll("_", " ")}." />
          <${Field} label="Window in tokens" type="number" min="256" placeholder="All that the model takes"
            ...${saving.field("context_window_limit")}
            hint="Each reply reads up to ${count(agent.llm_config.context_window)} tokens now. A smaller window costs less, and older messages are summarised sooner." />
          <${Field} label="Instructions" as="textarea" rows="4" ...${saving.field("system")}
            hint="Part of every prompt. Unlike its memory, the agent cannot change these." />
          <div class="sides pair">
            <${Field} label="Temperature" type="number" min="0" max="2" step="any" placeholder="The model's own"
              ...${saving.field("model_settings.temperature")} />
            <${Field} label="Longest reply in tokens" type="number" min="1" placeholder="The model's own"
              ...${saving.field("model_settings.max_output_tokens")} />
          </div>
        <//>
        <${Export} agent=${agent} />
        <${Heading} title="Identity">
          It signs every change to its memory with a key, whose start the glyph shows.
        <//>
        <details class="adding">
          <summary>For programs</summary>
          <dl class="facts">
            <dt>Id</dt>
            <dd><code>${agent.id}</code></dd>
            <dt>Public key</dt>
            <dd><code>${agent._souveraine?.public_key}</code></dd>
          </dl>
        </details>
        <${Heading} title="Delete">Its conversations, memory, history and key all go. This cannot be undone.<//>
        <${Action} class="danger" act=${destroy} confirm="Delete ${agent.name} for good?">Delete agent<//>
      </div>
    </div>
  `;
}
