import { get, post, under } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useDraft, useLive, usePages } from "../lib/hooks.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Adding, Field, Form, Heading, More, Rows } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Correcting, Fact, undoing } from "./fact.js";
import { Forgetting } from "./forgetting.js";
import { patternOf } from "./marked.js";
import { Outcome } from "./outcome.js";
import { Suggestions } from "./suggestions.js";

const TYPING_MS = 250;
const KINDS = {
  current: { label: "Current", query: { status: "current" } },
  pinned: { label: "Pinned", query: { pinned: true } },
  active: { label: "In every prompt", query: { status: "active" } },
  archived: { label: "Archived", query: { status: "archived" } },
  retired: { label: "Outdated", query: { status: "retired" } },
};

function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(setSettled, TYPING_MS, value);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function Facts({ agent, query }) {
  const route = under(agent, "facts");
  const [kind, setKind] = useState(query.status === "retired" ? "retired" : "current");
  const [typed, setTyped] = useState(query.search ?? "");
  const search = useSettled(typed.trim());
  const facts = usePages(route, { ...KINDS[kind].query, search, order_by: "stated_at", order: "desc" });
  const counts = useLive(() => get(`${route}/count`));
  const [[outcome, setOutcome], [forgetting, setForgetting]] = [useState(), useState()];
  // Kept here, so that a correction outlasts a fact that is changed elsewhere or filtered out.
  const [drafts, setDrafts] = useDraft(`facts.${agent.id}`);

  const page = {
    agent,
    drafts: drafts ?? {},
    setDraft: (id, draft) => setDrafts((before) => ({ ...before, [id]: draft })),
    forget: setForgetting,
    async report(happened) {
      await Promise.all([facts.reload(), counts.reload()]);
      setOutcome(happened);
    },
  };

  async function add({ text }) {
    const fact = await post(route, { text });
    await page.report(
      fact.created
        ? { text: `Added: ${fact.text}`, undo: undoing(page, fact) }
        : { text: `${agent.name} knows that already.` },
    );
  }

  const totals = counts.data && { ...counts.data, current: counts.data.active + counts.data.archived };
  const isBare = totals?.current + totals?.retired === 0 && !typed && kind === "current";
  const option = ([name, { label }]) => [name, totals ? `${label} (${count(totals[name])})` : label];
  const pattern = patternOf(search.split(/\s+/).filter(Boolean));
  const unlisted = ([id, draft]) =>
    draft &&
    facts.data?.every((fact) => fact.id !== id) &&
    html`<div key=${id} class="card"><${Correcting} id=${id} page=${page} /></div>`;
  const empty =
    search || kind !== "current"
      ? html`<${Empty} title="No such facts">Try other words, or show another kind.<//>`
      : html`<${Empty} title="No facts yet">${agent.name} learns them as you talk. You can also add one above.<//>`;
  return html`
    <${Heading} title="What ${agent.name} knows">Each fact shows where it came from. What you correct here wins.<//>
    <${Form} class="form inline" button="Add" clears submit=${add}>
      <${Field} label="Add a fact" name="text" required maxlength="2000" autocomplete="off"
        placeholder="Is allergic to peanuts" />
    <//>
    <${Adding} title="Forget or erase something by its words" button="See what would go"
      submit=${({ text }) => setForgetting({ selection: { text } })}>
      <${Field} label="Words" name="text" required autocomplete="off"
        hint="Every sentence that holds them goes, from facts, conversations, notes and documents." />
    <//>
    <${Suggestions} page=${page} />
    <div class="filters" role="search" hidden=${isBare}>
      <${Field} label="Filter" type="search" value=${typed} onInput=${(event) => setTyped(event.target.value)} />
      <${Field} label="Show" options=${Object.fromEntries(Object.entries(KINDS).map(option))} value=${kind}
        onInput=${(event) => setKind(event.target.value)} />
    </div>
    ${Object.entries(page.drafts).map(unlisted)}
    <${Loaded} from=${facts} empty=${empty}>
      ${(all) => html`<${Rows} of=${all}>
        ${(fact) => html`<${Fact} key=${fact.id} fact=${fact} pattern=${pattern} page=${page} />`}
      <//>`}
    <//>
    <${More} pages=${facts} />
    ${forgetting && html`<${Forgetting} ...${forgetting} page=${page} onClose=${() => setForgetting()} />`}
    <${Outcome} of=${outcome} onClose=${() => setOutcome()} />
  `;
}
