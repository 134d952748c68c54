// What is asked of an MCP server. Tokens, headers and variables are read from the form, and never put in a draft.
import { patch, post } from "../lib/api.js";
import { useAdding, useSaving } from "../lib/saving.js";
import { html, useRef } from "../lib/ui.js";
import { Field } from "../parts/controls.js";
import { OperatorsOnly, useIsOperator } from "../parts/operator.js";
import { NoSandbox } from "./toolbox.js";

const TYPES = {
  streamable_http: "At a web address",
  sse: "At a web address, with the older SSE",
  stdio: "As a program on the server",
};
const OF_PROGRAMS = ["command", "args", "network"];
const OF_SERVICES = ["server_url", "oauth_issuer", "oauth_client_id"];
const BLANK = {
  ...Object.fromEntries(["server_name", ...OF_PROGRAMS, ...OF_SERVICES].map((name) => [name, null])),
  mcp_server_type: "streamable_http",
};
const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: false };
const secret = { type: "password", autocomplete: "new-password" };

/** Lines of a name and a value. Undefined for none, which keeps what is stored. */
function pairs(text = "", between) {
  const lines = text.split("\n").filter((line) => line.trim());
  const split = (line) => {
    const at = line.indexOf(between);
    if (at < 1) throw new Error(`Each line needs a name, "${between}" and a value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  };
  return lines.length ? Object.fromEntries(lines.map(split)) : undefined;
}

/** Changes `server`, or without one adds a new one. */
export function useServerForm(server) {
  const route = server ? `mcp-servers/${server.id}` : "mcp-servers";
  const secrets = useRef();

  function send({ server_name: name, ...changes } = {}, expected) {
    const type = saving.value("mcp_server_type");
    const fitting = (type === "stdio" ? OF_PROGRAMS : OF_SERVICES).map((key) => [key, changes[key]]);
    const config = { ...Object.fromEntries(fitting), ...secrets.current, mcp_server_type: type };
    config.args &&= config.args.filter((line) => line.trim());
    config.server_url &&= config.server_url.trim();
    const body = { server_name: name?.trim(), config };
    return server ? patch(route, { ...body, _expected: expected }) : post(route, body);
  }
  const saving = server ? useSaving(route, server, { send }) : useAdding(route, BLANK, send);

  async function submit(fields) {
    secrets.current = {
      auth_token: fields.auth_token?.trim() || undefined,
      oauth_client_secret: fields.oauth_client_secret?.trim() || undefined,
      custom_headers: pairs(fields.custom_headers, ":"),
      env: pairs(fields.env, "="),
    };
    await (saving.isChanged ? saving.save() : send()).finally(() => (secrets.current = undefined));
  }
  return { saving, submit };
}

export function ServerFields({ saving, server, toolbox }) {
  const stored = server?.secret_names.length
    ? ` Stored: ${server.secret_names.join(", ")}. Empty keeps that.`
    : "";
  const Rest = saving.value("mcp_server_type") === "stdio" ? Program : Service;
  return html`
    <${Field} label="Name" required maxlength="256" ...${saving.field("server_name")} />
    <${Field} label="Where it runs" options=${TYPES} ...${saving.field("mcp_server_type")} />
    <${Rest} saving=${saving} stored=${stored} toolbox=${toolbox} />
  `;
}

const Service = ({ saving, stored }) => html`
  <${Field} label="Address" type="url" required placeholder="https://example.org/mcp" ...${saving.field("server_url")}
    hint=${useIsOperator() ? undefined : "An address on the server's own machine or network takes an operator's key."} />
  <${Field} label="Token (optional)" name="auth_token" ...${secret}
    hint="A server that has you sign in needs none.${stored}" />
  <details class="adding">
    <summary>Headers and OAuth client</summary>
    <div class="form">
      <${Field} label="Headers" name="custom_headers" as="textarea" rows="2" ...${plain}
        hint="Name: value, one on each line. They replace those stored, and are never shown again." />
      <${Field} label="OAuth issuer" type="url" ...${saving.field("oauth_issuer")}
        hint="Only where signing in says that a client must be registered." />
      <${Field} label="OAuth client ID" ...${plain} ...${saving.field("oauth_client_id")} />
      <${Field} label="OAuth client secret" name="oauth_client_secret" ...${secret} />
    </div>
  </details>
`;

const Program = ({ saving, stored, toolbox }) => html`
  <${NoSandbox} toolbox=${toolbox}>Programs run<//>
  <${Field} label="Command" required ...${plain} ...${saving.field("command")}
    hint="It runs in a sandbox and cannot download itself as npx or uvx would, so an operator installs it first." />
  <${Field} label="Arguments (optional)" as="textarea" rows="2" ...${plain} hint="One on each line."
    value=${saving.value("args")?.join("\n") ?? ""} theirs=${saving.field("args").theirs}
    onInput=${({ target }) => saving.set("args", target.value.split("\n"))} />
  <${Field} label="Variables (optional)" name="env" as="textarea" rows="2" ...${plain}
    hint="NAME=value, one on each line. They are never shown again.${stored}" />
  <${OperatorsOnly} to="give a program the network">
    <label class="check"><input type="checkbox" ...${saving.check("network")} /> Give it the machine's whole network</label>
  <//>
`;
