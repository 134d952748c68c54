"""The time zone for an agent that is made at this terminal."""

from souveraine.errors import Invalid
from souveraine.runtime.local_zone import local_zone
from souveraine_cli.common.output import print_remark


def terminal_zone() -> str | None:
    """This machine's zone. If that is unknown, prints a notice and returns None, so the server chooses."""
    try:
        return local_zone()
    except Invalid as error:
        print_remark(
            f"{error}, so the agent gets the server's. Name one with `agents create --timezone ZONE`, "
            "or change it with `agents timezone AGENT ZONE`"
        )
        return None
