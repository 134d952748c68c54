import { under } from "../lib/api.js";
import { plainly } from "../lib/errors.js";
import { count, percent, plural } from "../lib/format.js";
import { usePages } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Heading, More, Row, Rows, Tag, When } from "../parts/controls.js";
import { Loaded, Problem } from "../parts/states.js";
import { Learning } from "./learning.js";
import { Dropzone, Progress, upload } from "./transfer.js";

const FORMATS = { chatgpt: "ChatGPT", claude: "Claude", openclaw: "OpenClaw", hermes: "Hermes" };
const STAGES = { reading: "Reading the export", importing: "Adding it" };
const ENDS = { done: ["good", "imported"], failed: ["bad", "failed"] };

function amounts({ conversations, messages, files }) {
  const named = Object.entries({ conversation: conversations, message: messages, file: files });
  return new Intl.ListFormat("en").format(named.flatMap(([noun, n]) => (n ? [plural(n, noun)] : [])));
}

export function Imports({ agent }) {
  const route = under(agent, "imports");
  const imports = usePages(route);

  async function send(file, onProgress) {
    await upload("POST", route, file, onProgress, { name: file.name });
    await imports.reload();
  }

  const sources = html`
    <dl class="facts">
      <dt>ChatGPT, Claude</dt>
      <dd>Ask for an export of your data in its settings. Choose the zip, or its conversations.json.</dd>
      <dt>OpenClaw, Hermes</dt>
      <dd>Choose a zip of its workspace's folder.</dd>
    </dl>
  `;
  const show = (all) => html`
    ${all.some((job) => job.status === "done") && html`<${Learning} agent=${agent} />`}
    <${Rows} of=${all}>${(job) => html`<${Import} key=${job.id} job=${job} />`}<//>
  `;
  return html`
    <${Heading} title="Imports">Bring your history from another assistant. Importing it again adds only what is new.<//>
    <${Dropzone} label="Choose an export" accept=".zip,.json" send=${send}
      hint="A zip or JSON file from ChatGPT, Claude, OpenClaw or Hermes." />
    <${Loaded} from=${imports} empty=${sources}>${show}<//>
    <${More} pages=${imports} />
  `;
}

function Import({ job }) {
  const [stage, end] = [STAGES[job.status], ENDS[job.status]];
  const [added, known] = [amounts(job.added), amounts(job.known)];
  const skipped = job.skipped.reduce((sum, each) => sum + each.count, 0);
  const reason = (each) => html`
    <li>
      ${plainly(each.reason)}: ${count(each.count)}
      ${each.examples.length > 0 && html`<small> (${each.examples.join(", ")}${each.count > each.examples.length && ", …"})</small>`}
    </li>
  `;
  return html`
    <${Row} about=${html`${job.format && `From ${FORMATS[job.format]} · `}<${When} date=${job.created_at} />`}>
      <strong>${job.name}</strong> ${end && html`<${Tag} tone=${end[0]}>${end[1]}<//>`}
      ${stage && html`<p class="sending">${stage}: ${percent(job.progress)} <${Progress} label=${stage} value=${job.progress} /></p>`}
      <${Problem} error=${job.error}>${stage && "It is held up, and will go on by itself."}<//>
      <p>${added ? `Added ${added}.` : job.status === "done" && "Nothing was new."} ${known && ` Already here: ${known}.`}</p>
      ${job.notes.map((note) => html`<p class="note">${plainly(note)}</p>`)}
      ${
        skipped > 0 &&
        html`<details class="skipped"><summary>${count(skipped)} skipped</summary><ul>${job.skipped.map(reason)}</ul></details>`
      }
    <//>
  `;
}
