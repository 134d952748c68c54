import { patch, post, remove, under } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, Tag } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { Problem } from "../parts/states.js";
import { channelBody, KINDS } from "./channel-kinds.js";
import { zoneName } from "./patterns.js";

export function Channel({ agent, channel, issued, onChange }) {
  const { kind, name, paired, person, topic, healthy, quiet_hours: quiet } = channel;
  const { name: app, Access } = KINDS[kind];
  const route = under(agent, "channels", channel.id);
  const saving = useSaving(route, channel);
  const isOpen = issued?.until === channel.pairing_expires_at && Date.parse(issued.until) > Date.now();

  const summary = html`
    <p>
      <strong>${app}</strong> ${topic ? new URL(channel.api_url ?? "https://ntfy.sh").host : name} ${" "}
      ${!healthy ? html`<${Tag} tone="bad">failing<//>` : paired && html`<${Tag} tone="good">working<//>`}
      ${!paired && html`<${Tag} tone="warn">not paired<//>`}
    </p>
    <small role="status">
      ${topic && `Subscribe to the topic ${topic} in an ntfy app.`}
      ${person && `Paired with ${person.name || "you"}.`}
      ${!paired && !isOpen && "Get a new code to pair it."}
      ${quiet && ` Quiet from ${quiet.replace("-", " to ")}.`}
    </small>
    <${Problem} error=${channel.last_error}>Since ${moment(channel.failing_since)}:<//>
  `;
  const actions = html`
    ${
      person
        ? html`<${Action} act=${() => post(`${route}/unpair`).then(onChange)}
            confirm="Unpair ${person.name || "this chat"}? Nobody gets through until you pair again.">Unpair<//>`
        : !topic && html`<${Action} act=${() => post(`${route}/pairing-code`).then(onChange)}>New code<//>`
    }
    <${Action} act=${() => remove(route).then(onChange)} confirm="Remove this channel?">Remove<//>
  `;
  return html`
    <${Editable} summary=${summary} actions=${actions} isDrafted=${saving.isChanged}
      below=${isOpen && html`<${Pairing} channel=${channel} ...${issued} />`}>
      ${(close) => html`
        <${Form} saving=${saving} submit=${() => saving.save().then(onChange).then(close)} button="Save quiet hours">
          <${QuietHours} agent=${agent} saving=${saving} />
        <//>
        <${Form} submit=${(fields) => patch(route, channelBody(fields)).then(onChange).then(close)} button="Reconnect">
          <p class="note">If ${app} no longer lets it in, connect the same account again. The pairing stays.</p>
          <${Access} />
        <//>
      `}
    <//>
  `;
}

function Pairing({ channel: { kind, name }, code, until }) {
  const deadline = new Date(until).toLocaleTimeString(undefined, { timeStyle: "short" });
  const chat = `https://t.me/${encodeURIComponent(name.replace("@", ""))}?start=${code}`;
  return html`
    <div class="card unfolded pairing">
      <p>From your own ${KINDS[kind].name} account, open a private chat with <strong>${name}</strong>, and send this before ${deadline}:</p>
      <code>${KINDS[kind].prefix}start ${code}</code>
      ${kind === "telegram" && html`<a class="button" href=${chat} target="_blank" rel="noopener noreferrer">Open in Telegram</a>`}
      <small>Whoever sends it can talk to the agent as you do. This page shows when it has arrived.</small>
    </div>
  `;
}

function QuietHours({ agent, saving }) {
  const [from = "", to = ""] = saving.value("quiet_hours")?.split("-") ?? [];
  const set = (...ends) => saving.set("quiet_hours", ends.some(Boolean) ? ends.join("-") : null);
  const shared = { type: "time", required: Boolean(from || to) };
  return html`
    <div class="two-fields">
      <${Field} label="Quiet from" value=${from} onInput=${({ target }) => set(target.value, to)} ...${shared}
        theirs=${saving.field("quiet_hours").theirs} />
      <${Field} label="Until" value=${to} onInput=${({ target }) => set(from, target.value)} ...${shared} />
    </div>
    <p class="note">
      On the agent's clock (${zoneName(agent.timezone)}). Its own thoughts and check-ins wait, but your reminders do not.
      ${from && html` <button type="button" class="quiet" onClick=${() => set()}>Clear</button>`}
    </p>
  `;
}
