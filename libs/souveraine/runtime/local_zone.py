"""The time zone of this machine, which a new agent gets unless it is given one."""

import logging
import os
import re
from contextlib import suppress
from functools import cache

import tzlocal

from souveraine.domain.times import parse_zone
from souveraine.errors import Invalid

log = logging.getLogger(__name__)

_WHOLE_HOURS = re.compile(r"(?:[A-Za-z]{3,}|<[^>]+>)([+-]?\d{1,2})(?::00){0,2}")
"""A POSIX rule without daylight saving, such as JST-9. It counts hours westwards, as Etc/GMT-9 does."""


def local_zone() -> str:
    """The zone's IANA name, from `TZ` or the system's settings. Raises `Invalid` if they name none."""
    name = written = os.environ.get("TZ", "").removeprefix(":")
    with suppress(Invalid, LookupError, ValueError, OSError):
        if rule := _WHOLE_HOURS.fullmatch(written):
            name = f"Etc/GMT{int(rule[1]):+d}" if int(rule[1]) else "UTC"
        # tzlocal passes over a TZ that it does not know, and answers with the system's zone.
        elif written in ("", "localtime", "/etc/localtime"):
            name = tzlocal.get_localzone_name()
        elif written.startswith("/"):
            name = os.path.realpath(written).rpartition("/zoneinfo/")[2]
        if name:
            return str(parse_zone("UTC" if name == "Etc/UTC" else name))
    source = f"TZ={written[:60]}" if written else "this machine's configuration"
    raise Invalid(f"{source} names no time zone such as Europe/Paris")


@cache
def server_zone() -> str:
    try:
        return local_zone()
    except Invalid as error:
        log.warning("agents that are given no time zone are in UTC", extra={"reason": str(error)})
        return "UTC"


def stored_zone(name: str) -> str:
    """The IANA name for a stored zone, which may be that of any file in the system's zoneinfo folder."""
    if name == "localtime":
        return server_zone()
    return "America/New_York" if name == "posixrules" else name.removeprefix("posix/").removeprefix("right/")
