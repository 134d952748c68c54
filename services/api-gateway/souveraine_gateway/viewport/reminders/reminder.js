import { patch, remove, under } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { fileLink } from "../lib/route.js";
import { useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Field, Form, Tag } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Problem } from "../parts/states.js";
import { BROWSER_ZONE, isSameZone, patternWords, zoneName } from "./patterns.js";
import { NextTimes, Timing } from "./timing.js";

const OUTCOMES = {
  completed: "and it went well",
  cancelled: "and it was stopped",
  sent_by_server: "when its text was sent without the agent",
};

export function Reminder({ agent, reminder, onChange }) {
  const { id, text, task, paused, pattern, description, timezone, last } = reminder;
  const route = under(agent, "reminders", id);
  const saving = useSaving(route, reminder);
  const isElsewhere = !isSameZone(timezone, BROWSER_ZONE);

  const summary = html`
    <p class="verbatim"><strong>${text}</strong></p>
    <p>
      ${pattern ? patternWords(pattern) : (description ?? "Repeats by a pattern of its own")}
      ${isElsewhere && ` (${zoneName(timezone)})`} ${" "}
      ${task && html`<${Tag} tone="accent">task<//>`} ${paused && html`<${Tag} tone="warn">paused<//>`}
      ${reminder.firing && html`<${Tag} tone="good">due now<//>`}
    </p>
    ${(isElsewhere || pattern?.unit !== null) && html`<${NextTimes} times=${reminder.next_times} isElsewhere=${isElsewhere} />`}
    ${last && !last.error && html`<small>Last fired ${[moment(last.date), OUTCOMES[last.status]].filter(Boolean).join(", ")}.</small>`}
    <${Problem} error=${last?.error}>It failed on ${moment(last?.date)}.<//>
  `;
  const actions = html`
    <${Action} act=${() => patch(route, { paused: !paused }).then(onChange)}>${paused ? "Resume" : "Pause"}<//>
    <${Action} act=${() => remove(under(agent, "schedule", id)).then(onChange)} confirm="Delete this reminder?">Delete<//>
  `;
  const form = (close) => html`
    <${Form} saving=${saving} submit=${() => saving.save().then(onChange).then(close)}>
      <${ReminderFields} agent=${agent} saving=${saving} canKeep=${!pattern} />
      <small><a href=${fileLink(agent, reminder.path)}>Open its file in the memory</a></small>
    <//>
  `;
  const guard = (part) => (reminder.protected ? html`<${OperatorsOnly} to="change this">${part}<//>` : part);
  return html`<${Editable} summary=${summary} actions=${guard(actions)} isDrafted=${saving.isChanged}>
    ${(close) => guard(form(close))}
  <//>`;
}

export function ReminderFields({ agent, saving, canKeep }) {
  const theirs = saving.theirs?.pattern;
  return html`
    <${Field} label=${saving.value("task") ? "What to do" : "Remind me"} as="textarea" rows="2" required
      maxlength="32000" ...${saving.field("text")} />
    <label class="check">
      <input type="checkbox" ...${saving.check("task")} /> This is a task for ${agent.name} to carry out
    </label>
    <${Timing} agent=${agent} pattern=${saving.value("pattern")} canKeep=${canKeep}
      onChange=${(pattern) => saving.set("pattern", pattern)} />
    ${theirs && html`<p class="theirs">Saved meanwhile: <q>${patternWords(theirs)}</q></p>`}
  `;
}
