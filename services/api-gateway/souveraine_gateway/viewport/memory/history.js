import { get, post, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { plural } from "../lib/format.js";
import { useLive, usePages } from "../lib/hooks.js";
import { fileLink, historyLink } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action, Heading, More, Rows, Tag, When } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Outcome } from "./outcome.js";
import { placeName } from "./places.js";

const LINE_KINDS = { "+": "ins", "-": "del" };
const NO_NEWLINE = "\\ No newline at end of file";
const MOST_LINES = 2000;

export const History = ({ agent, query: { path } }) => html`
  <${Heading} title=${path ? `History of ${placeName(path)}` : "Who changed what"}>
    Every change is a signed commit, and a restore is one more. ${" "}
    ${path && html`<a href=${historyLink(agent)}>Show every file</a>`}
  <//>
  <${Commits} key=${path} agent=${agent} path=${path} />
`;

function Commits({ agent, path }) {
  const commits = usePages(under(agent, "memory/history"), { path });
  const [outcome, setOutcome] = useState();

  async function restore(commit, path) {
    const { changes } = await post(under(agent, "memory/restore"), { commit, path });
    await commits.reload();
    setOutcome({
      text: changes.length ? `Restored ${placeName(path)}.` : "That is how it is now, so nothing changed.",
    });
  }

  const commit = (found) =>
    html`<${Commit} key=${found.id} commit=${found} agent=${agent} path=${path} restore=${restore} />`;
  return html`
    <${Loaded} from=${commits} empty=${html`<${Empty} title="No changes">Nothing has been written at this path.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${commit}<//>`}
    <//>
    <${More} pages=${commits} />
    <${Outcome} of=${outcome} onClose=${() => setOutcome()} />
  `;
}

const summaryOf = ({ summary }) =>
  plainly(summary.replace(/^(Restore .*) from [0-9a-f]{10}$/, "$1").replace(/\S+\/\S+$/, placeName));

function Commit({ commit, ...shared }) {
  const [open, setOpen] = useState(false);
  const pushed = commit.accepted.map(({ author, summary }) => ` · ${author}: ${summary}`);
  return html`
    <li>
      <details class="entry" onToggle=${(event) => setOpen(event.target.open)}>
        <summary>
          <span class="row-text">
            <span>${summaryOf(commit)}</span>
            <small><${When} date=${commit.date} /> · ${plural(commit.changes.length, "file")}${pushed}</small>
          </span>
          <${Tag} tone=${commit.author === "Aster" ? "accent" : ""}>${commit.author}<//>
        </summary>
        ${open && html`<${Diff} commit=${commit.id} ...${shared} />`}
      </details>
    </li>
  `;
}

function Diff({ agent, commit, path, restore }) {
  const diff = useLive(() => get(under(agent, "memory/diff"), { to: commit, path }));
  const restoring = (at, file, label) =>
    html`<${Action} act=${() => restore(at, file)} confirm="Restore ${placeName(file)}? What it holds now stays in the history.">${label}<//>`;
  const change = ({ path: file, change: kind, patch, restorable }) => html`
    <section class="change">
      <header class="buttons">
        <a href=${fileLink(agent, file)}>${placeName(file)}</a>
        ${!restorable && html`<${Tag} tone="warn">protected<//>`}
        ${restorable && kind !== "added" && diff.data.from && restoring(diff.data.from, file, "Restore as before")}
        ${restorable && kind !== "deleted" && restoring(commit, file, "Restore as after")}
      </header>
      <${Patch} text=${patch ?? ""} />
    </section>
  `;
  return html`<${Loaded} from=${diff}>${({ changes }) => changes.map(change)}<//>`;
}

function Patch({ text }) {
  const lines = text
    .slice(Math.max(0, text.search(/^@@/m)))
    .trimEnd()
    .split("\n")
    .filter((line) => line !== NO_NEWLINE);
  return html`
    <pre class="patch">
      ${lines.slice(0, MOST_LINES).map((line) => html`<${LINE_KINDS[line[0]] ?? "span"}>${line}<//>`)}
      ${lines.length > MOST_LINES && html`<span>… and ${plural(lines.length - MOST_LINES, "more line")}</span>`}
    </pre>
  `;
}
