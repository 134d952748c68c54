import { under } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { usePages } from "../lib/hooks.js";
import { chatLink } from "../lib/route.js";
import { html, useEffect, useState } from "../lib/ui.js";
import { Marked, patternOf } from "../memory/marked.js";
import { More, Tag } from "../parts/controls.js";
import { Icon } from "../parts/icon.js";
import { Loaded } from "../parts/states.js";
import { current } from "../parts/tabs.js";

const TYPING_MS = 200;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const month = new Intl.DateTimeFormat(undefined, { month: "short", year: "numeric" });

function briefly(date) {
  const [then, now] = [new Date(date), new Date()];
  if (then.toDateString() === now.toDateString()) return clock.format(then);
  return (then.getFullYear() === now.getFullYear() ? day : month).format(then);
}

export const titleOf = ({ id, title }) =>
  title ?? (id === "default" ? "Main conversation" : "New conversation");

export function ConversationList({ agent, id, list }) {
  const [typed, setTyped] = useState("");
  const [search, setSearch] = useState();
  const [archived, setArchived] = useState(false);
  const pages = usePages(under(agent, "conversations"), { search, archived });
  useEffect(() => {
    const timer = setTimeout(() => setSearch(typed.trim() || undefined), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  const pattern = search && patternOf(search.split(/\s+/));
  const entry = (one) => html`
    <li key=${one.id}>
      <a href=${chatLink(agent, one.id, one.message_id)} aria-current=${current(one.id === id)} onClick=${list.leave}>
        <strong><${Marked} text=${titleOf(one)} pattern=${pattern} /></strong>
        <time datetime=${one.last_message_at} title=${moment(one.last_message_at)}>${briefly(one.last_message_at)}</time>
        <small>
          ${one.waiting && html`<${Tag}>waits for you<//> `}${search && one.archived && html`<${Tag}>archived<//> `}
          ${one.preview ? html`<${Marked} text=${one.preview} pattern=${pattern} />` : "Nothing said yet"}
        </small>
      </a>
    </li>
  `;
  const empty = html`<p class="note">${search ? "No conversation has those words." : "Nothing is archived."}</p>`;
  return html`
    <nav class="conversations ${search ? "found" : ""}" aria-label="Conversations">
      <div class="field">
        <input type="search" aria-label="Search conversations" placeholder="Search conversations" maxlength="500"
          value=${typed} onInput=${(event) => setTyped(event.target.value)} />
        <button class="round" aria-label="Close the list" onClick=${list.toggle}><${Icon} name="close" /></button>
      </div>
      <div class="scroll">
        <${Loaded} from=${pages} empty=${empty}>${(all) => html`<ul>${all.map(entry)}</ul>`}<//>
        <${More} pages=${pages} />
      </div>
      ${
        !search &&
        html`<button class="quiet" onClick=${() => setArchived(!archived)}>
          ${archived ? "Show current conversations" : "Show archived conversations"}
        </button>`
      }
    </nav>
  `;
}
