import { Letta } from "@letta-ai/letta-client";

const [baseURL, agentId] = process.argv.slice(2);
const client = new Letta({ baseURL, apiKey: "local-dev-key" });
const page = await client.agents.list();
const agent = await client.agents.retrieve(agentId);
const conversation = await client.conversations.create({ agent_id: agentId });

let said = "";
const messages = [{ role: "user", content: "Hi" }];
for await (const chunk of await client.conversations.messages.stream(conversation.id, { messages })) {
  if (chunk.message_type === "assistant_message") said += chunk.content;
}
const listed = page.items.some(({ id }) => id === agentId);
console.log(JSON.stringify({ listed, n1: agent["souveraine.n1_enabled"], said }));
