// Drawing facts from imported history, which costs model calls and so starts only on request.
import { get, remove, under, write } from "../lib/api.js";
import { count, percent, plural } from "../lib/format.js";
import { useLive } from "../lib/hooks.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/states.js";
import { Progress } from "./transfer.js";

const STAGES = { learning: "Learning", waiting: "Waiting to try again", paused: "Paused after failures" };

function cost({ model, calls, input_tokens: input, output_tokens: output, dollars }) {
  const work = `about ${plural(calls, "call")} and ${count(input + output)} tokens of ${model}`;
  if (dollars === null) return `${work}, whose price is not known`;
  const money = dollars.toLocaleString(undefined, { style: "currency", currency: "USD" });
  return `${work}, or ${dollars > 0 && dollars < 0.01 ? "less than a cent" : money}`;
}

export function Learning({ agent }) {
  const route = under(agent, "learning");
  const learning = useLive(() => get(route));
  const stop = () => remove(route).then(learning.reload);

  function show({ status, progress, error, set_aside: setAside, estimate }) {
    const stage = STAGES[status];
    if (!stage && !estimate.messages && status !== "done") return null;
    const query = { max_messages: estimate.messages };
    const start = () => write("POST", route, { query }).finally(learning.reload);
    const likely = html`<p><strong>Likely cost:</strong> ${cost(estimate)}.</p>`;
    const underWay = html`
      <p class="sending">${stage}: ${percent(progress)} <${Progress} label=${stage} value=${progress} /></p>
      <${Problem} error=${error} />
      ${status !== "learning" && estimate.messages > 0 && likely}
      <div class="buttons">
        ${status !== "learning" && html`<${Action} class="primary" act=${start}>Try again now<//>`}
        <${Action} act=${stop}>Stop learning<//>
      </div>
    `;
    const offer = html`
      <p>${agent.name} can search this history already. To know its facts, it has to read ${plural(estimate.messages, "message")} of yours.</p>
      ${likely}
      <${Action} class="primary" act=${start}>Start learning<//>
    `;
    const done = html`<p>Learning is done. <a href=${link([agent.id, "memory", "facts"])}>See the facts</a></p>`;
    return html`
      <section class="card folder" aria-label="Learning">
        <h3>Learn from it</h3>
        ${stage ? underWay : estimate.messages ? offer : done}
        ${
          setAside > 0 &&
          html`<p class="note">The model could not take ${plural(setAside, "part")} of it. ${" "}
            <a href=${link([agent.id, "mind", "passes"])}>See why</a></p>`
        }
      </section>
    `;
  }
  return html`<${Loaded} from=${learning}>${show}<//>`;
}
