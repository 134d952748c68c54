import { get, getAll, under } from "../lib/api.js";
import { percent, plural, sentence, words } from "../lib/format.js";
import { useLoad, useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Heading, Row, Rows, Tag } from "../parts/controls.js";
import { Markdown } from "../parts/markdown.js";
import { Empty, Loaded, Problem } from "../parts/states.js";
import { Belief, beliefLink, signed, ValencePlot } from "./belief.js";

const PLOTTED = 6;

export const Beliefs = ({ agent, query: { topic } }) =>
  topic
    ? html`<${Belief} key=${topic} agent=${agent} topic=${topic} />`
    : html`<${AllBeliefs} agent=${agent} />`;

function AllBeliefs({ agent }) {
  const beliefs = useLive(() => getAll(under(agent, "beliefs")));
  const { data: snapshot, error } = useLive(() => get(under(agent, "snapshot")));
  const empty = html`
    <${Empty} title="No beliefs yet">
      ${
        agent._souveraine?.beliefs_enabled
          ? "They form when a conversation or a document brings evidence."
          : html`They are off for ${agent.name}.
              Switch them on under <a href=${link([agent.id, "mind", "passes"])}>Passes</a>.`
      }
    <//>
  `;
  const row = ({ topic, text, valence, confidence, evidence_count: pieces }) => html`
    <${Row} key=${topic} about="${percent(confidence)} confident · ${plural(pieces, "piece")} of evidence"
      side=${html`<${Tag} tone=${valence < 0 ? "bad" : "good"}>${signed(valence)}<//>`}>
      <a href=${beliefLink(agent, topic)}>${sentence(words(topic))}</a>
      <p>${text}</p>
    <//>
  `;
  return html`
    <${Heading} title="Beliefs">They move on evidence, never on pressure. From −1, against, to +1, in favour.<//>
    ${[error, ...(snapshot?.problems ?? [])].map((problem) => html`<${Problem} error=${problem} />`)}
    <${Loaded} from=${beliefs} empty=${empty}>
      ${(all) => html`<${Strongest} agent=${agent} beliefs=${all.slice(0, PLOTTED)} /><${Rows} of=${all}>${row}<//>`}
    <//>
    ${snapshot?.text && html`<h3>How ${agent.name} sees itself</h3><${Markdown} text=${snapshot.text} />`}
  `;
}

function Strongest({ agent, beliefs }) {
  const inFull = ({ topic }) => get(under(agent, "beliefs", topic));
  const histories = useLoad(() => Promise.all(beliefs.map(inFull)), [JSON.stringify(beliefs)]);
  return html`<${Loaded} from=${histories}>${(all) => html`<${ValencePlot} beliefs=${all} />`}<//>`;
}
