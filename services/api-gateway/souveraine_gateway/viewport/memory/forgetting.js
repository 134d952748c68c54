// Forgetting and erasing: what would go, the question, and the report of what went.
import { post, request, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html, useEffect, useId, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Loaded } from "../parts/states.js";
import { placeName } from "./places.js";

const list = (items) => html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;
const distinct = (texts) => [...new Set(texts)];

function nameOf({ repository, path }) {
  if (repository === "subconscious") return "Aster's ledgers";
  if (repository === "workspace") return `${path} in the workspace`;
  if (repository === "settings") return `The agent's settings: ${plainly(path.replaceAll("_", " "))}`;
  return repository === "documents" ? plainly(path) : placeName(path);
}

const placesChanged = ({ files }) => distinct(files.filter((file) => file.outcome !== "left").map(nameOf));
const otherRecords = ({ records }) => Object.values(records).reduce((sum, number) => sum + number, 0);

export function Forgetting({ selection, erase: wanted = false, page, onClose }) {
  const route = under(page.agent, "forget");
  const [[erase, setErase], [report, setReport]] = [useState(wanted), useState()];
  const [dialog, title] = [useRef(), useId()];
  useEffect(() => dialog.current.showModal(), []);
  const close = () => dialog.current.close();
  const plan = useLoad(async () => {
    const body = { ...selection, erase, dry_run: true };
    return (await request("POST", route, { body })).json();
  }, [erase]);

  async function carryOut() {
    // The person has seen all that it takes, which is what `force` stands for.
    const done = await post(route, { ...selection, erase, force: true });
    const { fact_ids: ids, commits } = done;
    const undo = async () => {
      await post(under(page.agent, "facts/restore"), { fact_ids: ids, commits });
      await page.report({ text: "The facts are back. The messages stay forgotten." });
    };
    setReport(done);
    await page.report(
      erase
        ? { text: "Erased." }
        : { text: "Forgotten.", undo: ids.length && Object.keys(commits).length ? undo : null },
    );
  }

  function question(found) {
    const isEmpty = !(found.fact_ids.length || found.message_ids.length || found.files.length);
    const isNeedless = isEmpty && !otherRecords(found) && !erase;
    return html`
      ${isEmpty ? html`<p>Nothing that ${page.agent.name} can see holds these words.</p>` : html`<${Going} agent=${page.agent} plan=${found} />`}
      <label class="check">
        <input type="checkbox" checked=${erase} onInput=${(event) => setErase(event.target.checked)} />
        Also erase it from the memory's history and the disk
      </label>
      ${
        erase
          ? html`<p class="problem">This cannot be undone.</p>`
          : !isEmpty &&
            html`<p class="note">Facts and files can be brought back afterwards. Messages cannot.</p>`
      }
      <div class="buttons">
        ${
          found.erase === erase &&
          !isNeedless &&
          html`<${Action} key=${erase} class="primary ${erase ? "grave" : ""}" act=${carryOut}>
            ${erase ? "Erase for good" : "Forget it"}<//>`
        }
        <button onClick=${close}>Cancel</button>
      </div>
    `;
  }

  const heading = report ? (erase ? "Erased" : "Forgotten") : erase ? "Erase this?" : "Forget this?";
  return html`
    <dialog class="card forgetting" ref=${dialog} aria-labelledby=${title} onClose=${onClose}>
      <h2 id=${title} tabindex="-1" autofocus>${heading}</h2>
      ${report ? html`<${Report} report=${report} onClose=${close} />` : html`<${Loaded} from=${plan}>${question}<//>`}
      ${!report && !plan.data && html`<button onClick=${close}>Cancel</button>`}
    </dialog>
  `;
}

function Going({ agent, plan }) {
  const { fact_ids: facts, message_ids: messages, preview } = plan;
  const said = ({ role, text }) => html`<strong>${role === "user" ? "You" : agent.name}:</strong> ${text}`;
  const group = (heading, items, total = items.length) =>
    total > 0 &&
    html`<section>
      <h3>${heading}</h3>
      ${list(total > items.length ? [...items, `and ${total - items.length} more`] : items)}
    </section>`;
  return html`
    <div class="going" tabindex="0" role="group" aria-label="What will go">
      ${group(plural(facts.length, "fact"), preview.facts, facts.length)}
      ${group(`${plural(messages.length, "message")}, whole or in part`, preview.messages.map(said), messages.length)}
      ${group("Its traces in", placesChanged(plan))}
      <${Staying} files=${plan.files} />
    </div>
  `;
}

function Staying({ files }) {
  const left = files.filter((file) => file.outcome === "left");
  const reasons = distinct(left.map((file) => `${nameOf(file)}: ${file.reason}`));
  return left.length > 0 && html`<section><h3>It stays in</h3>${list(reasons)}</section>`;
}

function Report({ report, onClose }) {
  const done = useRef();
  useEffect(() => done.current.focus(), []);
  const amounts = [
    [report.fact_ids.length, "fact"],
    [report.message_ids.length, "message"],
    [report.files.filter((file) => file.outcome !== "left").length, "file"],
    [otherRecords(report), "other record"],
    [report.rewritten_commits, "earlier version"],
  ];
  const taken = amounts.filter(([number]) => number).map((amount) => plural(...amount));
  const copies = report.remaining_copies.map((copy) => plainly(copy.replace(/fact-[0-9a-f]{16}/, "a fact")));
  return html`
    <p>${taken.length ? `It is gone from ${new Intl.ListFormat("en").format(taken)}.` : "Nothing held it."}</p>
    <div class="going" tabindex="0" role="group" aria-label="What remains">
      <${Staying} files=${report.files} />
      <section><h3>Copies may remain in</h3>${list(distinct(copies))}</section>
    </div>
    <button class="primary" ref=${done} onClick=${onClose}>Done</button>
  `;
}
