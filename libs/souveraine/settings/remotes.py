"""A git remote's URL, kept apart from its credentials."""

import re
from typing import NamedTuple

_WITH_USER = re.compile(r"(https?://)([^/]*)@([^@]*)", re.IGNORECASE)
_SCP_STYLE = re.compile(r"([\w.-]+@)?([\w.-]+):(?!//|:)(.*)")


class SplitRemote(NamedTuple):
    url: str
    credentials: str
    """`user:password`, percent-encoded as in the URL, or empty."""


def split_credentials(url: str) -> SplitRemote:
    """Raises ValueError for a URL in which a password might stay behind."""
    if match := _WITH_USER.fullmatch(url):
        return SplitRemote(match[1] + match[3], match[2])
    if re.match(r"https?://.*[@?#]|[^@]*://[^@]*:[^@]*@|[^@/]*:[^@/]*@", url, re.IGNORECASE | re.DOTALL):
        raise ValueError(
            "credentials go in https://USER:TOKEN@HOST/PATH, with / and @ in them as %2F and %40"
        )
    return SplitRemote(url, "")


def as_url(remote: str) -> str:
    """`git@host:path` as `ssh://git@host/path`, which names the same host and port."""
    match = _SCP_STYLE.fullmatch(remote)
    return f"ssh://{match[1] or ''}{match[2]}/{match[3]}" if match else remote
