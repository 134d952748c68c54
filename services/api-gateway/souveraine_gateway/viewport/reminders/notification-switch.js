import { html, useEffect, useState } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { notifications, standing, switchNotifications } from "./notifications.js";

const STANDINGS = {
  on: "They come for all your agents, while a tab is open. To be reached without one, add a channel.",
  off: "Be told when a reminder of any agent fires, even while this tab is hidden.",
  blocked: "This browser blocks them. Allow them in its settings for this site.",
  unsupported: "They need HTTPS or localhost, and a browser that has them. A channel works anywhere.",
};

export function NotificationSwitch() {
  const [now, setNow] = useState(standing);
  useEffect(() => {
    const listening = new AbortController();
    notifications.addEventListener("change", () => setNow(standing()), listening);
    return () => listening.abort();
  }, []);
  return html`
    <div class="card row notifying">
      <div class="row-text"><strong>Notifications in this browser</strong><small>${STANDINGS[now]}</small></div>
      ${
        ["on", "off"].includes(now) &&
        html`<${Action} class="switch" role="switch" aria-checked=${now === "on"} aria-label="Notifications"
          act=${() => switchNotifications(now !== "on")} />`
      }
    </div>
  `;
}
