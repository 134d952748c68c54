// The first steps of a new operator: a model, an agent, and a key for their other programs.
import { get, post } from "../lib/api.js";
import { useLive } from "../lib/hooks.js";
import { chatLink } from "../lib/route.js";
import { recall } from "../lib/storage.js";
import { html, useContext, useState } from "../lib/ui.js";
import { Action, Field, Heading } from "../parts/controls.js";
import { Caller, OperatorsOnly } from "../parts/operator.js";
import { Loaded, Problem } from "../parts/states.js";
import { Proof, ProviderForm } from "../server/providers.js";
import { Bar } from "./bar.js";
import { AgentForm } from "./new-agent.js";

const STARTER = {
  downloading: "is being downloaded",
  loading: "is loading",
  ready: "is ready",
};

export const Welcome = ({ agents }) => html`
  <${Bar} title="Welcome" />
  <div class="scroll">
    <div class="page narrow">
      <${OperatorsOnly} to="set up the server"><${Steps} agents=${agents} /><//>
    </div>
  </div>
`;

const Step = ({ title, done, children }) => html`
  <li class=${done ? "is-done" : ""}>
    <h3>${title}</h3>
    ${children}
  </li>
`;

function Steps({ agents }) {
  const roles = useLive(() => get("server/models"));
  const [proof, setProof] = useState();
  const [first] = agents.data ?? [];
  const saved = (tried) => (setProof(tried), roles.reload());

  function steps({ default: model, starter }) {
    const onStarter = starter && starter.stage !== "off" && !model.saved;
    const hasModel = Boolean(model.handle && !model.problem && !onStarter);
    const canChat = hasModel || starter?.stage in STARTER;
    return html`
      <ol class="steps">
        <${Step} title="Connect a model" done=${hasModel}>
          ${
            hasModel
              ? html`<p>New agents think with <strong>${model.handle}</strong>.</p>
                  ${proof && html`<${Proof} proof=${proof} />`}`
              : html`${onStarter && html`<${Starter} ...${starter} />`}<${ProviderForm} onSaved=${saved} />`
          }
        <//>
        <${Step} title="Make an agent" done=${Boolean(first)}>
          ${
            first
              ? html`<a class="button primary" href=${chatLink(first)}>Talk to ${first.name}</a>`
              : canChat
                ? html`<${AgentForm} key=${model.handle} onChange=${agents.reload} />`
                : html`<p class="note">Once there is a model, it needs only a name.</p>`
          }
        <//>
      </ol>
    `;
  }
  return html`
    <${Heading} title="You run this server">Two steps, and you can talk to an agent that remembers.<//>
    <${Loaded} from=${roles}>${steps}<//>
    ${recall("endedKeyless") && html`<${OtherPrograms} />`}
  `;
}

const Starter = ({ stage, problem }) =>
  problem
    ? html`<${Problem} error=${problem}>The starter model is not available.<//>`
    : html`<p class="note">
        A small starter model ${STARTER[stage]}. It can chat, but is too weak to keep a memory well.
      </p>`;

function OtherPrograms() {
  const { user } = useContext(Caller);
  const [key, setKey] = useState();
  return html`
    <div class="card form">
      <p class="note">
        Do other programs use this server, such as a coding client? They now need a key. It reaches your agents, but cannot change their rules.
      </p>
      ${
        key
          ? html`<${Field} label="Their key" readonly value=${key} onFocus=${(event) => event.target.select()}
              hint="Copy it now. It is not shown again." />`
          : html`<${Action} act=${async () => setKey((await post("keys", { user })).key)}>Make a key for them<//>`
      }
    </div>
  `;
}
