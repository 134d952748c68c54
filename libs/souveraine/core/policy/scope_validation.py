"""Checks that a scope can match a real action, and suggests the nearest one if it cannot."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from ipaddress import IPv6Address

from souveraine.domain.memory_paths import file_path
from souveraine.domain.tool_actions import BUILT_IN_TOOLS, UNSEEN_URL
from souveraine.soul._hosts import ascii_host, canonical_host
from souveraine.soul._memory_names import MEMORY_FOLDERS
from souveraine.soul._scopes import checked_scope, fold, normalise

FOLDER_WRITES = ("memory/schedules", "memory/archive/passages")
"""The only folders that a tool asks to write to as a whole."""

_VERBS = {
    "read": "list ls get view search open",
    "write": "delete remove rm edit create append update modify move rename",
    "exec": "run execute shell bash sh cmd command",
    "net": "network http https web fetch url host domain",
    "tool": "call use mcp function",
    "client": "",
    "message": "agent agents send ask tell",
    UNSEEN_URL: "",
}
_MEANT_VERB = {word: verb for verb, others in _VERBS.items() for word in (verb, *others.split())}
_ROOTS = ("memory", "workspace")
_BLOCKS = ("human", "persona", "state", "covenant")
_SECOND_SCOPE = re.compile(
    rf"\s*[,;|\s]\s*(?:(?:{'|'.join(_VERBS)}):|(?:{'|'.join(_ROOTS)})/)|(?<=\.md)\s*[,;|]|(?<=\*)\s*[,;|\s]"
)
_ALTERNATIVES = re.compile(r"\{([^{},]*),[^{}]*\}")
_ADDRESS_RANGE = re.compile(
    r"(\d+\.){1,3}\d+\s*(/(?!32$)|-)\s*[\d.]+|\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]?(/(?!128$)\d+|-[0-9a-f:]+)",
    re.IGNORECASE,
)
_MOST_REPAIRS = 6


@dataclass(frozen=True)
class ScopeProblem:
    problem: str
    nearest: str | None = None

    def __str__(self) -> str:
        return self.problem + (f". The nearest is `{self.nearest}`" if self.nearest else "")


def find_scope_problem(scope: str, *, grants: bool) -> ScopeProblem | None:
    """What is wrong with a scope, or None. An allow, which `grants`, has to be spelt more exactly."""
    if (first := _first_fault(scope, grants)) is None:
        return None
    nearest = first.nearest
    for _ in range(_MOST_REPAIRS):
        if nearest is None or (further := _first_fault(nearest, grants)) is None:
            return ScopeProblem(first.problem, nearest)
        nearest = further.nearest
    return ScopeProblem(first.problem)


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(known), 1, 0.7)), None)


def _first_fault(scope: str, grants: bool) -> ScopeProblem | None:
    if second := _SECOND_SCOPE.search(scope):
        return ScopeProblem("a rule has one scope, so write a rule for each", scope[: second.start()])
    if _ALTERNATIVES.search(scope):
        return ScopeProblem("a rule has one scope, so write a rule for each", _ALTERNATIVES.sub(r"\1", scope))
    verb, colon, resource = (part.strip() for part in scope.partition(":"))
    if not colon:
        return None if verb == "*" else ScopeProblem("write `*` or VERB:RESOURCE", _with_verb(verb))
    verb = verb.lower()
    if verb in ("read", "write"):
        fault = _path_fault(verb, resource, grants)
    elif verb in ("net", UNSEEN_URL):
        fault = _host_fault(verb, resource)
    elif verb in ("tool", "client"):
        fault = _name_fault(verb, resource)
    elif verb == "message":
        fault = _agent_fault(resource)
    else:
        fault = _exec_fault(resource, grants) if verb == "exec" else _verb_fault(verb, resource)
    try:
        checked_scope(scope)
    except ValueError as error:
        return fault or ScopeProblem(str(error), scope[: scope.index("*") + 1] if "*" in scope[:-1] else None)
    return fault


def _with_verb(resource: str) -> str:
    if "/" in resource or resource.endswith(".md"):
        return f"write:{resource}"
    if "." in resource:
        return f"net:{resource}"
    return "exec:bash" if _MEANT_VERB.get(resource.lower()) == "exec" else f"tool:{resource}"


def _verb_fault(verb: str, resource: str) -> ScopeProblem:
    problem = f"no action's verb is {verb!r}; the verbs are {', '.join(_VERBS)}"
    if verb in _ROOTS:
        return ScopeProblem(problem, f"write:{verb}/{resource}")
    if verb in ("schedule", "schedules"):
        return ScopeProblem(problem, f"exec:schedule/{resource}")
    meant = _MEANT_VERB.get(closest(verb, _MEANT_VERB) or "")
    return ScopeProblem(problem, meant and f"{meant}:{resource}")


def _path_fault(verb: str, resource: str, grants: bool) -> ScopeProblem | None:
    path = (normalise(f"{verb}:{resource}") or "").partition(":")[2]
    top, slash, rest = path.partition("/")
    root = top if grants else fold(top)
    if not slash and root.endswith("*") and any(one.startswith(root[:-1]) for one in _ROOTS):
        return None
    if "\\" in path and root != "workspace":
        return ScopeProblem("a path has forward slashes", f"{verb}:" + path.replace("\\", "/"))
    if root not in _ROOTS:
        name = top.lower().removesuffix("*").removesuffix(".md")
        folder = "memory/system" if name in _BLOCKS else "memory" if name in MEMORY_FOLDERS else "workspace"
        meant = f"{spelt}{slash}{rest}" if (spelt := closest(top, _ROOTS)) else f"{folder}/{path}"
        return ScopeProblem("a path starts with memory/ or workspace/", f"{verb}:{meant}")
    if grants and (verb, root) == ("write", "memory") and not (path.endswith("*") or path in FOLDER_WRITES):
        if not rest or rest in MEMORY_FOLDERS or resource.endswith("/"):
            return ScopeProblem("an allow covers a folder's files only with `/*`", f"write:{path}/*")
        if file_path(path) != path:
            return ScopeProblem("an allow names a file with its ending", f"write:{file_path(path)}")
    return None


def _exec_fault(resource: str, grants: bool) -> ScopeProblem | None:
    path = (normalise(f"exec:{resource}") or "").partition(":")[2]
    path = path if grants else fold(path)
    if path.startswith("schedule/"):
        named = ScopeProblem("a schedule is named without `.md`", f"exec:{path.removesuffix('.md')}")
        return named if path.endswith(".md") else None
    if path.endswith("*") and any(one.startswith(path[:-1]) for one in ("bash/", "schedule/")):
        return None
    if path == "bash" or (path == "schedule" and not grants):
        return None
    problem = "only bash, whatever its command, and schedule/NAME are executed"
    top, _, rest = path.partition("/")
    if closest(top, ["schedule"]):
        return ScopeProblem(problem, f"exec:schedule/{rest or '*'}")
    return ScopeProblem(problem, f"tool:{path}" if path in BUILT_IN_TOOLS.keys() - {"bash"} else "exec:bash")


def _host_fault(verb: str, resource: str) -> ScopeProblem | None:
    if _ADDRESS_RANGE.fullmatch(resource):
        return ScopeProblem(
            "ranges of addresses are not supported. Name each host, or how their names start, "
            f"as in `{verb}:192.0.2.*`"
        )
    host, is_prefix = canonical_host(resource), resource.endswith("*")
    if is_prefix and not resource.rpartition(".")[2].isascii():
        return ScopeProblem("a name outside ASCII can be cut short only at a dot")
    if re.fullmatch(r"([a-z0-9_-]+\.)*([a-z0-9_-]+|[a-z0-9_-]*\*)", host) or _is_ipv6(host, is_prefix):
        return None
    authority = re.split("[/?#]", resource.rpartition("//")[2])[0].rpartition("@")[2]
    bare = re.match(r"\[([^]]*)\]|(?:\*?\.)?([^\s:,;|]*)", authority)
    nearest = bare and (bare[1] or bare[2])
    return ScopeProblem(
        "name one host, without a scheme, port or path. A deny or a require covers its subdomains too",
        f"{verb}:{nearest}" if nearest and ascii_host(nearest) != ascii_host(resource) else None,
    )


def _is_ipv6(host: str, is_prefix: bool) -> bool:
    if is_prefix:
        return bool(re.fullmatch(r"([0-9a-f]{0,4}:)+[0-9a-f]{0,4}\*", host))
    try:
        return IPv6Address(host).scope_id is None
    except ValueError:
        return False


def _agent_fault(resource: str) -> ScopeProblem | None:
    if re.fullmatch(r"agent-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(agent-[0-9a-f-]*)?\*", resource):
        return None
    return ScopeProblem("name one agent by its id, in lower case, or write `message:*`")


def _name_fault(verb: str, resource: str) -> ScopeProblem | None:
    """Checks a tool's name. A client's tool may have any, so only lists and arguments are refused there."""
    name = re.match(r"[A-Za-z0-9_-]{0,64}\*?" if verb == "tool" else r"[^,;|(]*", resource)
    if name is None or name[0] == resource:
        return None
    return ScopeProblem("name one tool, without its arguments", f"{verb}:{name[0]}" if name[0] else None)
