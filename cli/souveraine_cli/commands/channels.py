"""`channels`: connects an agent to a chat app, and pairs it with its person."""

import sys
import time
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from souveraine.errors import Conflict, Invalid, NotFound
from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain_line, print_json, print_remark, print_table

app = typer.Typer(help="Reach an agent through Telegram, Matrix or ntfy.", no_args_is_help=True)

_POLL_SECONDS = 0.5
_WHERE_FROM = {
    "telegram": "Send /newbot to @BotFather in Telegram, which answers with a token.",
    "matrix": "Make a Matrix account for the agent alone, and log in to it for an access token.",
    "ntfy": "If the topic needs no access token, just press Enter.",
}


class Kind(StrEnum):
    TELEGRAM = "telegram"
    MATRIX = "matrix"
    NTFY = "ntfy"


ChannelName = Annotated[str, typer.Argument(help="The channel's id, name or kind.", metavar="CHANNEL")]
Wait = Annotated[bool, typer.Option(help="Wait until the code has been sent.")]


@app.command()
@with_api
def add(
    api: Api,
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="telegram, matrix or ntfy.")] = Kind.TELEGRAM,
    api_url: Annotated[str | None, typer.Option(help="The service's address.", metavar="URL")] = None,
    topic: Annotated[str | None, typer.Option(help="The topic, for ntfy.", metavar="NAME")] = None,
    quiet_hours: Annotated[str | None, typer.Option(help="Such as 22:00-07:00.", metavar="HOURS")] = None,
    wait: Wait = True,
    agent: AgentOption = None,
) -> None:
    """Add a channel and pair it. The token is asked for, or read from standard input."""
    path = f"{api.chosen_agent_path(agent)}/channels"
    if sys.stdin.isatty():
        if kind is Kind.MATRIX and not api_url:
            api_url = typer.prompt("The homeserver's address", err=True)
        if kind is Kind.NTFY and not topic:
            topic = typer.prompt("Topic", err=True)
        print(_WHERE_FROM[kind], file=sys.stderr)
        optional = "" if kind is Kind.NTFY else None
        token = typer.prompt("Token (not shown)", optional, hide_input=True, show_default=False, err=True)
    else:
        token = next((line for line in sys.stdin if line.strip()), "")
    body = {"kind": kind, "token": token, "api_url": api_url, "topic": topic, "quiet_hours": quiet_hours}
    channel = api.request("POST", path, json=body)
    if channel["pairing_code"]:
        _guide_pairing(api, channel, wait)
    else:
        print(f"Added. Subscribe to the topic {channel['topic']} in the ntfy app.")


@app.command()
@with_api
def pair(api: Api, channel: ChannelName, wait: Wait = True, agent: AgentOption = None) -> None:
    """Make a new pairing code. Whoever sends it takes the paired person's place."""
    _guide_pairing(api, api.request("POST", f"{_path(_find(api, agent, channel))}/pairing-code"), wait)


@app.command("list")
@with_api
def list_channels(api: Api, agent: AgentOption = None, as_json: AsJson = False) -> None:
    """List an agent's channels."""
    found = list(api.pages(f"{api.chosen_agent_path(agent)}/channels"))
    if as_json:
        print_json(found)
    else:
        rows = ([c["id"], c["kind"], c["name"], _reaches(c), c["quiet_hours"], _state(api, c)] for c in found)
        print_table(["ID", "KIND", "NAME", "REACHES", "QUIET HOURS", "STATE"], rows)


@app.command()
@with_api
def remove(api: Api, channel: ChannelName, agent: AgentOption = None) -> None:
    """Remove a channel. The conversation stays."""
    found = _find(api, agent, channel)
    api.request("DELETE", _path(found))
    print(f"Removed {plain_line(found['name'])}.")


def _guide_pairing(api: Api, channel: dict[str, Any], wait: bool) -> None:
    name, code = plain_line(channel["name"]), channel["pairing_code"]
    expiry = datetime.fromisoformat(channel["pairing_expires_at"])
    # Matrix's apps take a line that starts with a slash for a command of their own.
    command = f"{'!' if channel['kind'] == 'matrix' else '/'}start {code}"
    print(f"Open a private chat with {name}, and send this before {expiry.astimezone():%H:%M}:")
    print(f"\n    {command}\n")
    if channel["kind"] == "telegram":
        print(f"Or open https://t.me/{name.removeprefix('@')}?start={code}")
    sys.stdout.flush()
    if not wait:
        return
    print_remark("Waiting. After Ctrl-C the code still works.")
    offered, problem = channel["pairing_expires_at"], None
    while (channel := api.get(_path(channel)))["pairing_expires_at"] == offered:
        if datetime.now(UTC) > expiry:
            raise Invalid(f"the code has expired; `souveraine channels pair {channel['id']}` makes another")
        if channel["last_error"] not in (None, problem):
            print_remark(problem := channel["last_error"])
        time.sleep(_POLL_SECONDS)
    if channel["pairing_expires_at"]:
        raise Conflict("a newer code has replaced this one")
    print(f"Paired with {plain_line(_reaches(channel))}.")


def _find(api: Api, agent: str | None, wanted: str) -> dict[str, Any]:
    channels = api.pages(f"{api.chosen_agent_path(agent)}/channels")
    found: list[dict[str, Any]] = [c for c in channels if wanted in (c["id"], c["name"], c["kind"])]
    if not found:
        raise NotFound(f"the agent has no channel {wanted!r}; see `souveraine channels list`")
    if len(found) > 1:
        raise Conflict(f"{len(found)} channels match; give an id: {', '.join(c['id'] for c in found)}")
    return found[0]


def _path(channel: dict[str, Any]) -> str:
    return f"/v1/agents/{channel['agent_id']}/channels/{channel['id']}"


def _reaches(channel: dict[str, Any]) -> str:
    if person := channel["person"]:
        return f"{person['name']} ({person['id']})" if person["name"] else str(person["id"])
    return channel["topic"] or ""


def _state(api: Api, channel: dict[str, Any]) -> str:
    if channel["last_error"]:
        return f"failing: {channel['last_error']}"
    if not channel["paired"]:
        return "unpaired"
    path = f"/v1/agents/{channel['agent_id']}/deliveries"
    deliveries = api.get(path, channel_id=channel["id"], order="desc", limit=100)
    latest = next((each for each in deliveries if each["attempted_at"]), None)
    return f"not sending: {latest['last_error']}" if latest and latest["last_error"] else "ok"
