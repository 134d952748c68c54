import { get } from "../lib/api.js";
import { shortCount } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Field } from "../parts/controls.js";
import { Problem } from "../parts/states.js";

/** The first choice has an empty value and is called `otherwise`. It works even while the list cannot be had. */
export function ModelField({ label = "Model", otherwise }) {
  const models = useLoad(() => get("models"));
  const listed = (models.data ?? []).map((model) => [
    model.handle,
    `${model.handle} · ${shortCount(model.context_window)} tokens`,
  ]);
  return html`
    <${Field} label=${label} name="model" options=${{ "": otherwise, ...Object.fromEntries(listed) }} />
    <${Problem} error=${models.error} retry=${models.reload}>The models could not be listed.<//>
    ${
      models.data?.length === 0 &&
      html`<p class="note">The server has no model yet. <a href=${link(["welcome"])}>Connect one</a></p>`
    }
  `;
}
