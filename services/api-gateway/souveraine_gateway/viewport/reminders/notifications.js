// Raises a browser notification for each reminder that fires. One tab does it for all, in sight or not.
import { get } from "../lib/api.js";
import { onChange } from "../lib/changes.js";
import { chatLink, go } from "../lib/route.js";
import { keep, recall } from "../lib/storage.js";

/** What fired longer ago, while the browser was closed or asleep, is only in the chat. */
const LATEST_SECONDS = 3600;
const MOST_AT_ONCE = 5;
const LONGEST_BODY = 300;
let watching;

/** Fires "change" when `standing` may give another answer. */
export const notifications = new EventTarget();

export function standing() {
  if (!globalThis.Notification || !navigator.locks) return "unsupported";
  if (Notification.permission === "denied") return "blocked";
  return Notification.permission === "granted" && !recall("notifications.off") ? "on" : "off";
}

function notify({ id, agent_id: agentId, agent_name: name, conversation_id: conversation, ...fired }) {
  const asking = fired.outcome === "needs_approval" && "It waits for your approval.";
  const body = [fired.reminder ?? fired.text, asking].filter(Boolean).join("\n").slice(0, LONGEST_BODY);
  const shown = new Notification(name, { body, tag: id, icon: "viewport/icons/icon-192.png" });
  shown.onclick = () => {
    focus();
    go(chatLink({ id: agentId }, conversation, id));
    shown.close();
  };
}

async function notifyOfNew(signal) {
  const fired = await get("fired-reminders", { seconds: LATEST_SECONDS });
  if (signal.aborted) return;
  const [known, ids] = [recall("notifications.seen"), fired.map((one) => one.id)];
  if (String(known) !== String(ids)) keep("notifications.seen", ids);
  // The first look only finds where to begin.
  const news = known ? fired.filter((one) => !known.includes(one.id)) : [];
  news.slice(0, MOST_AT_ONCE).reverse().forEach(notify);
}

/** Holds the lock until it is aborted. It sets no timer, since a hidden tab's are held back. */
function lead(signal) {
  let isStale, isBusy;
  async function look() {
    isStale = true;
    if (isBusy) return;
    for (isBusy = true; isStale;) {
      isStale = false;
      await notifyOfNew(signal).catch(console.warn); // The next hint tries again.
    }
    isBusy = false;
  }
  if (signal.aborted) return;
  const stop = onChange((hint) => (hint.account || hint.agent_ids?.length) && look(), { whileHidden: true });
  look();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(stop())));
}

function arrange() {
  notifications.dispatchEvent(new Event("change"));
  if ((standing() === "on") === Boolean(watching)) return;
  watching?.abort();
  watching = watching ? undefined : new AbortController();
  if (!watching) return;
  const { signal } = watching;
  navigator.locks.request("souveraine.notifications", { signal }, () => lead(signal)).catch(() => {});
}

export function watchReminders() {
  addEventListener("storage", arrange);
  // The permission can be changed in the browser's settings.
  addEventListener("focus", arrange);
  arrange();
}

export async function switchNotifications(on) {
  keep("notifications.seen", null);
  // Set last, so that the other tabs look again once there is an answer.
  keep("notifications.off", true);
  try {
    if (!on || (await Notification.requestPermission()) !== "granted") return;
    new Notification("Souveraine", { body: "Reminders will appear like this.", tag: "souveraine" });
    keep("notifications.off", false);
  } catch {
    throw new Error("This browser shows no notifications from a page. On a phone, add a channel instead.");
  } finally {
    arrange();
  }
}
