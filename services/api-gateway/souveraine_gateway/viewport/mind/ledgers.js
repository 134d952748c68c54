import { get, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { count, moment, sentence, words } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Empty, Loaded, Problem } from "../parts/states.js";

/** Faults are in the server's words, and everything else in Aster's. */
const entryOf =
  (name) =>
  ({ date, written_at: written, content }) =>
    html`<${Row} about=${written ? moment(written) : date}>${name === "infrastructure" ? plainly(content) : content}<//>`;

const ledger = ({ name, description, entries, problem }) => html`
  <li key=${name}>
    <details class="entry">
      <summary>
        <span class="row-text"><strong>${sentence(words(name))}</strong><small>${description}</small></span>
        <${Tag} tone=${entries.length ? "accent" : ""}>${count(entries.length)}<//>
      </summary>
      ${
        entries.length
          ? html`<${Rows} of=${entries.toReversed()}>${entryOf(name)}<//>`
          : html`<p class="note">No entries yet.</p>`
      }
    </details>
    <${Problem} error=${problem} />
  </li>
`;

export function Ledgers({ agent }) {
  const ledgers = useLive(() => get(under(agent, "ledgers")));
  return html`
    <${Heading} title="Ledgers">What Aster, the subconscious, writes down as she reviews each reply.<//>
    <${Loaded} from=${ledgers} empty=${html`<${Empty} title="No ledgers">Aster keeps none for this agent.<//>`}>
      ${(all) => html`<${Rows} of=${all}>${ledger}<//>`}
    <//>
  `;
}
