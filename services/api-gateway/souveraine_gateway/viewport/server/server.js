import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { useIsOperator } from "../parts/operator.js";
import { current } from "../parts/tabs.js";
import { Bar } from "../shell/bar.js";
import { Caps } from "./caps.js";
import { Keys } from "./keys.js";
import { Models } from "./models.js";
import { ServerRules } from "./server-rules.js";
import { ServerSpending } from "./spending.js";
import { StoppedAgents } from "./stopped-agents.js";

const FOR_ALL = {
  keys: ["Keys", Keys],
  spending: ["Spending", ServerSpending],
  caps: ["Caps", Caps],
  rules: ["Rules", ServerRules],
};
const FOR_OPERATORS = { models: ["Models", Models], ...FOR_ALL, stopped: ["Stopped", StoppedAgents] };

export function Server({ route }) {
  const views = useIsOperator() ? FOR_OPERATORS : FOR_ALL;
  const shown = Object.hasOwn(views, route.parts[1]) ? route.parts[1] : Object.keys(views)[0];
  const tab = ([name, [title]]) =>
    html`<a href=${link(["server", name])} aria-current=${current(name === shown)}>${title}</a>`;
  return html`
    <${Bar} title="Server" />
    <nav class="tabs" aria-label="Server">${Object.entries(views).map(tab)}</nav>
    <div class="scroll" key=${shown} tabindex="0">
      <div class="page"><${views[shown][1]} /></div>
    </div>
  `;
}
