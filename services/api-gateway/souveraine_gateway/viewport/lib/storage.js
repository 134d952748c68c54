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

/** Images are too large for local storage. Where IndexedDB is refused, they last only as long as their page. */
const inLargeStore = (work) =>
  new Promise((resolve, reject) => {
    const opening = indexedDB.open(`${PREFIX}large`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("values");
    opening.onerror = reject;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("values", "readwrite");
      const asked = work(transaction.objectStore("values"));
      transaction.oncomplete = () => resolve(asked.result);
      transaction.onabort = reject;
      opening.result.close();
    };
  }).catch(() => undefined);

export const recallLarge = (name) => inLargeStore((store) => store.get(name));
export const keepLarge = (name, value) =>
  inLargeStore((store) => (value ? store.put(value, name) : store.delete(name)));

export async function forgetAll() {
  for (const name of Object.keys(localStorage)) if (name.startsWith(PREFIX)) localStorage.removeItem(name);
  await inLargeStore((store) => store.clear());
}
