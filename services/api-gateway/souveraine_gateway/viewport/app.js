import { html, render, useEffect } from "./lib/ui.js";
import { get } from "./lib/api.js";
import { useLoad } from "./lib/hooks.js";
import { useRoute } from "./lib/route.js";
import { claimTab, session } from "./lib/session.js";
import { Loaded } from "./parts/states.js";
import { Shell } from "./shell/shell.js";
import { LinkSignIn, SignIn } from "./shell/sign-in.js";

async function identify() {
  const caller = await get("caller");
  claimTab(caller.user);
  return caller;
}

function App() {
  const route = useRoute();
  const caller = useLoad(identify);
  useEffect(() => session.addEventListener("refused", caller.reload), []);
  if (route.parts[0] === "link" && (caller.data || caller.error)) {
    return html`<${LinkSignIn} token=${route.query.token} caller=${caller.data} />`;
  }
  if (caller.error?.status === 401 || route.parts[0] === "key") {
    return html`<${SignIn} optional=${!caller.error} />`;
  }
  return html`<${Loaded} from=${caller}>${(who) => html`<${Shell} caller=${who} route=${route} />`}<//>`;
}

render(html`<${App} />`, document.getElementById("app"));
