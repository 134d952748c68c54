import { get } from "./api.js";
import { onChange } from "./changes.js";
import { keepInTab, recallInTab } from "./storage.js";
import { createContext, useContext, useEffect, useRef, useState } from "./ui.js";

const PAGE = 50;
const REST_MS = 400;
const GONE = [401, 403, 404];

/** The id of the agent whose page this is. Views inside it pass over changes to other agents. */
export const Watched = createContext();

/** Loads at first and when `needs` change. An answer is shown unless a later request's is, or `needs` have changed. */
export function useLoad(load, needs = []) {
  const [state, setState] = useState({});
  const [newest, loader, asked, outdated] = [useRef(), useRef(), useRef(0), useRef(0)];
  loader.current = load;
  async function ask(number) {
    const outcome = await Promise.resolve(loader.current()).then(
      (data) => ({ data, error: undefined }),
      (error) => (GONE.includes(error.status) ? { data: undefined, error } : { error }),
    );
    if (number <= outdated.current) return;
    outdated.current = number;
    setState((before) => ({ ...before, ...outcome }));
  }
  async function reload() {
    newest.current = ask(++asked.current);
    // If it is overtaken, whoever waits for this reload still wants to go on with fresh data in place.
    for (let last; last !== newest.current;) await (last = newest.current);
  }
  useEffect(() => {
    outdated.current = asked.current;
    reload();
  }, needs);
  return { ...state, reload };
}

/** Calls `reload` when something may have changed. Hints that come during a call make one more, after a rest. */
export function useChanges(reload) {
  const agentId = useContext(Watched);
  useEffect(() => {
    let isStale, isBusy, isGone;
    async function catchUp() {
      isBusy = true;
      while (isStale && !isGone) {
        isStale = false;
        await reload();
        await new Promise((resolve) => setTimeout(resolve, REST_MS));
      }
      isBusy = false;
    }
    const stop = onChange((hint) => {
      if (document.hidden || (agentId && !hint.account && !hint.agent_ids?.includes(agentId))) return;
      isStale = true;
      if (!isBusy) catchUp();
    });
    return () => ((isGone = true), stop());
  }, [agentId]);
}

/** As `useLoad`, and again whenever the server says that something has changed. `load` must only read. */
export function useLive(load, needs = []) {
  const loaded = useLoad(load, needs);
  useChanges(loaded.reload);
  return loaded;
}

/** A live list that grows by a page at each `more()`, which is undefined at the end. */
export function usePages(path, query) {
  const list = JSON.stringify([path, query]);
  const shown = useRef();
  if (shown.current?.list !== list) shown.current = { list, pages: 1 };
  async function load() {
    const items = [];
    for (let pages = 1; ; pages++) {
      const page = await get(path, { ...query, after: items.at(-1)?.id, limit: PAGE });
      items.push(...page);
      if (page.length < PAGE || pages >= shown.current.pages) return { items, isFull: page.length >= PAGE };
    }
  }
  const { data, error, reload } = useLive(load, [list]);
  const more = () => (shown.current.pages++, reload());
  return { data: data?.items, error, reload, more: data?.isFull ? more : undefined };
}

/** Something that a person sets off, which may take time and may fail. `done` holds from its success to `reset`. */
export function useAction(act) {
  const [state, setState] = useState({});
  async function run(...given) {
    setState({ busy: true });
    try {
      await act(...given);
      setState({ done: true });
    } catch (error) {
      setState(error.isRepeat ? { done: true } : { error });
    }
  }
  return { ...state, run, clear: () => setState({}), reset: () => setState((now) => (now.done ? {} : now)) };
}

/** State of this user and this tab that outlasts a reload. Null clears it, and a function gets the present value. */
export function useDraft(name) {
  const [, redraw] = useState();
  const held = useRef();
  if (held.current?.name !== name) held.current = { name, value: recallInTab(name) };
  const draft = held.current;
  function change(to) {
    draft.value = typeof to === "function" ? to(draft.value) : to;
    keepInTab(name, draft.value);
    redraw({});
  }
  return [draft.value, change];
}
