import { get } from "./api.js";
import { keep, recall } from "./storage.js";
import { useEffect, useRef, useState } from "./ui.js";

const REFRESH_MS = 4000;
const PAGE = 50;

/** Loads at first and when `needs` change. What was loaded stays until the newest request is answered. */
export function useLoad(load, needs = []) {
  const [state, setState] = useState({});
  const newest = useRef();
  async function reload() {
    const asked = (newest.current = load());
    const outcome = await asked.then(
      (data) => ({ data, error: undefined }),
      (error) => ({ error }),
    );
    if (asked === newest.current) setState((before) => ({ ...before, ...outcome }));
  }
  useEffect(() => void reload(), needs);
  return { ...state, reload };
}

/** The same, for what the background changes: it is loaded again for as long as it is in sight. */
export function useWatch(load) {
  const loaded = useLoad(load);
  useEffect(() => {
    if (!loaded.data && !loaded.error) return;
    // Each answer starts the next wait, so a slow server is never asked twice at once.
    const timer = setInterval(() => {
      if (document.hidden) return;
      clearInterval(timer);
      loaded.reload();
    }, REFRESH_MS);
    return () => clearInterval(timer);
  }, [loaded.data, loaded.error]);
  return loaded;
}

/** A list that grows by a page at each `more()`, which is undefined at the end. */
export function usePages(path, query) {
  const page = (after) => get(path, { ...query, after, limit: PAGE });
  const first = useLoad(page);
  const [later, setLater] = useState([]);
  const data = first.data?.concat(...later);
  const last = later.at(-1) ?? first.data;
  return {
    data,
    error: first.error,
    reload: () => first.reload().then(() => setLater([])),
    more: last?.length === PAGE ? async () => setLater([...later, await page(data.at(-1).id)]) : undefined,
  };
}

/** Something that a person sets off, which may take time and may fail. */
export function useAction(act) {
  const [state, setState] = useState({});
  async function run(...given) {
    setState({ busy: true });
    try {
      await act(...given);
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, run };
}

/** State that outlasts a reload. Null clears it. */
export function useDraft(name) {
  const [draft, setDraft] = useState(() => recall(name));
  const change = (value) => {
    keep(name, value);
    setDraft(value);
  };
  return [draft, change];
}
