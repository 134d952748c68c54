import { Letta } from "@letta-ai/letta-client";

const [baseURL, model] = process.argv.slice(2);
const client = new Letta({ baseURL, apiKey: "none" });
const agent = await client.agents.create({ model });
const conversation = await client.conversations.create({ agent_id: agent.id });
const seen = { text: "", stop: null, stored: 0 };

const stream = await client.conversations.messages.create(conversation.id, { input: "Hi", stream_tokens: true });
for await (const chunk of stream) {
  if (chunk.message_type === "assistant_message") seen.text += chunk.content;
  if (chunk.message_type === "stop_reason") seen.stop = chunk.stop_reason;
}
for await (const _ of client.conversations.messages.list(conversation.id, { limit: 1 })) seen.stored += 1;
console.log(JSON.stringify(seen));
