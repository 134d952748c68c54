// What people call the memory's files, many of which the server names by an id or a UTC time.
import { sentence, words } from "../lib/format.js";
import { fileLink, link } from "../lib/route.js";

const BELIEF = /^beliefs\/([^/]+)\.md$/;
const NAMES = [
  [/^beliefs\/(episodes|kept|archived)\//, "Evidence for beliefs"],
  [/^beliefs\/knowledge\//, "Knowledge behind beliefs"],
  [/^beliefs\/self\//, "Its view of itself"],
  [/^archive\/facts\/retired\//, "Outdated facts"],
  [/^archive\/facts[/-]/, "Archived facts"],
  [/^subconscious\/facts\//, "The sources of facts"],
  [/^subconscious\/suggested_facts\.md$/, "Suggested facts"],
  [/^subconscious\/(pending|intrusive|overflow|sent)\.md$/, "The inbox"],
  [/^archive\/(.*\/)?reflection_/, "A reflection"],
  [/^archive\/(.*\/)?synthesis_/, "A conversation's summary"],
  [/\bpassage-[0-9a-f-]{36}/, "A saved note"],
  [/\bfile-[0-9a-f-]{36}/, "A document's text"],
  [/^journal\/\d{4}-\d\d\//, "The journal"],
  [/^schedules\/.*[0-9a-f]{8}/, "A reminder"],
];

export function placeName(path) {
  const topic = BELIEF.exec(path)?.[1];
  if (topic) return `Belief: ${sentence(words(topic))}`;
  return NAMES.find(([pattern]) => pattern.test(path))?.[1] ?? path;
}

export function placeLink(agent, path) {
  const topic = BELIEF.exec(path)?.[1];
  return topic ? link([agent.id, "mind", "beliefs"], { topic }) : fileLink(agent, path);
}

export const documentLink = (agent, folder, file) =>
  link([agent.id, "memory", "documents"], { folder, file });
