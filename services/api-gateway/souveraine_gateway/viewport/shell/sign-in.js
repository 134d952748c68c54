import { request } from "../lib/api.js";
import { link } from "../lib/route.js";
import { pageKey, signIn } from "../lib/session.js";
import { html } from "../lib/ui.js";
import { Field, Form } from "../parts/controls.js";

const isPlain = (key) => !/[^ -~]/.test(key);

async function tryKey(fields) {
  const key = fields.key.trim();
  if (!isPlain(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
  const { user } = await (await request("GET", "caller", { key })).json();
  await signIn({ key, user }, location.hash === link(["key"]) ? "" : location.hash);
}

const Gate = ({ children }) => html`
  <main class="gate">
    <img src="viewport/icons/icon.svg" alt="" width="64" height="64" />
    <h1>Souveraine</h1>
    ${children}
  </main>
`;

export const SignIn = ({ optional }) => html`
  <${Gate}>
    <${Form} submit=${tryKey} button="Sign in">
      <${Field} label="Key" name="key" type="password" autocomplete="current-password" required autofocus />
    <//>
    <p class="note">
      Ask the server's operator for a key. It is kept in this browser until you sign out. If the server is yours,
      run <code>souveraine link</code> on it, and open the link.
    </p>
    ${optional && html`<a href=${link([])}>Back</a>`}
  <//>
`;

/** The link is used up only by the button, so that a preview of it spends nothing. */
export function LinkSignIn({ token = "", caller }) {
  const endedKeyless = Boolean(caller) && !pageKey;
  async function redeem() {
    if (!isPlain(token)) throw new Error("This link is damaged. Copy it again.");
    const granted = await (await request("POST", "sign-in", { key: token })).json();
    await signIn({ ...granted, byLink: true, endedKeyless }, link(["welcome"]));
  }
  return html`
    <${Gate}>
      <p>This link signs this browser in as the server's operator. It works once.</p>
      ${
        endedKeyless &&
        html`<p class="card note">
          So far, programs on this machine get in without a key. From now on they will need one, which the next
          page makes for you. Your agents stay, and <code>souveraine</code> commands work as before.
        </p>`
      }
      <${Form} submit=${redeem} button="Become the operator" />
      ${caller && html`<a href=${link([])}>Not now</a>`}
    <//>
  `;
}
