// EventSource cannot send a key, so the stream is read with fetch.
import { createParser } from "../vendor/eventsource-parser/index.js";
import { request } from "./api.js";

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;
// The server breaks silence with a comment. A stream that stays silent has been lost without a word.
const SILENCE_MS = 60_000;

/**
 * Follows an event stream until the returned function is called, resuming after every drop.
 * `onStart` is awaited before the first frame, so that history read there leaves no gap.
 */
export function follow(path, query, { onStart, onFrames, onStatus, whileHidden }) {
  let lastId, connection, retry;
  let pause = FIRST_PAUSE_MS;

  async function read(attempt) {
    const response = await request("GET", path, {
      query: { ...query, after: lastId },
      headers: { "X-Souveraine-Bandwidth": "high" },
      signal: attempt.signal,
    });
    const events = [];
    const parser = createParser({ onEvent: (event) => events.push(event) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (;;) {
      const watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
      const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
      if (done) return;
      parser.feed(value);
      if (!events.length) continue;
      if (!lastId) await onStart?.();
      if (attempt.signal.aborted) return;
      lastId = events.at(-1).id;
      pause = FIRST_PAUSE_MS;
      onStatus?.({ live: true });
      onFrames(events.splice(0).map((event) => JSON.parse(event.data)));
    }
  }

  async function connect() {
    const attempt = (connection = new AbortController());
    const error = await read(attempt).catch((failure) => failure);
    if (attempt !== connection) return;
    attempt.abort();
    // The server does not know the place, as after a restore from a backup.
    if (error?.status === 400) lastId = undefined;
    const ended = [401, 404].includes(error?.status);
    onStatus?.({ live: false, ended, error });
    if (!ended) retry = setTimeout(connect, pause);
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
  }

  function disconnect() {
    clearTimeout(retry);
    connection?.abort();
    connection = undefined;
  }

  // A browser allows six connections to a host, so a hidden tab gives its own up and catches up later.
  function renew() {
    disconnect();
    if (whileHidden || !document.hidden) connect();
  }

  const listening = new AbortController();
  if (!whileHidden) document.addEventListener("visibilitychange", renew, listening);
  addEventListener("online", renew, listening);
  renew();
  return () => {
    listening.abort();
    disconnect();
  };
}
