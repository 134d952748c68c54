import { get, remove, under } from "../lib/api.js";
import { passName } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { fileLink } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action, Heading, Row, Rows, Tag, When } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/states.js";

const BOXES = [
  { name: "intrusive", title: "Pressing", empty: "Nothing is pressing." },
  { name: "pending", title: "Waiting", empty: "No thought is waiting." },
  { name: "sent", title: "Surfaced", empty: "No thought has surfaced yet." },
];
const TONES = { high: "bad", medium: "warn" };

export function Inbox({ agent }) {
  const inbox = useLive(() => get(under(agent, "inbox")));
  const dismiss = (id) => remove(under(agent, "inbox", id)).then(inbox.reload);
  const thought = ({ id, content, source, priority, date }) => html`
    <${Row} side=${html`<${Action} class="quiet" act=${() => dismiss(id)}>Dismiss<//>`} key=${id}
      about=${html`<${Tag} tone=${TONES[priority]}>${priority}<//>
        ${date ? html`${passName(source)} · <${When} date=${date} />` : "Written by hand"}`}>
      <p class="thought verbatim">${content}</p>
    <//>
  `;
  const box = ({ name, title, empty }) => html`
    <section aria-label=${title}>
      <h3>${title} <a href=${fileLink(agent, `subconscious/${name}.md`)}>Open the file</a></h3>
      ${
        inbox.data[name].length
          ? html`<${Rows} of=${inbox.data[name]}>${thought}<//>`
          : html`<p class="note">${empty}</p>`
      }
    </section>
  `;
  return html`
    <${Heading} title="Inbox">Thoughts from the background. One surfaces each turn, the most urgent first.<//>
    <${Loaded} from=${inbox}>
      ${({ problems }) => [problems.map((problem) => html`<${Problem} error=${problem} />`), BOXES.map(box)]}
    <//>
  `;
}
