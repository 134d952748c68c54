import { get, under } from "../lib/api.js";
import { count, moment, sentence, words } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Empty, Loaded, Problem } from "../parts/states.js";

const entry = ({ date, content }) => html`<${Row} about=${date && moment(date)}>${content}<//>`;

const ledger = ({ name, description, entries, problem }) => html`
  <li key=${name}>
    <details class="entry">
      <summary>
        <span class="row-text"><strong>${sentence(words(name))}</strong><small>${description}</small></span>
        <${Tag} tone=${entries.length ? "accent" : ""}>${count(entries.length)}<//>
      </summary>
      ${
        entries.length
          ? html`<${Rows} of=${entries.toReversed()}>${entry}<//>`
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
