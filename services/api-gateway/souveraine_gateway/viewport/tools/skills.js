import { get, post, remove, under } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { fileLink } from "../lib/route.js";
import { useAdding, useSaving } from "../lib/saving.js";
import { html } from "../lib/ui.js";
import { Action, Adding, Field, Form, Heading, Rows, Tag } from "../parts/controls.js";
import { Editable } from "../parts/editable.js";
import { Markdown } from "../parts/markdown.js";
import { OperatorsOnly } from "../parts/operator.js";
import { Empty, Loaded, Problem } from "../parts/states.js";

const BLANK = { name: "", description: "", when_to_use: "", instructions: "" };
const SHARED = ["server", "Every agent on this server has it, and an operator changes it there."];
const ELSEWHERE = {
  bundled: SHARED,
  user: SHARED,
  project: ["workspace", "It is a file in the agent's workspace."],
};

export function Skills({ agent }) {
  const route = under(agent, "skills");
  const found = useLive(() => get(route));
  const saving = useAdding(route, BLANK, (skill) => post(route, skill).then(found.reload));

  const trouble = ({ tier, path, problem }) => html`
    <${Problem} error=${problem}>${tier === "agent" ? html`<a href=${fileLink(agent, path)}>${path}</a>` : path} is skipped.<//>
  `;
  const row = (skill) =>
    html`<${Skill} key=${skill.path} agent=${agent} skill=${skill} onChange=${found.reload} />`;
  const list = ({ skills, problems }) => html`
    ${problems.map(trouble)}
    ${
      skills.length
        ? html`<${Rows} of=${skills}>${row}<//>`
        : html`<${Empty} title="No skills">Write down how you want a recurring job done.<//>`
    }
  `;
  return html`
    <${Heading} title="Skills">Instructions that ${agent.name} loads when a job calls for them.<//>
    <${Adding} title="New skill" button="Add skill" class="form wide" submit=${saving.save} clears=${false}>
      <${SkillFields} saving=${saving} />
    <//>
    <${Loaded} from=${found}>${list}<//>
  `;
}

const SkillFields = ({ saving }) => html`
  <${Field} label="Name" required maxlength="100" ...${saving.field("name")} />
  <${Field} label="What it does" required maxlength="1024" hint="The agent always sees this line." ...${saving.field("description")} />
  <${Field} label="When to use it (optional)" maxlength="1024" ...${saving.field("when_to_use")} />
  <${Field} label="Instructions" as="textarea" rows="9" required ...${saving.field("instructions")} />
`;

function Skill({ agent, skill: { name, description, tier }, onChange }) {
  const route = under(agent, "skills", name);
  const [place, why] = ELSEWHERE[tier] ?? [];
  const summary = html`
    <p><strong>${name}</strong> ${place && html`<${Tag}>${place}<//>`}</p>
    <small class="clipped">${description}</small>
  `;
  const removal = html`<${Action} act=${() => remove(route).then(onChange)}
    confirm="Remove ${name}, with any other files in its folder? The memory's history keeps them.">Remove<//>`;
  return html`
    <${Editable} summary=${summary} opener=${place ? "Read" : "Edit"} actions=${!place && removal}>
      ${(close) => html`<${Instructions} route=${route} why=${why} onSave=${() => (close(), onChange())} />`}
    <//>
  `;
}

function Instructions({ route, why, onSave }) {
  const skill = useLive(() => get(route), [route]);
  const saving = useSaving(route, skill.data);
  const form = html`<${Form} saving=${saving} submit=${() => saving.save().then(onSave)}><${SkillFields} saving=${saving} /><//>`;
  function show({ instructions, protected: isProtected }) {
    if (why) return html`<p class="note">${why}</p><${Markdown} text=${instructions} />`;
    return isProtected ? html`<${OperatorsOnly} to="change this skill">${form}<//>` : form;
  }
  return html`<${Loaded} from=${skill}>${show}<//>`;
}
