import { pageKey, session } from "./session.js";
import { newId } from "./storage.js";

export class ApiError extends Error {
  /** The status is 0 when no answer came. */
  constructor(message, status, body = {}) {
    super(message);
    Object.assign(this, { status, body });
  }
}

export function queryText(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

const isUpload = (body) => body instanceof FormData || body instanceof Blob;

/** Gives the response to a request under /v1/, or throws an ApiError in the server's words. */
export async function request(method, path, { query, body, headers, signal, key = pageKey } = {}) {
  const isJson = body !== undefined && !isUpload(body);
  const response = await fetch(`v1/${path}${queryText(query)}`, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
    // With credentials, a 401 would open the browser's own password box.
    credentials: "omit",
    cache: "no-store",
  }).catch(() => {
    throw new ApiError("The server cannot be reached.", 0);
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "caller") session.dispatchEvent(new Event("refused"));
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(
    refusal.detail ?? "The server did not answer. It may be starting.",
    response.status,
    refusal,
  );
}

const ALREADY_DONE = 208;
let unanswered;

async function answerOf(response) {
  const text = await response.text().catch(() => {
    throw new ApiError("The connection to the server broke.", 0);
  });
  return text ? JSON.parse(text) : undefined;
}

/** A change. Sent again after its answer was lost, it has the same id, and the server does not make it twice. */
export async function write(method, path, { headers, ...options } = {}) {
  const what = JSON.stringify([method, path, options.query, options.body]);
  const isRepeat = unanswered?.what === what && !isUpload(options.body);
  const id = isRepeat ? unanswered.id : newId();
  unanswered = undefined;
  try {
    const response = await request(method, path, {
      ...options,
      headers: { "X-Souveraine-Save": id, ...headers },
    });
    if (response.status !== ALREADY_DONE) return await answerOf(response);
  } catch (error) {
    // A proxy answers with a 5xx when it has lost the server's answer.
    if (error.status === 0 || error.status >= 500) unanswered = { what, id };
    throw error;
  }
  throw Object.assign(new ApiError("This was done already.", ALREADY_DONE), { isRepeat: true });
}

export const get = async (path, query) => answerOf(await request("GET", path, { query }));
export const remove = (path, query) => write("DELETE", path, { query });
export const post = (path, body) => write("POST", path, { body });
export const put = (path, body) => write("PUT", path, { body });
export const patch = (path, body) => write("PATCH", path, { body });

/** Every page of a list. */
export async function getAll(path, query) {
  const limit = 200;
  const all = [];
  for (;;) {
    const page = await get(path, { ...query, limit, after: all.at(-1)?.id });
    all.push(...page);
    if (page.length < limit) return all;
  }
}

// A slash beside a dot is escaped, or the browser would resolve a path's `..` into another route.
const PLAIN_SLASH = /(?<!\.)\/(?!\.)/;

/** A route under one agent. Each part is escaped, and a memory path keeps its slashes. */
export const under = (agent, ...parts) =>
  ["agents", agent.id, ...parts.flatMap((part) => part.split(PLAIN_SLASH))].map(encodeURIComponent).join("/");
