// What this browser keeps between visits: the key and unsent drafts.
const PREFIX = "souveraine.";

export const recall = (name) => JSON.parse(localStorage.getItem(PREFIX + name));

export function keep(name, value) {
  try {
    if (value) localStorage.setItem(PREFIX + name, JSON.stringify(value));
    else localStorage.removeItem(PREFIX + name);
  } catch {
    // Past the browser's quota, a draft lasts only as long as its page.
  }
}

export function forgetAll() {
  for (const name of Object.keys(localStorage)) if (name.startsWith(PREFIX)) localStorage.removeItem(name);
}
