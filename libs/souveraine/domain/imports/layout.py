"""Tells from an export's file names what it is, and which of its files may be read.

Only files that are named here are ever opened, which is what keeps credentials out.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from souveraine.domain.imports.items import Skip
from souveraine.errors import Invalid

UNKNOWN = (
    "it is neither a ChatGPT or Claude export, which has a conversations.json, "
    "nor an OpenClaw or Hermes workspace, which has a SOUL.md or a MEMORY.md"
)
CONVERSATIONS = re.compile(r"(.*/)?conversations([-_ ]\(?\d+\)?)?\.json", re.I)
MEMORIES = re.compile(r"(.*/)?memories(/[^/]+)?\.json", re.I)
PROJECTS = re.compile(r"(.*/)?projects(/[^/]+)?\.json", re.I)

_MARKER = re.compile(
    r"(?P<root>(.*?/)??)((soul|agents|identity|user|memory)\.md|memories/(memory|user)\.md|memory/[\d-]+\.md)",
    re.I,
)
_OF_HERMES = re.compile(r"memories/(memory|user)\.md|config\.yaml|state\.db", re.I)
_SKILL = r"skills/.+/[^/]+\.(md|py|sh|js|mjs|ts)"
_WANTED = {
    "openclaw": re.compile(rf"(?!boot(strap)?\.md)[^/]+\.md|(memory|notes)/.+\.md|{_SKILL}", re.I),
    "hermes": re.compile(rf"soul\.md|memories/.+\.md|{_SKILL}", re.I),
}
_CREDENTIALS = re.compile(
    r"(^|/)(\.env[^/]*|openclaw\.json[^/]*|config\.(ya?ml|json|js|ts|py)|[^/]*\.(pem|key)"
    r"|\.?(credentials?|secrets?|passwords?|tokens?|(api[-_]?)?keys?|auth(-profiles)?)(\.\w+)?)(/|$)",
    re.I,
)
_HISTORY = re.compile(r"\.(db|sqlite)(-\w+)?$|(^|/)sessions/", re.I)
_STRAY = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$)")


@dataclass
class Layout:
    kind: Literal["history", "openclaw", "hermes"]
    root: str = ""
    """The folder of a workspace, with its slash."""
    wanted: list[str] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)


def layout_of(names: Collection[str]) -> Layout:
    """Whichever is nearer the top decides, since a workspace may hold an export among its own files."""
    names = sorted(name for name in names if not _STRAY.search(name))
    roots = {marker["root"] for name in names if (marker := _MARKER.fullmatch(name))}
    depth = min((root.count("/") for root in roots), default=None)
    exports = [name.count("/") for name in names if CONVERSATIONS.fullmatch(name)]
    if depth is None or (exports and min(exports) <= depth):
        return _history(names)
    nearest = sorted(root for root in roots if root.count("/") == depth)
    # OpenClaw's own folder has a workspace for each profile.
    main = [root for root in nearest if PurePosixPath(root).name == "workspace"] or nearest
    if len(main) > 1:
        raise Invalid(f"it holds several workspaces, such as {main[0]} and {main[1]}: import one of them")
    return _workspace(names, main[0])


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _history(names: list[str]) -> Layout:
    layout = Layout("history")
    for name in names:
        if is_zip(name) or any(kind.fullmatch(name) for kind in (CONVERSATIONS, MEMORIES, PROJECTS)):
            layout.wanted.append(name)
        else:
            layout.skips.append(Skip(reason="files that hold no conversation", example=name))
    return layout


def _workspace(names: list[str], root: str) -> Layout:
    inner = {name: name[len(root) :] for name in names if name.startswith(root)}
    is_hermes = any(map(_OF_HERMES.fullmatch, inner.values())) and not any(
        path.lower() in ("memory.md", "user.md", "identity.md") for path in inner.values()
    )
    layout = Layout("hermes" if is_hermes else "openclaw", root)
    for name in names:
        path = inner.get(name, "")
        if _CREDENTIALS.search(path or name):
            reason = "files that may hold credentials"
        elif _WANTED[layout.kind].fullmatch(path) and not re.search(r"(^|/)\.", path):
            layout.wanted.append(name)
            continue
        elif _HISTORY.search(name):
            reason = "databases and sessions, which may hold credentials and other people's chats"
        elif re.search(r"(^|/)cron/", name):
            reason = "schedules, which have to be made again"
        else:
            reason = "files that are no persona, memory, note or skill"
        layout.skips.append(Skip(reason=reason, example=name))
    return layout
