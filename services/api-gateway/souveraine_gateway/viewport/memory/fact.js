// One fact, with what a person can do to it. `page` is what the list of facts shares with its rows.
import { patch, post, under } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Action, Field, Form, Tag } from "../parts/controls.js";
import { Marked } from "./marked.js";
import { day, Origin } from "./origin.js";

/** Removes a fact, and brings back what it replaced. */
export const undoing = (page, fact) => async () => {
  const back = await post(under(page.agent, "facts", fact.id, "undo"));
  const texts = back.map((each) => each.text).join(" ");
  await page.report({ text: texts ? `True again: ${texts}` : `Removed: ${fact.text}` });
};

export function Fact({ fact, pattern, page }) {
  const [isOpen, setOpen] = useState(false);
  const isRetired = fact.status === "retired";
  const opener = useRef();
  const startCorrecting = () => page.setDraft(fact.id, { was: fact.text, text: fact.text });
  if (page.drafts[fact.id]) {
    const refocus = () => requestAnimationFrame(() => opener.current?.focus());
    return html`<li class="fact"><${Correcting} id=${fact.id} page=${page} onCancel=${refocus} /></li>`;
  }

  async function pin() {
    await patch(under(page.agent, "facts", fact.id), { pinned: !fact.pinned });
    await page.report();
  }

  // A line without a date never leaves the prompt, so a pin would do nothing for it.
  const mayPin = !isRetired && (fact.day || fact.status !== "active");
  return html`
    <li class="fact ${isRetired ? "retired" : ""}">
      <div class="row-text">
        <p class="fact-text"><${Marked} text=${fact.text} pattern=${pattern} /> <${Standing} fact=${fact} /></p>
        <small><${Origin} agent=${page.agent} fact=${fact} /></small>
        ${fact.replaced_by && html`<small>Now: ${fact.replaced_by.text}</small>`}
        ${!isRetired && html`<${Earlier} agent=${page.agent} facts=${fact.replaces} />`}
      </div>
      ${
        !fact.protected &&
        html`<div class="buttons fact-actions">
          ${!isRetired && html`<button class="quiet" ref=${opener} onClick=${startCorrecting}>Correct</button>`}
          ${mayPin && html`<${Action} class="quiet" act=${pin}>${fact.pinned ? "Unpin" : "Pin"}<//>`}
          <button class="quiet" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>More</button>
        </div>`
      }
      ${isOpen && html`<${Removals} fact=${fact} page=${page} />`}
    </li>
  `;
}

function Standing({ fact: { status, pinned, outdated_since: since, protected: isProtected } }) {
  if (status === "retired") return html`<${Tag}>${since ? `until ${day(since)}` : "merged"}<//>`;
  return html`
    ${pinned && html`<${Tag} tone="accent">${status === "active" ? "pinned" : "pinned, waiting for room"}<//>`}
    ${!pinned && status === "archived" && html`<${Tag}>archived<//>`}
    ${isProtected && html`<${Tag} tone="warn">read-only<//>`}
  `;
}

function Earlier({ agent, facts: [last, ...older] }) {
  const line = (fact) => html`
    <small class="earlier">
      ${fact.outdated_since ? html`Replaced <del>${fact.text}</del>` : `Includes “${fact.text}”`} ${" · "}
      <${Origin} agent=${agent} fact=${fact} />
    </small>
  `;
  return html`
    ${last && line(last)}
    ${
      older.length > 0 &&
      html`<details class="earlier"><summary>${plural(older.length, "earlier fact")}</summary>${older.map(line)}</details>`
    }
  `;
}

function Removals({ fact, page }) {
  const forget = (erase) => () => page.forget({ selection: { fact_ids: [fact.id] }, erase });
  const undo = undoing(page, fact);

  async function remove() {
    await undo();
    const addAgain = async () => {
      await post(under(page.agent, "facts"), { text: fact.text, pinned: fact.pinned });
      await page.report({ text: `Added again: ${fact.text}` });
    };
    await page.report({ text: `Removed: ${fact.text}`, undo: addAgain });
  }

  const [label, act, effect] =
    fact.status === "retired"
      ? ["Make true again", undo, "Puts it back among the current facts."]
      : fact.replaces.length
        ? ["Undo this change", undo, "Removes it, and brings back what it replaced."]
        : ["Remove", remove, "Takes it off this list. What was said in conversations stays."];
  return html`
    <div class="removals">
      <div><${Action} act=${act}>${label}<//></div>
      <small>${effect}</small>
      <button onClick=${forget(false)}>Forget</button>
      <small>Hides it from ${page.agent.name}, with the messages that told of it.</small>
      <button class="danger" onClick=${forget(true)}>Erase</button>
      <small>The same, and wipes it from the history and the disk for good.</small>
    </div>
  `;
}

export function Correcting({ id, page, onCancel }) {
  const { was, text } = page.drafts[id];
  const [isGone, setGone] = useState(false);
  const holder = useRef();
  useEffect(() => holder.current.querySelector("input").focus(), []);
  const cancel = () => (page.setDraft(id, undefined), onCancel?.());

  async function save() {
    const route = under(page.agent, "facts");
    const fact = await (isGone ? post(route, { text }) : patch(`${route}/${id}`, { text })).catch((error) => {
      if (error.isRepeat) return;
      if (error.status !== 404) throw error;
      setGone(true);
      throw new Error("That fact was changed or removed elsewhere. You can add yours as a new one.");
    });
    page.setDraft(id, undefined);
    const isChanged = fact && fact.id !== id && fact.created !== false;
    await page.report(isChanged ? { text: `Saved: ${fact.text}`, undo: undoing(page, fact) } : undefined);
  }

  return html`
    <div class="correcting" ref=${holder} onKeyDown=${(event) => event.key === "Escape" && cancel()}>
      <${Form} class="form inline" button=${isGone ? "Add as a new fact" : "Save"} done="" submit=${save}>
        <${Field} label="What is true instead" required autocomplete="off" value=${text}
          onInput=${(event) => page.setDraft(id, { was, text: event.target.value })} />
      <//>
      <small>Was: ${was} · <button class="quiet" onClick=${cancel}>Cancel</button></small>
    </div>
  `;
}
