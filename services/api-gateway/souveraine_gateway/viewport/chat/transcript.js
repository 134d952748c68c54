// What a conversation shows: a stored stretch of it, and the reply that is being written. Pure.

const STREAMED_FIELDS = { assistant_message: "content", reasoning_message: "reasoning" };
const SHOWN_WITH_CALLS = ["tool_return_message", "approval_response_message"];

/** One stored message may be shown as several, which share its id. */
export const keyOf = (item) => `${item.id}:${item.message_type}`;

export const isToken = (frame) => frame.message_type in STREAMED_FIELDS;

/** A step that ends with calls is stored. Any other that a new one follows was lost with its worker. */
export function withFrame(streamed, frame) {
  if (frame.tool_calls)
    return streamed.map((piece) => (piece.id === frame.id ? { ...piece, stored: true } : piece));
  if (!isToken(frame)) return streamed;
  const kept = streamed.filter(
    ({ id, run_id, stored }) => id === frame.id || (stored && run_id === frame.run_id),
  );
  const [at, field] = [
    kept.findIndex((piece) => keyOf(piece) === keyOf(frame)),
    STREAMED_FIELDS[frame.message_type],
  ];
  return at < 0 ? [...kept, frame] : kept.with(at, { ...kept[at], [field]: kept[at][field] + frame[field] });
}

/** Each item has all that its view needs, so that one which has not changed need not be drawn again. */
export function shownItems(page, streamed, marked) {
  const { items, last_run: run, has_newer: hasNewer } = page;
  const storedIds = new Set(items.map(({ id }) => id));
  const isLive = (piece) => run?.active && !hasNewer && piece.run_id === run.id && !storedIds.has(piece.id);
  const live = streamed.filter(isLive).map((piece) => ({ ...piece, live: piece === streamed.at(-1) }));
  const results = resultsByCall(items);
  const stored = items.filter(
    (item, at) => !SHOWN_WITH_CALLS.includes(item.message_type) && !isRedone(items, at),
  );
  const last = !hasNewer && run?.again && stored.findLast((item) => endsRun(item, run));

  function completed(item) {
    const calls = item.tool_calls?.map((call) => ({
      ...call,
      result: results.get(`${item.step_id}:${call.tool_call_id}`),
      waits: page.waiting_calls.includes(call.tool_call_id),
      runs: run?.active && item.run_id === run.id,
    }));
    return {
      ...item,
      calls,
      again: item === last ? `runs/${run.id}/${run.again}` : undefined,
      replaceable: item.id === page.replaceable_message_id,
      marked: Boolean(marked) && item.message_type !== "recalled" && idsOf(item, calls).includes(marked),
    };
  }
  return [...stored.map(completed), ...live];
}

const idsOf = (item, calls = []) => [item.id, ...calls.map(({ result }) => result?.id)];

const endsRun = (item, run) =>
  item.id === run.id || (item.run_id === run.id && item.message_type !== "user_message" && !item.tool_calls);

function resultsByCall(items) {
  const entries = ({ id, run_id, step_id, denied, tool_returns = [] }) =>
    tool_returns.map((result) => [`${step_id}:${result.tool_call_id}`, { ...result, id, run_id, denied }]);
  return new Map(items.flatMap(entries));
}

/** A reply that broke off is not shown beside the one that was given in its place. */
function isRedone(items, at) {
  const { id, is_err: brokeOff } = items[at];
  const next = brokeOff && items.slice(at).find((item) => item.run_id && item.id !== id);
  return Boolean(next?.step_id);
}
