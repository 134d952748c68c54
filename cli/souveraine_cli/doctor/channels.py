"""Finds channels that cannot receive, or that nobody has paired."""

import time

from souveraine.settings import Settings
from souveraine.store.channels.channels import ChannelRecord, all_channels
from souveraine_cli.doctor.finding import Finding, shortened
from souveraine_cli.doctor.storage import read_if_possible

_LASTING_SECONDS = 60


async def check_channels(settings: Settings) -> list[Finding]:
    if not (records := await read_if_possible(settings, all_channels)):
        return []
    found = sorted(filter(None, map(_finding, records)), key=lambda finding: finding.status != "failed")
    return shortened(found) or [Finding("channels", "ok", f"none of {len(records)} is failing")]


def _finding(record: ChannelRecord) -> Finding | None:
    which = f"{record.name} of {record.agent_id}"
    if record.last_error:
        lasting = time.time() - (record.failing_since or 0) > _LASTING_SECONDS
        remedy = "It tries again by itself. Check its token, and that no other program uses the bot."
        return Finding(
            "channels", "failed" if lasting else "warning", f"{which}: {record.last_error}", remedy
        )
    if record.chat is None:
        remedy = f"Get a code with `souveraine channels pair {record.id} --agent {record.agent_id}`."
        return Finding("channels", "warning", f"{which} is not paired", remedy)
    return None
