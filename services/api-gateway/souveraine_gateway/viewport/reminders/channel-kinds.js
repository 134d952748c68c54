// What each kind of channel asks for. Its secrets are never put in a draft.
import { html } from "../lib/ui.js";
import { Field } from "../parts/controls.js";

const secret = { type: "password", autocomplete: "new-password" };
const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: false };

export const KINDS = {
  telegram: {
    name: "Telegram",
    prefix: "/",
    Access: () => html`<${Field} label="Bot token" name="token" required ...${secret}
      hint="In Telegram, send /newbot to @BotFather, which answers with a token." />`,
    Place: () => html`<${Field} label="Bot API server (optional)" name="api_url" type="url"
      hint="Only if you run your own." />`,
  },
  matrix: {
    name: "Matrix",
    prefix: "!",
    Access: () => html`
      <${Field} label="Account" name="user" required ...${plain} hint="Register one for the agent alone." />
      <${Field} label="Password" name="password" required ...${secret} hint="It is used once to log in, and is not kept." />
    `,
    Place: () => html`<${Field} label="Homeserver" name="api_url" type="url" required
      placeholder="https://matrix.example.org" />`,
  },
  ntfy: {
    name: "ntfy",
    Access: () => html`<${Field} label="Access token (optional)" name="token" ...${secret}
      hint="Or USER:PASSWORD. An open server needs none." />`,
    Place: () => html`
      <${Field} label="Topic" name="topic" required pattern="[\\-_A-Za-z0-9]{1,64}" ...${plain}
        hint="Letters, digits, - and _. On an open server anyone who knows it can read it, so make it hard to guess." />
      <${Field} label="Server (optional)" name="api_url" type="url" placeholder="https://ntfy.sh" />
    `,
  },
};

/** The body for what was typed into those fields. */
export function channelBody({ user, password, ...fields }) {
  const given = Object.entries(fields).map(([name, value]) => [name, value.trim() || null]);
  return { ...Object.fromEntries(given), ...(user && { login: { user, password } }) };
}
