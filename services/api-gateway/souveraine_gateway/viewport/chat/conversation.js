// One conversation, kept up to date. Every device, the sender too, learns what happens from the event stream.
import { get, getAll, request, under } from "../lib/api.js";
import { follow } from "../lib/events.js";
import { useEffect, useState } from "../lib/ui.js";
import { NOTHING_YET, oldestFirst, opened, withFrames, withOlder, withStored } from "./transcript.js";

const PAGE = 60;
// A page stops short rather than split a stored message, which has up to this many pieces.
const MOST_PIECES = 4;

export function useConversation(agent, id) {
  const [state, update] = useState(NOTHING_YET);
  const [status, setStatus] = useState({ live: true });
  const path = (route) => `conversations/${encodeURIComponent(id)}/${route}`;
  const query = { agent_id: agent.id };

  async function page(after) {
    const found = await get(path("messages"), {
      ...query,
      after,
      order: "desc",
      limit: PAGE,
      include_err: true,
    });
    return { messages: oldestFirst(found), hasOlder: found.length > PAGE - MOST_PIECES };
  }

  async function onStart() {
    const [newest, notices] = await Promise.all([page(), getAll(under(agent, "notices"))]);
    const ours = notices.filter((notice) => (notice.conversation_id ?? id) === id);
    update(opened(newest.messages, ours, newest.hasOlder));
  }

  function onFrames(frames) {
    update(withFrames(frames));
    if (frames.some((frame) => frame.message_type === "stop_reason")) {
      // If this fails, the streamed text stands.
      page().then(
        ({ messages }) => update(withStored(messages)),
        () => {},
      );
    }
  }

  useEffect(() => follow(path("events"), query, { onStart, onFrames, onStatus: setStatus }), []);

  return {
    ...state,
    status,
    async showOlder() {
      const older = await page(state.messages[0].id);
      update(withOlder(older.messages, older.hasOlder));
    },
    /** Ends once the server has stored the message. The run goes on without this connection. */
    async send(message) {
      const response = await request("POST", path("messages"), { query, body: { messages: [message] } });
      await response.body.cancel();
    },
    stop: () => request("POST", path("cancel"), { query }),
  };
}
