import { get, post, remove, under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { moment } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Action, Row, Rows, Tag } from "../parts/controls.js";
import { Problem } from "../parts/states.js";
import { KINDS } from "./channel-kinds.js";

const MOST = 50;

/** The deliveries that have failed, and those that are late. */
export function Undelivered({ agent, channels }) {
  async function load() {
    const of = (status) => get(under(agent, "deliveries"), { status, limit: MOST });
    const [failed, pending] = await Promise.all([of("failed"), of("pending")]);
    return [...failed, ...pending.filter((one) => one.failures || one.held_by_quiet_hours)];
  }
  const { data, error, reload } = useLive(load);

  function row({ id, text, status, held_by_quiet_hours: isHeld, last_error: cause, ...delivery }) {
    const route = under(agent, "deliveries", id);
    const channel = channels.find((one) => one.id === delivery.channel_id);
    const where = delivery.channel_id ? KINDS[channel?.kind]?.name : "Callback";
    const about = [where, moment(delivery.created_at), cause && plainly(cause)].filter(Boolean).join(" · ");
    const side = html`
      ${!isHeld && html`<${Action} act=${() => post(`${route}/retry`).then(reload)}>Try again<//>`}
      <${Action} act=${() => remove(route).then(reload)} confirm="Drop this without sending it?">Drop<//>
    `;
    return html`
      <${Row} key=${id} about=${about} side=${side}>
        <${Tag} tone=${status === "failed" ? "bad" : "warn"}>
          ${status === "failed" ? "failed" : isHeld ? "quiet hours" : "still trying"}
        <//>
        <p class="clipped">${text ?? "The outcome of a run"}</p>
      <//>
    `;
  }
  return html`
    <${Problem} error=${error} retry=${reload} />
    ${
      data?.length > 0 &&
      html`<section aria-label="Not delivered"><h3>Not delivered</h3><${Rows} of=${data}>${row}<//></section>`
    }
  `;
}
