import { request } from "../lib/api.js";
import { link } from "../lib/route.js";
import { signIn } from "../lib/session.js";
import { html } from "../lib/ui.js";
import { Field, Form } from "../parts/controls.js";

async function tryKey(fields) {
  const key = fields.key.trim();
  if (/[^ -~]/.test(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
  const { user } = await (await request("GET", "caller", { key })).json();
  await signIn(key, user, location.hash === link(["key"]) ? "" : location.hash);
}

export const SignIn = ({ optional }) => html`
  <main class="gate">
    <img src="viewport/icons/icon.svg" alt="" width="64" height="64" />
    <h1>Souveraine</h1>
    <${Form} submit=${tryKey} button="Sign in">
      <${Field} label="Key" name="key" type="password" autocomplete="current-password" required autofocus />
    <//>
    <p class="note">
      Make a key on the server with <code>souveraine keys create --user NAME</code>, and add
      ${" "}<code>--operator</code> for one that can change the rules. It is kept in this browser until you sign out.
    </p>
    ${optional && html`<a href=${link([])}>Back</a>`}
  </main>
`;
