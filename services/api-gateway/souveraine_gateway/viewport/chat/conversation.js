// One conversation, kept up to date. All that it shows is stored, but for the reply that is being written.
import { get, request } from "../lib/api.js";
import { follow } from "../lib/events.js";
import { useLive } from "../lib/hooks.js";
import { useEffect, useState } from "../lib/ui.js";
import { isToken, withFrame } from "./transcript.js";

/** The default conversation goes by its agent's id, so that no route needs a query. */
export const conversationPath = (agent, id, ...rest) =>
  ["conversations", encodeURIComponent(id === "default" ? agent.id : id), ...rest].join("/");

/** Holds only the stretch around one message, at first `start`, or else the last messages. */
export function useConversation(agent, id, start) {
  const path = (route) => conversationPath(agent, id, route);
  const [at, moveTo] = useState(start);
  const [streamed, setStreamed] = useState([]);
  const [status, setStatus] = useState({ live: true });
  const {
    data: page,
    error,
    reload,
  } = useLive(async () => ({ ...(await get(path("transcript"), { at })), at }), [at]);

  function onFrames(frames) {
    setStreamed((before) => frames.reduce(withFrame, before));
    if (frames.some((frame) => !isToken(frame) && frame.message_type !== "ping")) reload();
  }
  // A new stream tells a reply that is under way from its start.
  useEffect(
    () => follow(path("events"), {}, { onStart: () => setStreamed([]), onFrames, onStatus: setStatus }),
    [],
  );
  useEffect(() => void (status.live && error && reload()), [status.live]);

  return {
    page,
    error,
    reload,
    streamed,
    status,
    at,
    moveTo,
    running: Boolean(page?.last_run?.active),
    /** Ends once the server has stored the message. The run goes on without this connection. */
    async send(message) {
      const response = await request("POST", path("messages"), { body: { messages: [message] } });
      await response.body.cancel();
      await reload();
    },
    stop: () => request("POST", path("cancel")).then(reload),
  };
}
