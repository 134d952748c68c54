import { request } from "../lib/api.js";
import { link } from "../lib/route.js";
import { forgetAll, keep } from "../lib/storage.js";
import { html } from "../lib/ui.js";
import { Field, Form } from "../parts/controls.js";

/** A fresh page, so that nothing of the last caller's stays in memory. */
const startAfresh = () => location.replace(location.pathname);

async function signIn(fields) {
  const key = fields.key.trim();
  if (/[^ -~]/.test(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
  await request("GET", "caller", { key });
  keep("key", key);
  if (location.hash === link(["key"])) startAfresh();
  else location.reload();
}

export async function signOut() {
  await forgetAll();
  startAfresh();
}

export const SignIn = ({ optional }) => html`
  <main class="gate">
    <img src="viewport/icons/icon.svg" alt="" width="64" height="64" />
    <h1>Souveraine</h1>
    <${Form} submit=${signIn} button="Sign in">
      <${Field} label="Key" name="key" type="password" autocomplete="current-password" required autofocus />
    <//>
    <p class="note">
      Make a key on the server with <code>souveraine keys create --user NAME</code>, and add
      ${" "}<code>--operator</code> for one that can change the rules. It is kept in this browser until you sign out.
    </p>
    ${optional && html`<a href=${link([])}>Back</a>`}
  </main>
`;
