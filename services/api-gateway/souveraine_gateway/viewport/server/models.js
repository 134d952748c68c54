import { get, getAll, patch, remove } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLive, Watched } from "../lib/hooks.js";
import { useSaving } from "../lib/saving.js";
import { html, useState } from "../lib/ui.js";
import { Action, Field, Form, Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Empty, Loaded, Problem } from "../parts/states.js";
import { Connection, Proof, ProviderForm } from "./providers.js";

const ROLES = {
  default: ["Default model", "For every agent that has not been given its own."],
  fast: ["Fast tier", "Summaries, titles and shortening what tools return."],
  structured: ["Structured tier", "Keeps the memory up to date. Give it the best model that you can."],
  reasoning: ["Reasoning tier", "Reflection, and revising beliefs."],
};
const STARTER = {
  downloading: "is being downloaded, which can take a long while",
  loading: "is being loaded",
  ready: "answers on this machine",
  failed: "could not be started",
};

// Each load asks every provider for its models, so an agent's activity must not set one off.
export const Models = () => html`<${Watched.Provider} value="server"><${Page} /><//>`;

function Page() {
  const loaded = useLive(async () => {
    const [providers, models, roles] = await Promise.all([
      getAll("providers"),
      get("models"),
      get("server/models"),
    ]);
    return { providers: providers.filter(({ source }) => source !== "starter"), models, roles };
  });
  return html`
    <${Heading} title="Providers">
      The services whose models your agents think with. What you save here applies at once.
    <//>
    <${Loaded} from=${loaded}>
      ${(data) => html`
        <${Starter} ...${data.roles.starter} />
        <${Providers} ...${data} onChange=${loaded.reload} />
        <${Heading} title="Which model does what">Background work can use other models than an agent's own.<//>
        <${Roles} ...${data} onChange=${loaded.reload} />
      `}
    <//>
  `;
}

const Starter = ({ model, stage, problem }) =>
  STARTER[stage] &&
  html`
    <div class="card" role="status">
      <h3>The starter model ${STARTER[stage]}</h3>
      <p class="note">${model} is small and often wrong. It is put away once you choose another default.</p>
      <${Problem} error=${problem} />
    </div>
  `;

function Providers({ providers, models, roles, onChange }) {
  // The provider that is being changed, or "" for a new one.
  const [open, setOpen] = useState();
  const [proof, setProof] = useState();
  const toggle = (name) => (setOpen(open === name ? undefined : name), setProof(undefined));
  async function saved(outcome) {
    await onChange();
    setOpen(undefined);
    setProof(outcome);
  }
  function row(provider) {
    const { name, base_url, has_api_key, source, overrides_settings, problem } = provider;
    const offered = models.filter(({ handle }) => handle.startsWith(`${name}/`));
    const inUse = Object.keys(ROLES)
      .map((role) => roles[role].handle)
      .find((handle) => handle?.startsWith(`${name}/`));
    const [verb, question] = overrides_settings
      ? ["Reset", `Go back to what the server's settings say for ${name}?`]
      : [
          "Remove",
          `Remove ${name} and its key? Agents that use its models fail until they are given another.`,
        ];
    const side = html`
      <button aria-label="Change ${name}" aria-expanded=${open === name} onClick=${() => toggle(name)}>Change</button>
      ${
        source === "api" &&
        html`<${Action} aria-label="${verb} ${name}" confirm=${question}
        act=${() => remove(`providers/${encodeURIComponent(name)}`).then(() => saved())}>${verb}<//>`
      }
    `;
    const about = html`${base_url} · ${has_api_key ? "key stored" : "no key"} · ${plural(offered.length, "model")}
      <${Problem} error=${problem} />`;
    return html`
      <${Row} key=${name} about=${about} side=${side}>
        <strong>${name}</strong> ${" "}
        ${source === "settings" && html`<${Tag}>from the settings<//>`}
        ${overrides_settings && html`<${Tag} tone="accent">overrides the settings<//>`}
      <//>
      ${
        open === name &&
        html`<li class="opened"><${Connection} old=${provider}
        model=${inUse?.slice(name.length + 1)} onSaved=${saved} /></li>`
      }
    `;
  }
  const empty = html`<${Empty} title="No provider yet">Connect a hosted one with its key, or a local one such as Ollama.<//>`;
  return html`
    ${providers.length ? html`<${Rows} of=${providers}>${row}<//>` : empty}
    ${proof && html`<${Proof} proof=${proof} saved />`}
    <button aria-expanded=${open === ""} onClick=${() => toggle("")}>Connect a provider</button>
    ${open === "" && html`<div class="opened"><${ProviderForm} onSaved=${saved} /></div>`}
  `;
}

function Roles({ roles, models, onChange }) {
  async function send(changes, expected) {
    const handles = Object.entries(changes).map(([role, { saved }]) => [role, saved || null]);
    await patch("server/models", { ...Object.fromEntries(handles), _expected: expected });
    await onChange();
  }
  const saving = useSaving("server/models", roles, { send });
  const unset = roles.starter ? "The starter model, a large download" : "The first provider's first model";
  function field([name, [label, hint]]) {
    const { saved, configured, problem } = roles[name];
    const otherwise = configured
      ? `As in the settings: ${configured}`
      : name === "default"
        ? unset
        : "Each agent's own";
    const handles = [...models.map(({ handle }) => handle), saved].filter(Boolean);
    const options = { "": otherwise, ...Object.fromEntries(handles.map((handle) => [handle, handle])) };
    return html`
      <${Field} label=${label} hint=${hint} options=${options} ...${saving.field(`${name}.saved`)} />
      ${(saved || configured) && html`<${Problem} error=${problem}>This model is not to be had.<//>`}
    `;
  }
  return html`<${Form} class="form slim" saving=${saving}>${Object.entries(ROLES).map(field)}<//>`;
}
