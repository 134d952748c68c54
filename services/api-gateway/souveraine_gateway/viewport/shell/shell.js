import { getAll } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLive, usePages } from "../lib/hooks.js";
import { chatLink, link } from "../lib/route.js";
import { pageKey, signOut } from "../lib/session.js";
import { html, useEffect, useRef } from "../lib/ui.js";
import { More } from "../parts/controls.js";
import { Glyph } from "../parts/glyph.js";
import { Icon } from "../parts/icon.js";
import { Caller } from "../parts/operator.js";
import { Later, Loaded } from "../parts/states.js";
import { current } from "../parts/tabs.js";
import { watchReminders } from "../reminders/notifications.js";
import { AgentPage } from "./agent-page.js";
import { NewAgent } from "./new-agent.js";

const loadWelcome = async () => (await import("./welcome.js")).Welcome;
const loadServer = async () => (await import("../server/server.js")).Server;

export function Shell({ caller, route }) {
  const agents = usePages("agents", { slim: true });
  const stopped = useLive(async () => (caller.operator ? getAll("stopped-agents") : []));
  useEffect(watchReminders, []);
  const main = useRef();
  const [place] = route.parts;
  function page() {
    if (place === "welcome") return html`<${Later} key="welcome" load=${loadWelcome} agents=${agents} />`;
    if (place === "server") return html`<${Later} key="server" load=${loadServer} route=${route} />`;
    return place.startsWith("agent-")
      ? html`<${AgentPage} key=${place} route=${route} onChange=${agents.reload} />`
      : html`<${NewAgent} onChange=${agents.reload} />`;
  }
  return html`
    <${Caller.Provider} value=${caller}>
      <div class="shell ${place ? "" : "at-home"}">
        <button class="skip" onClick=${() => main.current.focus()}>Skip to content</button>
        <${Rail} agents=${agents} stopped=${stopped.data ?? []} caller=${caller} place=${place} />
        <main ref=${main} tabindex="-1">${page()}</main>
      </div>
    <//>
  `;
}

function Rail({ agents, stopped, caller, place }) {
  const entry = (agent) => html`
    <a key=${agent.id} class="agent" href=${chatLink(agent)} aria-current=${current(agent.id === place)}>
      <${Glyph} agent=${agent} />
      <span><strong>${agent.name}</strong><small>${agent.model}</small></span>
    </a>
  `;
  return html`
    <aside class="rail">
      <a class="brand" href=${link([])}>
        <img src="viewport/icons/icon.svg" alt="" width="28" height="28" />Souveraine
      </a>
      <nav aria-label="Agents">
        <a class="agent" href=${link(["new"])} aria-current=${current(place === "new")}>
          <span class="glyph blank"><${Icon} name="add" /></span>New agent
        </a>
        <a class="agent" href=${link(["server"])} aria-current=${current(place === "server")}>
          <span class="glyph blank"><${Icon} name="settings" /></span>Server
        </a>
        ${
          stopped.length > 0 &&
          html`<a class="agent" href=${link(["server", "stopped"])}>
            <span class="glyph blank"><${Icon} name="stop" /></span>${plural(stopped.length, "stopped agent")}
          </a>`
        }
        <${Loaded} from=${agents} empty=${html`<p class="note">No agents yet.</p>`}>${(all) => all.map(entry)}<//>
        <${More} pages=${agents} />
      </nav>
      <footer>
        <span>${caller.user}${caller.operator && ", operator"}</span>
        ${
          pageKey
            ? html`<button class="quiet" onClick=${signOut}>Sign out</button>`
            : html`<a href=${link(["key"])}>Use a key</a>`
        }
      </footer>
    </aside>
  `;
}
