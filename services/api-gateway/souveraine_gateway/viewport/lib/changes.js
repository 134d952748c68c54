// Hints that something has changed on the server. One tab reads them and tells the others, to spare connections.
import { follow } from "./events.js";
import { pageKey } from "./session.js";
import { recall } from "./storage.js";

const listeners = new Map();
const tabs = new BroadcastChannel("souveraine.changes");
let reading;

function tell(hint) {
  for (const listener of [...listeners.keys()]) listener(hint);
}
tabs.onmessage = ({ data }) => tell(data);

function read(signal) {
  if (signal.aborted || recall("key") !== pageKey) return;
  function onFrames(hints) {
    for (const hint of hints) {
      tell(hint);
      tabs.postMessage(hint);
    }
  }
  const stop = follow("changes", {}, { onFrames, whileHidden: true });
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(stop())));
}

function arrange() {
  const isWanted = listeners.size > 0 && (!document.hidden || [...listeners.values()].some(Boolean));
  if (isWanted === Boolean(reading)) return;
  reading?.abort();
  reading = isWanted ? new AbortController() : undefined;
  if (!reading) return;
  const { signal } = reading;
  // Over plain HTTP there are no locks, and each tab reads for itself.
  if (navigator.locks) navigator.locks.request(tabs.name, { signal }, () => read(signal)).catch(() => {});
  else read(signal);
}

document.addEventListener("visibilitychange", () => {
  arrange();
  if (!document.hidden) tell({ account: true });
});

/** Calls `listener` with each hint, until the returned function is called. */
export function onChange(listener, { whileHidden = false } = {}) {
  listeners.set(listener, whileHidden);
  arrange();
  return () => {
    listeners.delete(listener);
    arrange();
  };
}
