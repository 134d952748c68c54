import { count, moment } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html, useEffect, useId, useRef } from "../lib/ui.js";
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

/** A repeat of what the server has done already is a success. */
export const unlessRepeat = (error) => error.isRepeat || Promise.reject(error);

/**
 * Gives `submit` its fields by name, or saves `saving`, from `useSaving`. What was typed stays if that fails.
 * `done` is the sign of success, which a button that says Save has by itself.
 */
export function Form({
  saving,
  submit = saving.save,
  button = "Save",
  done,
  clears,
  children,
  ...attributes
}) {
  const { run, reset, clear, busy, error, ...action } = useAction(async (form) => {
    await Promise.resolve(submit(Object.fromEntries(new FormData(form)))).catch(unlessRepeat);
    if (clears) form.reset();
  });
  const sign = done ?? (/^Save/.test(button) && "Saved");
  function onSubmit(event) {
    event.preventDefault();
    if (!busy) run(event.target);
  }
  return html`
    <form class="form" ...${attributes} onSubmit=${onSubmit} onInput=${(event) => (reset(), attributes.onInput?.(event))}>
      ${children}
      <div class="buttons">
        <button class="primary" aria-disabled=${busy}>${button}</button>
        ${saving?.isChanged && html`<button type="button" onClick=${() => (saving.discard(), clear())}>Discard changes</button>`}
        ${sign && html`<span class="done" aria-live="polite">${action.done && sign}</span>`}
      </div>
      <${Problem} error=${error} />
    </form>
  `;
}

/** A long form's Save button may be far from the field that was refused. */
const reveal = (note) => void (note && queueMicrotask(() => note.scrollIntoView({ block: "center" })));

/** Stands in for the browser's own `maxlength`, which cuts a pasted text short without a word. */
function checkText(field, most) {
  const { value, required } = field;
  const faults = [
    required && value && !value.trim() && "Write more than spaces.",
    value.length > most && `This has ${count(value.length)} characters, and ${count(most)} is the most.`,
  ];
  field.setCustomValidity(faults.find(Boolean) ?? "");
}

/** A labelled input, or the element named by `as`. `options` maps a select's values to their labels. */
export function Field({
  label,
  hint,
  options,
  as = options ? "select" : "input",
  chosen,
  theirs,
  maxlength,
  ...attributes
}) {
  const id = useId();
  const box = useRef();
  const check = () => checkText(box.current.querySelector("input, select, textarea"), Number(maxlength));
  useEffect(check, [attributes.value]);
  const choices = Object.entries(options ?? {}).map(
    ([value, text]) =>
      html`<option key=${value} value=${value} defaultSelected=${value === chosen}>${text}</option>`,
  );
  return html`
    <div class="field" ref=${box} onInput=${check}>
      <label for=${id}>${label}</label>
      <${as} id=${id} aria-describedby=${hint && `${id}-hint`} ...${attributes}>${choices}<//>
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
      ${theirs !== undefined && html`<p class="theirs" ref=${reveal}>Saved meanwhile: <q>${options?.[theirs] ?? String(theirs)}</q></p>`}
    </div>
  `;
}

/** A form that stays folded away until it is wanted. */
export function Adding({ title, submit, ...form }) {
  const fold = useRef();
  async function submitAndFold(fields) {
    await Promise.resolve(submit(fields)).catch(unlessRepeat);
    fold.current?.removeAttribute("open");
    fold.current?.firstChild.focus();
  }
  return html`
    <details class="adding ${title.startsWith("New ") ? "new" : ""}" ref=${fold}>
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
