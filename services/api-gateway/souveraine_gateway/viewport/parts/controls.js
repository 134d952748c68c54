import { moment } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html, useId, useRef } from "../lib/ui.js";
import { Problem } from "./states.js";

/** A button that waits for its action and says why it failed. With `confirm`, it asks that first. */
export function Action({ act, confirm: question, children, ...attributes }) {
  const { run, busy, error } = useAction(act);
  // Not `disabled`, which would drop the keyboard's focus.
  const click = () => !busy && (!question || confirm(question)) && run();
  return html`
    <button type="button" ...${attributes} aria-disabled=${busy} onClick=${click}>${children}</button>
    <${Problem} error=${error} />
  `;
}

/** Gives `submit` its fields by name. What was typed stays if that fails. */
export function Form({ submit, button, clears, children, ...attributes }) {
  const { run, busy, error } = useAction(async (form) => {
    await submit(Object.fromEntries(new FormData(form)));
    if (clears) form.reset();
  });
  function onSubmit(event) {
    event.preventDefault();
    run(event.target);
  }
  return html`
    <form class="form" ...${attributes} onSubmit=${onSubmit}>
      ${children}
      <button class="primary" disabled=${busy}>${button}</button>
      <${Problem} error=${error} />
    </form>
  `;
}

/** A labelled input, or the element named by `as`. `options` maps a select's values to their labels. */
export function Field({ label, hint, options, as = options ? "select" : "input", chosen, ...attributes }) {
  const id = useId();
  const choices = Object.entries(options ?? {}).map(
    ([value, text]) =>
      html`<option key=${value} value=${value} defaultSelected=${value === chosen}>${text}</option>`,
  );
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${as} id=${id} aria-describedby=${hint && `${id}-hint`} ...${attributes}>${choices}<//>
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>
  `;
}

/** A form that stays folded away until it is wanted. */
export function Adding({ title, submit, ...form }) {
  const fold = useRef();
  async function submitAndFold(fields) {
    await submit(fields);
    fold.current?.removeAttribute("open");
    fold.current?.firstChild.focus();
  }
  return html`
    <details class="adding" ref=${fold}>
      <summary>${title}</summary>
      <${Form} clears submit=${submitAndFold} ...${form} />
    </details>
  `;
}

export const More = ({ pages }) => pages.more && html`<${Action} act=${pages.more}>Show more<//>`;

export const Tag = ({ tone = "", children }) => html`<span class="tag ${tone}">${children}</span>`;

export const When = ({ date }) => date && html`<time datetime=${date}>${moment(date)}</time>`;

export const Heading = ({ title, children }) => html`
  <header class="heading">
    <h2>${title}</h2>
    <p>${children}</p>
  </header>
`;

/** One line of a list: what it is, small print under it, and its controls at the side. */
export const Row = ({ children, about, side }) => html`
  <li class="row">
    <div class="row-text">
      <div>${children}</div>
      ${about && html`<small>${about}</small>`}
    </div>
    ${side}
  </li>
`;

export const Rows = ({ of: items, children: show }) => html`<ul class="rows">${items.map(show)}</ul>`;
