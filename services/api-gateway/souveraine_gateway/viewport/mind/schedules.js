import { get, post, remove, under } from "../lib/api.js";
import { moment, plural } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { fileLink } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Action, Adding, Field, Heading, Row, Rows } from "../parts/controls.js";
import { Empty, Loaded, Problem } from "../parts/states.js";

function describe({ schedule, next_scheduled_time: next, souveraine: { enabled, fire_count: fired } }) {
  const coming = enabled ? next && `next ${moment(next)}` : "paused";
  return [schedule.cron_expression ?? "Once", coming, `fired ${plural(fired, "time")}`]
    .filter(Boolean)
    .join(" · ");
}

export function Schedules({ agent }) {
  const route = under(agent, "schedule");
  const agenda = useLive(() => get(route, { limit: 1000 }));
  const [repeats, setRepeats] = useState(false);

  async function add({ prompt, at, cron }) {
    const schedule = repeats ? { cron_expression: cron } : { scheduled_at: new Date(at).getTime() };
    await post(route, { messages: [{ role: "user", content: prompt }], schedule });
    setRepeats(false);
    await agenda.reload();
  }

  const row = (entry) => {
    const destroy = () => remove(under(agent, "schedule", entry.id)).then(agenda.reload);
    const side = html`
      <a class="button" href=${fileLink(agent, entry.souveraine.path)}>Edit</a>
      <${Action} act=${destroy} confirm="Delete this schedule?">Delete<//>
    `;
    return html`<${Row} key=${entry.id} about=${describe(entry)}
      side=${side}>${entry.message.messages.at(-1).content}<//>`;
  };
  const list = ({ scheduled_messages: entries, problems }) => html`
    ${problems.map(
      ({ path, problem }) => html`<${Problem} error=${problem}>
        <a href=${fileLink(agent, path)}>${path}</a>:
      <//>`,
    )}
    ${
      entries.length
        ? html`<${Rows} of=${entries}>${row}<//>`
        : html`<${Empty} title="Nothing is scheduled">Add a schedule here, or ask ${agent.name} to remind you.<//>`
    }
  `;
  return html`
    <${Heading} title="Schedules">Turns that start by themselves. Each is a file in the memory.<//>
    <${Loaded} from=${agenda}>${list}<//>
    <${Adding} title="New schedule" button="Add schedule" submit=${add}>
      <${Field} label="Prompt" name="prompt" as="textarea" rows="2" required />
      <${Field} label="How often" options=${{ once: "Once", cron: "Again and again" }}
        onChange=${(event) => setRepeats(event.target.value === "cron")} />
      ${
        repeats
          ? html`<${Field} key="cron" label="Cron expression" name="cron" required
            hint="Such as 0 9 * * MON-FRI, or @daily. In the agent's time zone, ${agent.timezone}." />`
          : html`<${Field} key="at" label="When" name="at" type="datetime-local" required />`
      }
    <//>
  `;
}
