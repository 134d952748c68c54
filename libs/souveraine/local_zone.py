"""The time zone of this machine, which a new agent gets unless it is given one."""

import tzlocal

from souveraine.errors import Invalid
from souveraine.times import zone_named


def local_zone() -> str | None:
    """Its IANA name, from `TZ` or the system's settings. None if they name none, or disagree."""
    try:
        name = tzlocal.get_localzone_name()
        return str(zone_named("UTC" if name == "Etc/UTC" else name)) if name else None
    except (Invalid, LookupError, ValueError, OSError):
        return None
