import { get, patch, post } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { count, sentence, words } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useId, useState } from "../lib/ui.js";
import { Action, Field, Form, Tag, unlessRepeat } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";

const OTHER = { name: "other", base_url: "", format: "auto" };
const NAMES = {
  openai: "OpenAI",
  openrouter: "OpenRouter",
  deepseek: "DeepSeek",
  "ollama-cloud": "Ollama Cloud",
  "lm-studio": "LM Studio",
  "llama.cpp": "llama.cpp",
  other: "Another, by its address",
};
const FORMATS = {
  auto: "Tell from the address",
  chat: "OpenAI chat completions",
  responses: "OpenAI responses",
  anthropic: "Anthropic messages",
};
const STEPS = {
  "list of models": "Lists its models",
  "tool call": "Calls a tool",
  "tool result": "Reads the tool's result",
  "structured answer": "Answers in JSON",
};
const MARKS = { ok: ["good", "yes"], warning: ["warn", "not well"], failed: ["bad", "no"] };

const number = (text) => (text ? Number(text) : null);
const freeName = (wanted, taken, at = 1) => {
  const name = at > 1 ? `${wanted}-${at}` : wanted;
  return taken.some((one) => one.name === name) ? freeName(wanted, taken, at + 1) : name;
};

/** How a model did in each test. */
export const Proof = ({ proof, saved }) => html`
  <div class="card proof" role="status">
    ${proof.handle && html`<h3>${saved && "Saved. Tested with "}${proof.handle}</h3>`}
    <ul>
      ${proof.steps.map(
        ({ name, status, detail }) => html`
          <li><${Tag} tone=${MARKS[status][0]}>${MARKS[status][1]}<//> ${STEPS[name]}<small>${detail && plainly(detail)}</small></li>
        `,
      )}
    </ul>
    ${
      proof.steps[0].status !== "failed" &&
      html`<small>Its window is ${proof.window_assumed && "assumed to be "}${count(proof.context_window)} tokens.</small>`
    }
  </div>
`;

/** Proves a new provider and saves it, then calls `onSaved` with the proof. It takes an operator's key. */
export function ProviderForm({ onSaved }) {
  const known = useLoad(() => get("server/known-providers"));
  const [name, setName] = useState(OTHER.name);
  return html`
    <${Loaded} from=${known}>
      ${(all) => {
        const kinds = [...all, OTHER];
        const options = Object.fromEntries(
          kinds.map(({ name }) => [name, NAMES[name] ?? sentence(words(name))]),
        );
        return html`
          <div class="form">
            <${Field} label="Provider" options=${options} chosen=${name}
              onChange=${(event) => setName(event.target.value)} />
            <${Connection} key=${name} kind=${kinds.find((one) => one.name === name)} onSaved=${onSaved} />
          </div>
        `;
      }}
    <//>
  `;
}

/** The form for a new provider of some `kind`, or for changes to an `old` one, which are tested with `model`. */
export function Connection({ kind, old, model, onSaved }) {
  const shown = old ?? kind;
  const [trial, setTrial] = useState();
  const [before] = useState(old);
  const models = useId();

  function settingsIn(fields) {
    const { base_url, api_key, format, context_window, slots, price_in, price_out } = fields;
    const { "*": _, ...prices } = before?.prices ?? {};
    if (price_in || price_out) {
      prices["*"] = {
        cached_input: null,
        ...before?.prices["*"],
        input: Number(price_in),
        output: Number(price_out),
      };
    }
    const all = {
      base_url: base_url.trim(),
      format,
      context_window: number(context_window),
      slots: number(slots),
      prices,
    };
    // Only what was changed here, so that another operator's changes stay.
    const changed = Object.entries(all).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before?.[name]),
    );
    const key = api_key.trim() ? { api_key } : fields.no_key && { api_key: null };
    return { ...Object.fromEntries(changed), ...key };
  }

  async function save({ name, settings, proof, as_default }) {
    const path = `providers/${encodeURIComponent(name)}`;
    const was = Object.keys(settings)
      .filter((name) => name !== "api_key")
      .map((name) => [name, before?.[name]]);
    // The address is always expected, so that a key goes only where the person saw it going.
    const _expected = { base_url: before?.base_url, ...Object.fromEntries(was) };
    if (!old) await add(name, path, settings);
    else if (Object.keys(settings).length) await patch(path, { ...settings, _expected }).catch(unlessRepeat);
    const roles = await get("server/models");
    const lacksDefault = roles.default.problem || !(roles.default.saved || roles.default.configured);
    if (!old && proof.handle && (as_default || lacksDefault))
      await patch("server/models", { default: proof.handle }).catch(unlessRepeat);
    await onSaved(proof);
  }

  async function connect(fields) {
    const taken = old ? [] : await get("providers");
    const named = old?.name ?? fields.name.trim();
    if (!old && taken.some((one) => one.name === named) && trial?.name !== named) {
      throw new Error(`There is already a provider called ${named}.`);
    }
    // A second try keeps its name, in case only the answer to the first was lost.
    const name = named || trial?.name || freeName(kind === OTHER ? "custom" : kind.name, taken);
    const settings = settingsIn(fields);
    setTrial({ name, busy: true });
    const proof = await post("server/provider-trials", {
      name,
      model: fields.model.trim() || null,
      ...settings,
    }).finally(() => setTrial({ name }));
    const tried = { name, settings, proof, as_default: fields.as_default };
    if (proof.steps.some(({ status }) => status === "failed")) setTrial(tried);
    else await save(tried);
  }

  const address = html`
    <${Field} label="Address" name="base_url" type="url" defaultValue=${shown.base_url} required
      placeholder="https://models.example.com/v1" hint="If Souveraine runs in Docker, write host.docker.internal for localhost." />
  `;
  const keyHint = old?.has_api_key
    ? "Leave it empty to keep the stored key. A new address needs the key again."
    : "It is stored encrypted, and never shown again.";
  return html`
    <${Form} submit=${connect} button=${old ? "Test and save" : "Connect"}
      onInput=${() => trial?.settings && setTrial({ ...trial, settings: null })}>
      ${!shown.hosted && address}
      <${Field} label="API key" name="api_key" type="password" autocomplete="off" required=${shown.hosted}
        placeholder=${shown.hosted ? "" : old?.has_api_key ? "Stored" : "If it needs one"} hint=${keyHint} />
      <${Field} label="Model" name="model" defaultValue=${model} list=${models} autocapitalize="off" autocomplete="off"
        placeholder="Choose for me" hint="It is tested with three short calls before anything is saved." />
      <datalist id=${models}>${trial?.proof?.models.map((name) => html`<option value=${name} />`)}</datalist>
      <details class="adding">
        <summary>More settings</summary>
        <div class="form">
          ${
            !old &&
            html`<${Field} label="Short name" name="name" pattern="[\\w.\\-]+" maxlength="64"
            hint="It comes before each model's name. Letters, digits, dots and hyphens." />`
          }
          ${shown.hosted && address}
          <${Field} label="Format" name="format" options=${FORMATS} chosen=${shown.format} />
          <div class="sides pair">
            <${Field} label="Window in tokens" name="context_window" type="number" min="256"
              defaultValue=${shown.context_window} placeholder="Ask the provider" />
            <${Field} label="Calls at a time" name="slots" type="number" min="1" defaultValue=${shown.slots}
              placeholder="Automatic" />
            <${Field} label="Dollars for a million tokens read" name="price_in" type="number" min="0" step="any"
              defaultValue=${shown.prices?.["*"]?.input} placeholder="Only if not known" />
            <${Field} label="Dollars for a million tokens written" name="price_out" type="number" min="0" step="any"
              defaultValue=${shown.prices?.["*"]?.output} placeholder="Only if not known" />
          </div>
          ${old?.has_api_key && html`<label class="check"><input type="checkbox" name="no_key" /> Remove the stored key</label>`}
          ${!old && html`<label class="check"><input type="checkbox" name="as_default" /> Replace the default model with this one</label>`}
        </div>
      </details>
      ${trial?.busy && html`<p class="loading" role="status">Testing the model. A local one may take minutes to load…</p>`}
      ${
        trial?.proof &&
        html`<${Proof} proof=${trial.proof} />
          <p class="note">Nothing was saved. Correct it and try again.${" "}
            ${trial.settings && html`<${Action} class="quiet" act=${() => save(trial)}>Save it anyway<//>`}
          </p>`
      }
    <//>
  `;
}

/** It is no failure if it is there already, as when the answer to an earlier try was lost. */
async function add(name, path, settings) {
  try {
    await post("providers", { name, ...settings }).catch(unlessRepeat);
  } catch (error) {
    if (error.status !== 409 || (await get(path)).base_url !== settings.base_url) throw error;
    await patch(path, settings);
  }
}
