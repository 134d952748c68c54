// A place in the app is `#/PART/PART?NAME=VALUE`, so that every view can be linked to and the server has one page.
import { queryText } from "./api.js";
import { useEffect, useState } from "./ui.js";

export const link = (parts, query) => `#/${parts.join("/")}${queryText(query)}`;

export const go = (href) => location.assign(href);

/** With no conversation, it is the one that was open last. With a message's id, it opens there and marks it. */
export const chatLink = (agent, conversation, message) => link([agent.id, "chat"], { conversation, message });
export const fileLink = (agent, path) => link([agent.id, "memory", "files"], { path });
export const historyLink = (agent, path) => link([agent.id, "memory", "history"], { path });

function currentRoute() {
  const [path, query] = location.hash.slice(2).split("?");
  return { parts: path.split("/"), query: Object.fromEntries(new URLSearchParams(query)), href: location.href };
}

/** Gives a place a fuller address, unless the person has followed a link that is not drawn yet. */
export function readdress(route, href) {
  if (location.href !== route.href) return;
  history.replaceState(null, "", href);
  route.href = location.href;
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = () => setRoute(currentRoute());
    addEventListener("hashchange", update);
    update();
  }, []);
  return route;
}
