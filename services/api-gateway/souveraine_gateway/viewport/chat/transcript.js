// What a conversation holds, from pages of history and live frames. Pure.

const STREAMED_FIELDS = { assistant_message: "content", reasoning_message: "reasoning" };

/** One stored message may be shown as several, which share its id. */
export const keyOf = (item) => `${item.id ?? item.run_id}:${item.message_type}`;

const isNotice = (frame) => frame.message_type.startsWith("souveraine_");
const whole = (message) => ({ ...message, whole: true });

/** `messages` is undefined until the first page has come. `changes` counts what may have moved the context. */
export const NOTHING_YET = { messages: undefined, notices: [], hasOlder: false, running: false, changes: 0 };

/** A page lists its messages newest first, but the pieces of each in their own order. */
export const oldestFirst = (page) => [...Map.groupBy(page, ({ id }) => id).values()].reverse().flat();

export const opened = (messages, notices, hasOlder) => () => ({
  ...NOTHING_YET,
  messages: messages.map(whole),
  notices,
  hasOlder,
});

export const withOlder = (messages, hasOlder) => (state) => ({
  ...state,
  messages: [...messages.map(whole), ...state.messages],
  hasOlder,
});

/** What is stored replaces what was streamed, which a resumed stream may have told twice. */
export const withStored = (messages) => (state) => {
  const stored = new Map(messages.map((message) => [keyOf(message), whole(message)]));
  return { ...state, messages: state.messages.map((message) => stored.get(keyOf(message)) ?? message) };
};

export const withFrames = (frames) => (state) => frames.reduce(withFrame, state);

function withFrame(state, frame) {
  if (isNotice(frame)) {
    const others = state.notices.filter(({ id }) => id !== frame.id);
    return { ...state, notices: [...others, frame], changes: state.changes + 1 };
  }
  switch (frame.message_type) {
    case "ping":
    case "usage_statistics":
      return state;
    case "stop_reason":
      return {
        ...state,
        messages: joined(state.messages, frame),
        running: false,
        changes: state.changes + 1,
      };
    case "error_message":
      return { ...state, messages: joined(state.messages, frame) };
    default:
      return { ...state, messages: joined(state.messages, frame), running: true };
  }
}

function joined(messages, frame) {
  const at = messages.findLastIndex((message) => keyOf(message) === keyOf(frame));
  if (at < 0) return [...messages, frame];
  const [known, field] = [messages[at], STREAMED_FIELDS[frame.message_type]];
  return known.whole || !field
    ? messages
    : messages.with(at, { ...known, [field]: known[field] + frame[field] });
}

/** The messages in their order, with each notice where it came. */
export function timeline({ messages, notices, hasOlder }) {
  const time = (item) => Date.parse(item.date);
  const waiting = notices.filter((notice) => !hasOlder || time(notice) >= time(messages[0]));
  const isTold = ({ summary }) =>
    summary && waiting.some(({ synthesis }) => synthesis && summary.includes(synthesis));
  const items = [];
  for (const message of messages.filter((message) => !isTold(message))) {
    while (waiting.length && time(waiting[0]) < time(message)) items.push(waiting.shift());
    items.push(message);
  }
  return [...items, ...waiting];
}

/** By call id: the tool's result, or else the answer that a person gave. */
export function outcomes(messages) {
  const answers = messages.flatMap((message) => message.approvals ?? []);
  const results = messages.flatMap((message) => message.tool_returns ?? []);
  return new Map([...answers, ...results].map((outcome) => [outcome.tool_call_id, outcome]));
}
