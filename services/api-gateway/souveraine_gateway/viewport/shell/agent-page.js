import { Chat } from "../chat/chat.js";
import { get, under } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { useLive, Watched } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Glyph } from "../parts/glyph.js";
import { Icon } from "../parts/icon.js";
import { Later, Loaded } from "../parts/states.js";
import { current } from "../parts/tabs.js";
import { Bar } from "./bar.js";

// All but the chat are fetched when they are first opened.
const SECTIONS = {
  chat: async () => Chat,
  memory: async () => (await import("../memory/memory.js")).Memory,
  reminders: async () => (await import("../reminders/reminders.js")).Reminders,
  tools: async () => (await import("../tools/tools.js")).Tools,
  mind: async () => (await import("../mind/mind.js")).Mind,
  rules: async () => (await import("../rules/rules.js")).Rules,
  settings: async () => (await import("../settings/settings.js")).Settings,
};

export function AgentPage({ route, onChange }) {
  const [id, asked] = route.parts;
  const shown = Object.hasOwn(SECTIONS, asked) ? asked : "chat";
  const agent = useLive(() => get(under({ id })));
  const changed = () => Promise.all([agent.reload(), onChange()]);
  const tab = (name) => html`
    <a href=${link([id, name])} aria-current=${current(name === shown)}><${Icon} name=${name} />${sentence(name)}</a>
  `;
  return html`
    <${Bar} title=${agent.data?.name ?? "Agent"} seal=${agent.data && html`<${Glyph} agent=${agent.data} />`}>
      <nav class="sections" aria-label="Sections">${Object.keys(SECTIONS).map(tab)}</nav>
    <//>
    <${Loaded} from=${agent}>
      ${(data) => html`
        <${Watched.Provider} value=${id}>
          <${Later} key=${shown} load=${SECTIONS[shown]} agent=${data} route=${route} onChange=${changed} onDelete=${onChange} />
        <//>
      `}
    <//>
  `;
}
