"""Who is in a Matrix room, and what was said there since the last sync."""

import json
from dataclasses import dataclass

from souveraine_gateway.channel_kinds.interface import Refused
from souveraine_gateway.channel_kinds.matrix_api import Homeserver, Json

LARGEST_STATE = 2**20
SPOKEN = ["m.room.message", "m.room.encrypted", "m.sticker"]
EVENTS = {"types": [*SPOKEN, "m.room.member"]}
NOTHING = {"not_types": ["*"]}
# Timelines are short, so that the largest events in every room still fit one answer.
SYNC_FILTER = json.dumps(
    {
        "presence": NOTHING,
        "account_data": NOTHING,
        "room": {
            "timeline": {**EVENTS, "limit": 10},
            **dict.fromkeys(("state", "ephemeral", "account_data"), NOTHING),
        },
    }
)
PAGE = 100


@dataclass(frozen=True)
class Room:
    person: str = ""
    """Who made the room. The chat is theirs, whoever comes or goes."""
    name: str = ""
    present: bool = False
    shared: bool = False
    """Whether anybody else is in it, is invited, or can read it from outside."""
    encrypted: bool = False

    @property
    def private(self) -> bool:
        return self.present and not self.shared


async def look_at(server: Homeserver, room: str) -> Room:
    """Asks each time, since a sync may lag behind an invitation."""
    answer = await server.request("GET", "v3", "rooms", room, "state", most_bytes=LARGEST_STATE)
    state = {(event["type"], event["state_key"]): event for event in json.loads(answer.content)}
    members = {
        user: event["content"]
        for (kind, user), event in state.items()
        if kind == "m.room.member" and event["content"].get("membership") in ("join", "invite")
    }
    members.pop((await server.login()).user, None)
    person = state["m.room.create", ""]["sender"]
    history = state.get(("m.room.history_visibility", ""), {}).get("content", {})
    return Room(
        person=person,
        name=str(members.get(person, {}).get("displayname") or person),
        present=person in members,
        shared=bool(members.keys() - {person}) or history.get("history_visibility") == "world_readable",
        encrypted=("m.room.encryption", "") in state,
    )


async def new_events(server: Homeserver, room: str, timeline: Json, since: str, pages: int) -> list[Json]:
    """What others said, oldest first, with up to `pages` of what the sync left out."""
    events: list[Json] = timeline.get("events", [])
    start = timeline.get("prev_batch") if timeline.get("limited") else None
    for _ in range(pages):
        if not start:
            break
        query = {"dir": "b", "from": start, "to": since, "limit": PAGE, "filter": json.dumps(EVENTS)}
        try:
            page = await server.call("GET", "rooms", room, "messages", params=query)
        except Refused:
            break
        events = [*reversed(page["chunk"]), *events]
        start = page.get("end") if page.get("end") != start else None
    me = (await server.login()).user
    # A room that was just joined comes with its history, of which only what follows the invitation is new.
    first = max((place for place, event in enumerate(events) if _invites(event, me)), default=0)
    return [event for event in events[first:] if event["type"] in SPOKEN and event["sender"] != me]


def is_direct_invitation(invitation: Json, me: str) -> bool:
    events = invitation.get("invite_state", {}).get("events", [])
    return any(_invites(event, me) and event["content"].get("is_direct") is True for event in events)


def _invites(event: Json, user: str) -> bool:
    is_about_user = event.get("type") == "m.room.member" and event.get("state_key") == user
    return (
        is_about_user
        and isinstance(content := event.get("content"), dict)
        and content.get("membership") == "invite"
    )
