"""The slash commands, their views of an agent, and their completion."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from rich.console import Group, RenderableType
from rich.text import Text

from souveraine.errors import Invalid, SouveraineError
from souveraine_cli.chat.client import ChatClient
from souveraine_cli.chat.render import indented, marked, shorten, table
from souveraine_cli.common.api import segment
from souveraine_cli.common.output import plain, plain_line

_HITS, _LISTED = 5, 30
_KEYS = [
    ("Enter", "Send. Start with // to send a leading /"),
    ("Alt-Enter", "New line; so does \\ before Enter"),
    ("Up, Down, Ctrl-R", "Earlier input"),
    ("Tab", "Complete a command"),
    ("Ctrl-C", "Stop the turn, or clear the draft"),
    ("Ctrl-D", "Leave"),
]


def _nothing(text: str) -> RenderableType:
    return marked("·", text, "dim")


def _when(date: str | None) -> str:
    return f"{datetime.fromisoformat(date).astimezone():%Y-%m-%d %H:%M}" if date else ""


def _memory(client: ChatClient, path: str) -> RenderableType:
    folder, _, _ = path.rpartition("/")
    entries = _entries(client, folder)
    if path in (entry["path"] for entry in entries if entry["is_folder"]):
        entries = _entries(client, path)
    elif path and not path.endswith("/"):
        return indented(Text(plain(client.get(f"memory/files/{segment(path)}")["content"])))
    rows = [(_name(entry), "" if entry["is_folder"] else f"{entry['size']:,}") for entry in entries]
    return table(["PATH", "BYTES"], rows) if rows else _nothing(f"There is nothing in {path}")


def _entries(client: ChatClient, folder: str) -> list[Any]:
    return list(client.get("memory/files", folder=folder, recursive=False))


def _name(entry: Any) -> str:
    return f"{entry['path']}{'/' * entry['is_folder']}"


def _search(client: ChatClient, words: str) -> RenderableType:
    if not words:
        raise Invalid("Say what to look for: /search WORDS")
    body = {"query": words, "agent_id": client.agent["id"], "limit": _HITS}
    rows = [
        (hit["passage"]["file_name"] or "archive", hit["passage"]["text"])
        for hit in client.api.request("POST", "/v1/passages/search", json=body)
    ] + [
        (f"{_when(hit['created_at'])[:10]} {hit['message_type'].removesuffix('_message')}", hit["content"])
        for hit in client.api.request("POST", "/v1/messages/search", json=body)
    ]
    found = [(where, shorten(text)) for where, text in rows]
    return table(["WHERE", "TEXT"], found) if found else _nothing("Nothing was found.")


def _beliefs(client: ChatClient, topic: str) -> RenderableType:
    if topic:
        belief = client.get(f"beliefs/{segment(topic)}")
        changes = ((_when(e["date"]), *_stance(e), e["reason"] or "") for e in belief["history"])
        title = indented(Text(plain_line(belief["text"]), "bold"))
        return Group(title, table(["WHEN", "VALENCE", "CONFIDENCE", "WHY"], changes))
    rows = [(b["topic"], *_stance(b), b["text"]) for b in client.get("beliefs", limit=_LISTED)]
    return table(["TOPIC", "VALENCE", "CONFIDENCE", "BELIEF"], rows) if rows else _nothing("No beliefs yet.")


def _stance(item: Any) -> tuple[str, str]:
    return f"{item['valence']:+.2f}", f"{item['confidence']:.0%}"


def _inbox(client: ChatClient, _: str) -> RenderableType:
    inbox = client.get("inbox")
    inbox["sent"] = sorted(inbox["sent"], key=lambda item: item["date"] or "")[-_HITS:]
    boxes = ("intrusive", "pending", "sent")
    rows = [(box, item["priority"], item["content"]) for box in boxes for item in inbox[box]]
    thoughts = table(["BOX", "PRIORITY", "THOUGHT"], rows) if rows else _nothing("The inbox is empty.")
    return Group(thoughts, *(marked("✗", problem, "red") for problem in inbox["problems"]))


def _conversations(client: ChatClient) -> dict[str, str]:
    newest = {"order_by": "last_message_at", "order": "desc", "limit": _LISTED}
    found = client.api.get("/v1/conversations", agent_id=client.agent["id"], **newest)
    return {"default": ""} | {c["id"]: f"{_when(c['last_message_at'])} {c['summary'] or ''}" for c in found}


def _help(_client: ChatClient, _: str) -> RenderableType:
    commands = [(f"/{name} {command.argument}", command.description) for name, command in COMMANDS.items()]
    return table(["", ""], [*commands, ("", ""), *_KEYS])


class Command(NamedTuple):
    argument: str
    description: str
    view: Callable[[ChatClient, str], RenderableType] | None = None
    """None for a command that the session carries out itself."""
    choices: Callable[[ChatClient, str], dict[str, str]] | None = None


COMMANDS = {
    "memory": Command(
        "[PATH]",
        "List a folder of the memory, or read a file",
        _memory,
        lambda client, typed: {_name(entry): "" for entry in _entries(client, typed.rpartition("/")[0])},
    ),
    "search": Command("WORDS", "Search the memory and past messages", _search),
    "beliefs": Command(
        "[TOPIC]",
        "List the strongest beliefs, or see why one is held",
        _beliefs,
        lambda client, _: {belief["topic"]: belief["text"] for belief in client.get("beliefs")},
    ),
    "inbox": Command("", "See the thoughts that wait to surface", _inbox),
    "attach": Command("PATH", "Send a file with your next message"),
    "new": Command("[TITLE]", "Start a new conversation"),
    "open": Command(
        "[ID]",
        "List the conversations, or go to one",
        lambda client, _: table(["ID", "LAST MESSAGE"], _conversations(client).items()),
        lambda client, _: _conversations(client),
    ),
    "help": Command("", "Show the commands and keys", _help),
    "quit": Command("", "Leave"),
}


class SlashCompleter(Completer):
    def __init__(self, client: ChatClient) -> None:
        self._client = client

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if not document.text.startswith("/"):
            return
        name, space, typed = document.text_before_cursor[1:].partition(" ")
        offered: dict[str, str] = {}
        if not space:
            typed, offered = (
                f"/{name}",
                {f"/{known}": command.description for known, command in COMMANDS.items()},
            )
        elif name in COMMANDS and (choices := COMMANDS[name].choices):
            with contextlib.suppress(SouveraineError):
                offered = choices(self._client, typed)
        for choice, meaning in offered.items():
            if choice.startswith(typed):
                yield Completion(plain(choice), -len(typed), display_meta=plain_line(meaning))
