// The one way to edit what is stored: only what changed is sent, with what it was, so no save undoes another unseen.
import { patch } from "./api.js";
import { useDraft } from "./hooks.js";
import { useState } from "./ui.js";

const valueAt = (data, name) => name.split(".").reduce((inner, part) => inner?.[part], data) ?? null;
const same = (one, other) => JSON.stringify(one ?? "") === JSON.stringify(other ?? "");

/** Of `{"a.b": {value: 1}}` and "value", `{a: {b: 1}}`. */
function nested(edits, side) {
  const whole = {};
  for (const [name, edit] of Object.entries(edits)) {
    const parts = name.split(".");
    parts.slice(0, -1).reduce((inner, part) => (inner[part] ??= {}), whole)[parts.at(-1)] = edit[side];
  }
  return whole;
}

function typed({ type, value, checked }) {
  if (type === "checkbox") return checked;
  return type === "number" ? (value === "" ? null : Number(value)) : value;
}

/**
 * Edits `loaded`, which is what GET `route` gives. Fields that were not touched follow it as it changes.
 * `send(changes, expected, version)` replaces the PATCH, for a route that takes another shape.
 */
export function useSaving(route, loaded, { send, draftName = route } = {}) {
  const [draft, setDraft] = useDraft(`edit.${draftName}`);
  const [theirs, setTheirs] = useState();
  const edits = draft?.edits ?? {};
  // What has just been saved stands in until the view has loaded again.
  const [sent, setSent] = useState();
  const basis = JSON.stringify([route, loaded]);
  if (sent && sent.basis !== basis) setSent(undefined);
  const stored = (name) =>
    sent?.basis === basis && name in sent.edits ? sent.edits[name].value : valueAt(loaded, name);
  const value = (name) => (name in edits ? edits[name].value : stored(name));

  function set(name, to) {
    setDraft((before) => {
      const { [name]: old, ...others } = before?.edits ?? {};
      const was = old ? old.was : stored(name);
      const isUndone = same(to, was) && same(to, stored(name));
      const all = isUndone ? others : { ...others, [name]: { was, value: to } };
      return Object.keys(all).length
        ? { edits: all, version: before ? before.version : loaded?.version }
        : null;
    });
  }

  /** From here on, the edits stand against what the person has now been shown. */
  function rebase(current) {
    const changed = Object.keys(edits).filter((name) => !same(edits[name].was, valueAt(current, name)));
    setTheirs(Object.fromEntries(changed.map((name) => [name, valueAt(current, name)])));
    const anew = ([name, edit]) => [name, { ...edit, was: valueAt(current, name) }];
    setDraft(
      (now) =>
        now && {
          edits: Object.fromEntries(Object.entries(now.edits).map(anew)),
          version: current?.version ?? "",
        },
    );
  }

  /** What was typed while the save was under way stays a draft. */
  function settle() {
    setSent({ basis, edits: { ...sent?.edits, ...edits } });
    setTheirs(undefined);
    setDraft((now) => {
      const later = Object.entries(now?.edits ?? {})
        .filter(([name, edit]) => !same(edit.value, edits[name]?.value) || !(name in edits))
        .map(([name, edit]) => [name, name in edits ? { ...edit, was: edits[name].value } : edit]);
      return later.length ? { ...now, edits: Object.fromEntries(later) } : null;
    });
  }

  async function save() {
    if (!draft) return;
    const [changes, expected] = [nested(edits, "value"), nested(edits, "was")];
    try {
      await (send
        ? send(changes, expected, draft.version)
        : patch(route, { ...changes, _expected: expected }));
    } catch (error) {
      if (error.isRepeat) return settle();
      if (!("current" in (error.body ?? {}))) throw error;
      rebase(error.body.current);
      throw new Error(
        "This was changed elsewhere while you were editing. Yours is kept: save again to replace it.",
      );
    }
    settle();
  }

  return {
    value,
    set,
    save,
    isChanged: Boolean(draft),
    /** After a refused save, the values that were stored meanwhile, by name. */
    theirs,
    discard: () => (setDraft(null), setTheirs(undefined)),
    /** The attributes of a `Field`. A name with dots reaches into objects. */
    field: (name) => ({
      name,
      value: value(name) ?? "",
      theirs: theirs?.[name] === null ? "" : theirs?.[name],
      onInput: ({ target }) => set(name, typed(target)),
    }),
    check: (name) => ({
      name,
      checked: Boolean(value(name)),
      onInput: ({ target }) => set(name, target.checked),
    }),
  };
}

/** The same, for something new. `add` gets each field of `blank`, and the form is then blank again. */
export function useAdding(route, blank, add) {
  const saving = useSaving(route, blank);
  async function save() {
    const given = Object.keys(blank).map((name) => [name, saving.value(name) ?? undefined]);
    await add(Object.fromEntries(given)).catch((error) => error.isRepeat || Promise.reject(error));
    saving.discard();
  }
  return { ...saving, save };
}
