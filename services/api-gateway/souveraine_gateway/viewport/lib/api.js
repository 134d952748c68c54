import { recall } from "./storage.js";

/** Fires "refused" when the server no longer takes the key. */
export const session = new EventTarget();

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

/** Gives the response to a request under /v1/, or throws an ApiError in the server's words. */
export async function request(method, path, { query, body, headers, signal, key = recall("key") } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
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
  throw new ApiError(refusal.detail ?? `The server answered ${response.status}.`, response.status, refusal);
}

const json = async (...asked) => (await request(...asked)).json();

export const get = (path, query) => json("GET", path, { query });
export const remove = (path, query) => json("DELETE", path, { query });
export const post = (path, body) => json("POST", path, { body });
export const put = (path, body) => json("PUT", path, { body });
export const patch = (path, body) => json("PATCH", path, { body });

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
