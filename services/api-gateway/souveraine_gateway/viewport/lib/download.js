import { ApiError, request } from "./api.js";

const KEEP_MS = 60_000;

/** The body goes straight into a blob, which the browser keeps outside the page, and on disk if it is large. */
export async function download(route, name) {
  const blob = await (await request("GET", route)).blob().catch(() => {
    throw new ApiError("The download broke off, or this device has no room for it.", 0);
  });
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
  return blob;
}
