"""Scopes, `VERB:RESOURCE`, and which actions a rule's scope covers."""

import re
import unicodedata
from dataclasses import dataclass

from souveraine.soul._hosts import canonical_host
from souveraine.soul._memory_names import meant_paths

_SCOPE = re.compile(r"\*|[\w.-]+:[^*\x00-\x1f]*[^\x00-\x1f]")


def normalise(action: str) -> str | None:
    """The canonical spelling of an action, or None if its `..` climbs out of the first folder."""
    verb, colon, resource = unicodedata.normalize("NFC", action).partition(":")
    verb = verb.lower()
    if verb == "net":
        return f"net:{canonical_host(resource)}"
    names: list[str] = []
    for name in resource.split("/"):
        if name == "..":
            if len(names) < 2:
                return None
            names.pop()
        elif name not in ("", "."):
            names.append(name)
    return verb + colon + "/".join(names)


def fold(text: str) -> str:
    """Maps to one text all the spellings that some file system, or a reader, takes for one name."""
    if text.isascii():
        return text.lower()
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(character for character in plain if unicodedata.category(character) != "Cf")


def checked_scope(written: str) -> str:
    scope = ":".join(part.strip() for part in written.split(":", 1))
    if not _SCOPE.fullmatch(scope):
        raise ValueError("write `*` or VERB:RESOURCE, such as write:workspace/*, with a `*` only at the end")
    if ".." in scope.partition(":")[2].split("/"):
        raise ValueError("a scope may not hold `..`")
    if scope.lower().startswith("net:") and "/" in scope:
        raise ValueError("a net: scope names a host alone, such as net:example.com")
    return scope


@dataclass(frozen=True, slots=True)
class Reach:
    """The normalised actions that a scope covers."""

    exactly: tuple[str, ...] = ()
    starting: tuple[str, ...] = ()
    parent_host: str = ""

    def covers(self, action: str) -> bool:
        if action in self.exactly or action.startswith(self.starting):
            return True
        return bool(self.parent_host) and action.endswith(self.parent_host) and action.startswith("net:")


def granted_by(scope: str) -> Reach:
    """The actions that an allow rule covers."""
    if not scope.endswith("*"):
        return Reach((normalise(scope) or "",))
    prefix = (normalise(scope) or "").removesuffix("*")
    return Reach((prefix[:-1],) if prefix.endswith("/") else (), (prefix,))


def restricted_by(scope: str) -> Reach:
    """The folded actions that a deny or a require covers: more than an allow, so no spelling evades it."""
    reach = _restricted_as_written(scope)
    verb, in_memory, path = fold(normalise(scope) or "").partition(":memory/")
    for meant in meant_paths(path) if in_memory and verb in ("read", "write") else ():
        more = _restricted_as_written(f"{verb}:memory/{meant}")
        reach = Reach(reach.exactly + more.exactly, reach.starting + more.starting)
    return reach


def _restricted_as_written(scope: str) -> Reach:
    granted = granted_by(scope)
    if granted.starting:
        return Reach(tuple(map(fold, granted.exactly)), tuple(map(fold, granted.starting)))
    name = fold(granted.exactly[0])
    verb, _, resource = name.partition(":")
    if verb == "net":
        return Reach((name,), parent_host=f".{resource}")
    return Reach((name, f"{name}.md") if resource.startswith("memory/") else (name,), (f"{name}/",))
