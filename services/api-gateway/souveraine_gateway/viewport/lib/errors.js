// The one place that words errors for people. The server words them for programmers too.
import { moment, sentence, words } from "./format.js";

const UUID = String.raw`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`;
const ID = String.raw`(?<![\w/-])([a-z_]+)-${UUID}(?![\w/-])`;
const KINDS = { conv: "conversation", msg: "message", run: "reply", mcp_server: "MCP server" };
const FIELDS = { api_key: "API key", base_url: "Address", server_url: "Address", source_code: "Code" };
const TIME = /\b(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d| UTC)/g;
const FIELD_PATH = /(^|; )(?:body|query|path|header)((?:\.[^:;]+|: \w+\.\d+\.\w+)?): /g;
const COMMANDS = / with `souveraine soul resume [^`]*`| Make one with `souveraine keys create [^`]*`\./;

const STOP_REASONS = {
  llm_api_error: "The model's provider failed.",
  invalid_llm_response: "The model's answer could not be used.",
  invalid_tool_call: "The model asked for a tool in a way that could not be used.",
  context_window_overflow_in_system_prompt: "The agent's core memory does not fit in its model's window.",
  max_steps: "The agent reached its limit of steps for one reply.",
  max_tokens_exceeded: "The reply reached its limit of length.",
  insufficient_credits: "A cap on usage was reached.",
  no_tool_call: "The model did not call a tool that it had to.",
  tool_rule: "A tool's rule ended the reply.",
  requires_approval: "Waiting for your approval.",
  cancelled: "Stopped.",
  error: "The reply failed.",
};

const PROVIDER_FAULTS = {
  400: "refused the request",
  401: "did not accept the key",
  402: "asks for payment",
  403: "refused access",
  404: "does not know this model or address",
  429: "is busy, or its quota is used up",
};

/** Why a run ended, from its `stop_reason`. */
export const stopReason = (reason) => STOP_REASONS[reason] ?? `${sentence(words(reason))}.`;

/** Of `.constraints.14.triggerCondition`, people know only "Trigger condition". */
function fieldName(path) {
  const name = path.split(".").findLast((part) => /^[a-z_]\w*$/i.test(part));
  if (Object.hasOwn(FIELDS, name)) return `${FIELDS[name]}: `;
  return name ? `${sentence(words(name.replaceAll(/(?<=[a-z])[A-Z]/g, " $&").toLowerCase()).trim())}: ` : "";
}

function localClock(_, clock) {
  const today = new Date().toISOString().slice(0, 10);
  return new Date(`${today}T${clock}Z`).toLocaleTimeString(undefined, { timeStyle: "short" });
}

const kindOf = (prefix) => KINDS[prefix] ?? words(prefix);

const REWORDINGS = [
  [/(^|\. )([a-z]\w*\.\d+\.\w+|api_key|base_url): /g, (_, start, path) => start + fieldName(path)],
  [/\bUnexpected content type: text\/html\b/g, "this address is a web page, not an MCP server"],
  [/^source_code /g, "The code "],
  [FIELD_PATH, (_, start, path) => (start && ". ") + fieldName(path)],
  [/\bField required|\bString should have at least 1 character\b/g, "this is needed"],
  [/\bmust be one line of ASCII/g, "this has a character that no key has. Copy it again."],
  [/\bwrite \* or VERB:RESOURCE/g, "write a kind of action, a colon and what it acts on"],
  [/\banswered with something other than JSON/g, "did not answer as a provider of models does"],
  [/\b(?:Input|String|Value|List) should /g, "this should "],
  [
    /\banswered (40[0-4]|429|5\d\d): /g,
    (_, status) => `${PROVIDER_FAULTS[status] ?? "is failing"}. It said: `,
  ],
  [/: \[Errno -?\d+\] Connect call failed \(.*?\)|\[Errno -?\d+\] /g, ""],
  [/^the server failed with \w+;.*/g, "The server failed. Its log has the details."],
  [new RegExp(`^${ID}(.*?) not found.*`, "g"), (_, kind) => `This ${kindOf(kind)} no longer exists.`],
  [
    new RegExp(`^[A-Z][A-Za-z ]* ${ID} not found.*`, "g"),
    (_, kind) => `This ${kindOf(kind)} no longer exists.`,
  ],
  [new RegExp(String.raw` \((?:[a-z]+ )?${ID}\)`, "g"), ""],
  [
    new RegExp(
      String.raw`(?:\b(?:[Tt]he )?(?:[Aa]gent|[Cc]onversation|[Rr]un|[Mm]essage|[Tt]ool|[Bb]lock) )?${ID}`,
      "g",
    ),
    (_, kind) => `the ${kindOf(kind)}`,
  ],
  [
    /\bKill switch '(.*?)' \([^()]*\) tripped: (\S+)/g,
    (_, name, metric) => `The kill switch “${name}” tripped: ${words(metric)}`,
  ],
  [/\braise soul\.\w+(?: or soul\.\w+)?/g, "raise it under Server, Caps"],
  [TIME, (_, day, clock, zone) => moment(`${day}T${clock}${zone.replace(" UTC", "Z")}`)],
  [/\b(\d\d:\d\d) UTC\b/g, localClock],
  [/\bmidnight,? UTC\b/g, () => localClock("", "00:00")],
  [/ \([A-Z][A-Za-z]{1,60}(?:Error|Exception)\)|\b[A-Z][A-Za-z]{1,60}(?:Error|Exception): /g, ""],
  [/\b[A-Z][A-Za-z]{1,60}(?:Error|Exception)\b(?:\(.*\))?/g, "an unexpected fault"],
  [/\bllm[_ ]api[_ ]error\b/gi, "the model's provider failed"],
];

/** A text of the server's, without its field paths, ids, exceptions' names and UTC times. Code in backticks stays. */
export function plainly(text) {
  const reworded = (piece) => REWORDINGS.reduce((so, [raw, plain]) => so.replaceAll(raw, plain), piece);
  return sentence(
    text
      .replace(COMMANDS, "")
      .split("`")
      .map((piece, at) => (at % 2 ? piece : reworded(piece)))
      .join("`"),
  );
}

/** What to tell a person of an error, or of a failure that the server reports as text. */
export function explain(error) {
  if (error instanceof TypeError || error instanceof SyntaxError) {
    console.warn(error);
    return "This page could not do that. Reload it, and try again.";
  }
  return plainly(String(error.message ?? error));
}
