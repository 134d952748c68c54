import { request } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { chatLink, fileLink, go, link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Field, Form, Heading, Row, Rows, When } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";

const RESULTS = 20;

export const Search = ({ agent, query: { text } }) => html`
  <${Heading} title="Search">By words and by meaning, in the files and in all that was ever said.<//>
  <${Form} class="form inline" role="search" button="Search"
    submit=${(fields) => go(link([agent.id, "memory", "search"], fields))}>
    <${Field} label="Look for" name="text" type="search" defaultValue=${text} required />
  <//>
  ${text && html`<${Results} key=${text} agent=${agent} text=${text} />`}
`;

async function search(kind, agent, query) {
  const response = await request("POST", `${kind}/search`, {
    body: { agent_id: agent.id, query, limit: RESULTS },
  });
  return { hits: await response.json(), notice: response.headers.get("X-Souveraine-Search-Notice") };
}

function Results({ agent, text }) {
  const found = useLoad(() => Promise.all(["passages", "messages"].map((kind) => search(kind, agent, text))));
  const hit = (text, about) => html`<${Row} about=${about}><p class="verbatim excerpt">${text}</p><//>`;
  const passage = ({ passage: { text, file_name: path, created_at: date } }) =>
    hit(
      text,
      path ? html`<a href=${fileLink(agent, path)}>${path}</a>` : html`Passage · <${When} date=${date} />`,
    );
  const message = (said) => {
    const speaker =
      said.name ?? { user_message: "You", assistant_message: agent.name }[said.message_type] ?? "System";
    const where = html`<a href=${chatLink(agent, said.conversation_id)}>Open the conversation</a>`;
    return hit(said.content, html`${speaker} · <${When} date=${said.created_at} /> · ${where}`);
  };
  const group = (title, { hits }, show) =>
    hits.length > 0 && html`<h3>${title}</h3><${Rows} of=${hits}>${show}<//>`;
  return html`
    <${Loaded} from=${found}>
      ${([kept, said]) => html`
        ${said.notice && html`<p class="note">${said.notice}</p>`}
        ${group("In memory", kept, passage)} ${group("In conversations", said, message)}
        ${!kept.hits.length && !said.hits.length && html`<${Empty} title="Nothing found">Try other words.<//>`}
      `}
    <//>
  `;
}
