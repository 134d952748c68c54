import { under } from "../lib/api.js";
import { download } from "../lib/download.js";
import { plainly } from "../lib/errors.js";
import { html, useState } from "../lib/ui.js";
import { Action, Heading } from "../parts/controls.js";
import { withCode } from "../parts/states.js";

export function Export({ agent }) {
  const [outcome, setOutcome] = useState();
  async function run(route, ending, describe) {
    setOutcome({ text: "Packing it up…" });
    const blob = await download(under(agent, route), agent.name + ending).finally(() =>
      setOutcome(undefined),
    );
    setOutcome(await describe(blob));
  }
  const whole = () =>
    run("export/whole", ".tar", () => ({ text: "Exported. New agent can bring it in again." }));
  const file = () =>
    run("export", ".af", async (blob) => ({
      text: "Exported. The file leaves out:",
      parts: JSON.parse(await blob.text()).agents[0].souveraine.left_out,
    }));
  return html`
    <${Heading} title="Take it with you">
      The whole agent is every conversation, its memory with all its history, and its workspace. An agent file is
      smaller, and Letta reads it too.
    <//>
    <div class="buttons">
      <${Action} act=${whole}>Export whole agent<//><${Action} act=${file}>Export .af<//>
    </div>
    ${
      outcome &&
      html`
      <div class="card" role="status">
        <p>${outcome.text}</p>
        ${outcome.parts && html`<ul>${outcome.parts.map((part) => html`<li>${withCode(plainly(part))}</li>`)}</ul>`}
      </div>`
    }
  `;
}
