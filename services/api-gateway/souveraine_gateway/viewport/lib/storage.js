// What this browser keeps: the key and choices, for all its tabs, and each tab's own unsent drafts.
const PREFIX = "souveraine.";
const LARGE_KEPT_MS = 30 * 86_400_000;

function shelf(storage) {
  const read = (name) => JSON.parse(storage.getItem(PREFIX + name));
  function write(name, value) {
    try {
      if (value) storage.setItem(PREFIX + name, JSON.stringify(value));
      else storage.removeItem(PREFIX + name);
    } catch {
      // Past the browser's quota, a value lasts only as long as its page.
    }
  }
  function clear() {
    for (const name of Object.keys(storage)) if (name.startsWith(PREFIX)) storage.removeItem(name);
  }
  return [read, write, clear];
}

export const [recall, keep, clearBrowser] = shelf(localStorage);
export const [recallInTab, keepInTab, clearTab] = shelf(sessionStorage);

/** Not randomUUID, which a page served over plain HTTP lacks. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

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

/** IndexedDB is shared, so its keys name the tab. They start with its age, to find what closed tabs left. */
function ofThisTab(name) {
  if (!recallInTab("tab")) keepInTab("tab", [Date.now(), newId()]);
  return [...(recallInTab("tab") ?? []), name];
}

export const recallLarge = (name) => inLargeStore((store) => store.get(ofThisTab(name)));
export const keepLarge = (name, value) =>
  inLargeStore((store) => {
    store.delete(IDBKeyRange.upperBound([Date.now() - LARGE_KEPT_MS]));
    return value ? store.put(value, ofThisTab(name)) : store.delete(ofThisTab(name));
  });
export const clearLarge = () => inLargeStore((store) => store.clear());
