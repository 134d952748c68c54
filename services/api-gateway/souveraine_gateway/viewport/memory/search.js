import { request } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { useLive } from "../lib/hooks.js";
import { chatLink, go, link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Field, Form, Heading, Row, Rows, When } from "../parts/controls.js";
import { Empty, Loaded } from "../parts/states.js";
import { Marked, patternOf } from "./marked.js";
import { documentLink, placeLink, placeName } from "./places.js";

const RESULTS = 30;
const EXCERPT = 360;

export const Search = ({ agent, query: { text } }) => html`
  <${Heading} title="Search">By words and by meaning, in facts, documents, files and all that was ever said.<//>
  <${Form} class="form inline" role="search" button="Search"
    submit=${(fields) => go(link([agent.id, "memory", "search"], fields))}>
    <${Field} key=${text} label="Look for" name="text" type="search" defaultValue=${text} required />
  <//>
  ${text && html`<${Results} key=${text} agent=${agent} text=${text} />`}
`;

async function search(kind, agent, query) {
  const response = await request("POST", `${kind}/search`, {
    body: { agent_id: agent.id, query, limit: RESULTS, only_matches: true },
  });
  return { hits: await response.json(), notice: response.headers.get("X-Souveraine-Search-Notice") };
}

/** A file's words, without what the server keeps beside them: a belief's records, and the dates of facts. */
function wordsOf(path, text) {
  const prose = path.startsWith("beliefs/")
    ? text
        .replaceAll(/^## \d{4}-\d\d-\d\dT.*$|^- (?!reason:|quote:|text:)[a-z_]+: .*$/gm, "")
        .replaceAll(/^- (reason|quote|text): |^## /gm, "")
    : text.replaceAll(/^- \[\d{4}-\d\d-\d\d\] /gm, "");
  return prose.replaceAll(/\n\s*\n/g, "\n").trim();
}

/** The lines that hold a match, cut to a stretch that starts shortly before the first. */
function excerpt(text, pattern) {
  const lines = text.split("\n").filter((line) => pattern?.test(line));
  const relevant = lines.length ? [...new Set(lines)].join("\n") : text;
  const first = relevant.length > EXCERPT && pattern ? relevant.search(pattern) : 0;
  const start = first > EXCERPT / 2 ? first - EXCERPT / 4 : 0;
  const stretch = relevant.slice(start, start + EXCERPT).toWellFormed();
  return (
    (start ? `…${stretch.replace(/^\S{0,20}\s/, "")}` : stretch) +
    (relevant.length > start + EXCERPT ? "…" : "")
  );
}

function hit(text, found, about) {
  const pattern = patternOf(found, { whole: true });
  return (
    text &&
    html`<${Row} about=${html`${about}${!pattern && " · similar in meaning"}`}>
      <p class="verbatim"><${Marked} text=${excerpt(text, pattern)} pattern=${pattern} /></p>
    <//>`
  );
}

function Results({ agent, text }) {
  const found = useLive(() => Promise.all(["passages", "messages"].map((kind) => search(kind, agent, text))));

  function passage({ passage: kept, matched_words: matched }) {
    const { file_name: path, file_id: file } = kept;
    if (file) {
      const page = kept.metadata?.page;
      const to = html`<a href=${documentLink(agent, kept.source_id, file)}>${path}</a>`;
      return hit(kept.text, matched, [to, page && `, page ${page}`]);
    }
    if (!path) return hit(kept.text, matched, html`A saved note · <${When} date=${kept.created_at} />`);
    // It only repeats the beliefs.
    if (path === "beliefs/self/strongest.md") return;
    const shown = wordsOf(path, kept.text);
    if (path.startsWith("beliefs/") && patternOf(matched)?.test(shown) === false) return;
    return hit(shown, matched, html`<a href=${placeLink(agent, path)}>${placeName(path)}</a>`);
  }

  function message(said) {
    const speaker =
      said.name ?? { user_message: "You", assistant_message: agent.name }[said.message_type] ?? "System";
    const to = html`<a href=${chatLink(agent, said.conversation_id, said.message_id)}>Go to the message</a>`;
    return hit(
      said.content,
      said.matched_words,
      html`${speaker} · <${When} date=${said.created_at} /> · ${to}`,
    );
  }

  const group = (title, rows) =>
    rows.length > 0 &&
    html`<section aria-label=${title}><h3>${title}</h3><${Rows} of=${rows}>${(row) => row}<//></section>`;
  function show([kept, said]) {
    const [passages, messages] = [kept.hits.map(passage), said.hits.map(message)].map((all) =>
      all.filter(Boolean),
    );
    const isCut = [kept, said].some(({ hits }) => hits.length === RESULTS);
    return html`
      ${said.notice && html`<p class="note">${plainly(JSON.parse(`"${said.notice}"`))}</p>`}
      ${group("In memory", passages)} ${group("In conversations", messages)}
      ${!passages.length && !messages.length && html`<${Empty} title="Nothing found">Try other words.<//>`}
      ${isCut && html`<p class="note">These are the best matches. Add a word to find others.</p>`}
    `;
  }
  return html`<${Loaded} from=${found}>${show}<//>`;
}
