import { get, post, under } from "../lib/api.js";
import { useDraft, useLive } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Adding, Field, Heading, Rows } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Channel } from "./channel.js";
import { channelBody, KINDS } from "./channel-kinds.js";
import { Undelivered } from "./undelivered.js";

const CHOICES = {
  telegram: "Telegram: chat and reminders",
  matrix: "Matrix: chat and reminders, encrypted",
  ntfy: "ntfy: reminders only",
};

export function Channels({ agent }) {
  const route = under(agent, "channels");
  const channels = useLive(() => get(route));
  const [kind, setKind] = useState("telegram");
  // The server shows a code only once, so this tab keeps it over a reload.
  const [codes, setCodes] = useDraft(`pairing.${agent.id}`);
  const { Access, Place } = KINDS[kind];

  function changed({ id, pairing_code: code, pairing_expires_at: until } = {}) {
    if (code) setCodes((known) => ({ ...known, [id]: { code, until } }));
    return channels.reload();
  }

  const row = (channel) =>
    html`<${Channel} key=${channel.id} agent=${agent} channel=${channel} issued=${codes?.[channel.id]} onChange=${changed} />`;
  const empty = html`<${Empty} title="No channels">Add one to hear from ${agent.name} while no browser is open.<//>`;
  return html`
    <${Heading} title="Channels">Talk to ${agent.name} in a chat app, and get its reminders there.<//>
    <${Adding} title="New channel" button="Add channel" onReset=${() => setKind("telegram")}
      submit=${(fields) => post(route, channelBody(fields)).then(changed)}>
      <${Field} label="App" name="kind" options=${CHOICES} onInput=${(event) => setKind(event.target.value)} />
      ${kind !== "telegram" && html`<${Place} />`}
      <${Access} />
      ${kind === "telegram" && html`<${Place} />`}
    <//>
    <${Loaded} from=${channels} empty=${empty}>${(all) => html`<${Rows} of=${all}>${row}<//>`}<//>
    <${Undelivered} agent=${agent} channels=${channels.data ?? []} />
  `;
}
