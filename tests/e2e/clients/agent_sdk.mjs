// Programs that use Letta's Agent SDK. Usage: node agent_sdk.mjs NAME URL MODEL. Each prints what it saw.
import { createRequire } from "node:module";

const [name, url, model] = process.argv.slice(2);
const manifest = `${process.env.SDK_FOLDER}/node_modules/@letta-ai/letta-agent-sdk/package.json`;
const { LettaAgentClient } = await import(new URL(createRequire(manifest)(manifest).main, `file://${manifest}`));
const client = new LettaAgentClient({ backend: "remote", url, authToken: "none", requestTimeoutMs: 300_000 });

const tool = (name, text) => ({
  name,
  label: name,
  description: name,
  parameters: { type: "object", properties: { city: { type: "string" } } },
  execute: async (_, input) => ({ content: [{ type: "text", text: `${text} ${input.city}` }] }),
});

async function read(stream, onMessage = () => {}) {
  const seen = [];
  for await (const message of stream) {
    seen.push(message);
    await onMessage(message);
    if (message.type === "result") break;
  }
  const of = (type) => seen.filter((message) => message.type === type);
  const [chunks, results] = [of("assistant"), of("tool_result")].map((some) => some.map((one) => one.content));
  return { ...seen.at(-1), chunks, results };
}

async function turn(session, text, onMessage) {
  await session.send(text);
  return read(session.stream(), onMessage);
}

const programs = {
  async conversation() {
    const asked = [];
    const options = {
      permissionMode: "strict",
      tools: [tool("weather", "Sunny in")],
      canUseTool: (name) => (asked.push(name), { behavior: "allow" }),
    };
    const agentId = await client.createAgent({ model, persona: "A gardener." });
    const first = client.createSession(agentId, options);
    const streamed = await turn(first, "Hello");
    const { conversationId } = first;
    first.close();

    const session = client.resumeSession(conversationId, options);
    const history = (await session.listMessages({ order: "asc" })).messages.map((one) => one.content);
    const tools = await turn(session, "Use the tools");
    const aborted = await turn(session, "Talk on", (one) => one.type === "assistant" && session.abort());
    await session.send("One");
    await session.send("Two");
    const queued = [await read(session.stream()), await read(session.stream())];
    const status = await session.getDeviceStatus();
    session.close();
    return { streamed, history, asked, tools, aborted, queued, mode: status.permissionMode };
  },

  async query() {
    const ask = async (prompt, more) => {
      const query = client.query({ prompt, options: { model, system: "You count things.", ...more } });
      return { ...(await read(query)), agentId: query.agentId };
    };
    const schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
    const first = await ask("How many legs has a spider?");
    const again = { conversationId: first.conversationId, outputFormat: { type: "json_schema", schema } };
    return { first, second: await ask("As JSON", again) };
  },

  // The calls that letta-acp makes for a new session, a prompt that edits a file, and a slash command.
  async editor() {
    const asked = [];
    const agentId = await client.createAgent({ personality: "memo", name: "ACP agent", model: "letta/auto" });
    const session = client.createSession(agentId, {
      cwd: "/home/me/project",
      model,
      permissionMode: "standard",
      tools: [tool("write_via_editor", "Wrote about")],
      canUseTool: (name, input) => (asked.push(name), { behavior: "allow", updatedInput: input }),
    });
    await session.listMessages({ limit: 1 });
    const prompt = await turn(session, [{ type: "text", text: "Edit it" }]);
    const runtime = { agent_id: session.agentId, conversation_id: session.conversationId };
    await session.sendCommand({ type: "execute_command", command_id: "clear", request_id: "1", runtime });
    let command;
    for await (const { event } of session.stream()) {
      if ((command = event)?.message_type === "slash_command_end") break;
    }
    session.close();
    return { asked, prompt, command };
  },

  // The calls that the OSS UI makes for a new agent and a first message.
  async desktop() {
    const agentId = await client.createAgent({ name: "Cowork" });
    const models = (await client.models.list()).availableHandles;
    const { id } = await client.conversations.create({ agentId, summary: "Beans" });
    const session = client.resumeSession(id, { cwd: "/home/me", model, canUseTool: () => ({ behavior: "deny" }) });
    await session.recoverPendingApprovals();
    await session.send("Hello", { otid: "first" });
    const reply = await read(session.stream());
    session.close();
    const titles = (await client.conversations.list({ agentId })).map((one) => one.summary);
    const { messages } = await client.conversations.listMessages(id, { limit: 50, order: "desc" });
    return { agent: await client.agents.retrieve(agentId), models, reply, titles, otid: messages.at(-1).otid };
  },
};

console.log(JSON.stringify(await programs[name]()));
await client.close();
