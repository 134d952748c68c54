// The empty, loading and error states that every view shares.
import { explain } from "../lib/errors.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

export const Loading = () => html`<p class="loading" role="status">Loading…</p>`;

export const Empty = ({ title, children }) => html`
  <div class="empty">
    <h3>${title}</h3>
    <p>${children}</p>
  </div>
`;

/** The server puts commands and field names between backticks. */
export const withCode = (text) =>
  text.split("`").map((piece, at) => (at % 2 ? html`<code>${piece}</code>` : piece));

export function Problem({ error, retry, children }) {
  if (!error) return null;
  return html`
    <div class="problem" role="alert">
      <p>${children} ${withCode(explain(error))}</p>
      ${retry && html`<button type="button" onClick=${() => retry()}>Try again</button>`}
    </div>
  `;
}

/** Its child is a function of what was loaded. `empty` stands in for a list with nothing in it. */
export function Loaded({ from: { data, error, reload }, empty, children: show }) {
  const content = () => (empty && !data.length ? empty : show(data));
  return html`
    <${Problem} error=${error} retry=${reload} />
    ${data === undefined ? !error && html`<${Loading} />` : content()}
  `;
}

/** A view whose script is fetched when it is first shown. `load` gives its component. */
export function Later({ load, ...props }) {
  return html`<${Loaded} from=${useLoad(load)}>${(View) => html`<${View} ...${props} />`}<//>`;
}
