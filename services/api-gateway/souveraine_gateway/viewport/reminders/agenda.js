import { get, post, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { chatLink, fileLink, link } from "../lib/route.js";
import { useAdding } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Adding, Heading, Row, Rows, Tag, When } from "../parts/controls.js";
import { Empty, Loaded, Problem } from "../parts/states.js";
import { NotificationSwitch } from "./notification-switch.js";
import { BROWSER_ZONE, firstPattern, isSameZone, zoneName } from "./patterns.js";
import { Reminder, ReminderFields } from "./reminder.js";

const FIRED_SHOWN = 10;
const OUTCOMES = { needs_approval: "asked for approval", sent_by_server: "sent without the agent" };

export function Agenda({ agent }) {
  const agenda = useLive(() => get(under(agent, "reminders")));
  const fired = useLive(() => get("fired-reminders", { agent_id: agent.id }));

  const list = ({ reminders, problems }) => html`
    ${problems.map(
      ({ path, problem }) =>
        html`<${Problem} key=${path} error=${problem}><a href=${fileLink(agent, path)}>${path}</a>:<//>`,
    )}
    ${
      reminders.length
        ? html`<${Rows} of=${reminders}>
            ${(one) => html`<${Reminder} key=${one.id} agent=${agent} reminder=${one} onChange=${agenda.reload} />`}
          <//>`
        : html`<${Empty} title="Nothing is coming up">Add a reminder here, or ask ${agent.name} in the chat.<//>`
    }
  `;
  return html`
    <${Heading} title="Reminders">
      They appear in the chat, and go to every <a href=${link([agent.id, "reminders", "channels"])}>channel</a>.
    <//>
    ${
      !isSameZone(agent.timezone, BROWSER_ZONE) &&
      html`<p class="note">
        ${agent.name} keeps the time of ${zoneName(agent.timezone)}, and this browser that of${" "}
        ${zoneName(BROWSER_ZONE)}. Next times are shown in yours.${" "}
        <a href=${link([agent.id, "settings"])}>Change its zone</a>
      </p>`
    }
    <${NotificationSwitch} />
    <${NewReminder} agent=${agent} onChange=${agenda.reload} />
    <${Loaded} from=${agenda}>${list}<//>
    <${Problem} error=${fired.error} retry=${fired.reload} />
    ${fired.data?.length > 0 && html`<${Lately} agent=${agent} fired=${fired.data.slice(0, FIRED_SHOWN)} />`}
  `;
}

function NewReminder({ agent, onChange }) {
  const [route, blank] = [under(agent, "reminders"), { text: "", task: false, pattern: firstPattern(agent) }];
  const saving = useAdding(route, blank, (reminder) => post(route, reminder).then(onChange));
  return html`
    <${Adding} title="New reminder" button="Add reminder" submit=${saving.save} clears=${false}>
      <${ReminderFields} agent=${agent} saving=${saving} />
    <//>
  `;
}

function Lately({ agent, fired }) {
  const row = ({ id, conversation_id: conversation, date, outcome, reminder, text }) => html`
    <${Row} key=${id} about=${html`<${When} date=${date} />`}>
      <a class="clipped" href=${chatLink(agent, conversation, id)}>${reminder || text || "A scheduled task"}</a>
      ${OUTCOMES[outcome] && html`<${Tag} tone="warn">${OUTCOMES[outcome]}<//>`}
    <//>
  `;
  return html`<section aria-label="Lately"><h3>Lately</h3><${Rows} of=${fired}>${row}<//></section>`;
}
