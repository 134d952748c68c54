// Who is signed in. A page keeps the key that it started with, and every tab starts again when that changes.
import { clearBrowser, clearLarge, clearTab, keep, keepInTab, recall, recallInTab } from "./storage.js";

export const pageKey = recall("key");

/** Fires "refused" when the server no longer takes the key. */
export const session = new EventTarget();

function restart(place) {
  document.body.hidden = true;
  history.replaceState(null, "", location.pathname + place);
  location.reload();
}

function followOtherTabs() {
  if (recall("key") === pageKey) return;
  if (!recall("key")) clearTab();
  restart(recall("key") ? location.hash : "");
}
addEventListener("storage", followOtherTabs);
// A page that was frozen, or kept for the Back button, has missed that event.
addEventListener("pageshow", followOtherTabs);
document.addEventListener("visibilitychange", followOtherTabs);

/** Gives the tab to this user. If it was another's, their drafts and their place go. */
export function claimTab(user) {
  const before = recallInTab("user");
  if (before && before !== user) {
    clearTab();
    location.replace("#/");
  }
  keepInTab("user", user);
}

/** Takes a key that the server has accepted as `user`'s, and starts again at `place`. */
export async function signIn({ key, user, byLink, endedKeyless }, place) {
  if (recall("user") !== user) {
    await clearLarge();
    clearBrowser();
  }
  keep("user", user);
  keep("byLink", byLink);
  keep("endedKeyless", endedKeyless);
  keep("key", key);
  restart(place);
}

export async function signOut() {
  const lockout =
    "Sign out? A link signed you in, so you will need a key, or a new link from the server, to return.";
  if (recall("byLink") && !confirm(lockout)) return;
  await clearLarge();
  clearTab();
  clearBrowser();
  restart("");
}
