// Where and when a fact was learnt.
import { chatLink, fileLink } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { When } from "../parts/controls.js";
import { placeName } from "./places.js";

const LINKED = 5;
// A day has no zone, and is read as midnight in UTC.
const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

export const day = (written) =>
  Number.isNaN(Date.parse(written)) ? written : days.format(new Date(written));

function where(agent, { sources, by_person: byPerson, client, replaces, path }) {
  const kept = sources.filter((source) => source.conversation_id).slice(-LINKED);
  const to = (source, text) =>
    html`<a href=${chatLink(agent, source.conversation_id, source.message_id)}>${text}</a>`;
  const said = kept.length
    ? [
        to(kept[0], "this message"),
        kept.slice(1).map((each, at) => [at ? ", " : " and ", to(each, "this one")]),
      ]
    : "a conversation that was deleted";
  if (byPerson)
    return [replaces?.length ? "Corrected by you" : "Added by you", kept.length > 0 && [", and in ", said]];
  if (client) return [`From ${client}`, kept.length > 0 && [", and in ", said]];
  if (sources.length) return ["From ", said];
  return path && html`Written in <a href=${fileLink(agent, path)}>${placeName(path)}</a>`;
}

export function Origin({ agent, fact }) {
  const when = fact.stated_at ? html`<${When} date=${fact.stated_at} />` : fact.day && day(fact.day);
  const place = where(agent, fact);
  return [place, place && when && " · ", when];
}
