"""Finds background passes that fail, are paused or have set tasks aside."""

from souveraine.settings import Settings
from souveraine.store.background.pass_failures import PassProblem, list_problems
from souveraine_cli.doctor.finding import Finding, shortened
from souveraine_cli.doctor.storage import read_if_possible


async def check_passes(settings: Settings) -> list[Finding]:
    if (troubled := await read_if_possible(settings, list_problems)) is None:
        return []
    found = [_finding(trouble) for trouble in troubled]
    return shortened(found) or [Finding("passes", "ok", "none is failing")]


def _finding(trouble: PassProblem) -> Finding:
    which = f"{trouble.name} of {trouble.agent_name}"
    command = f"`souveraine passes --user {trouble.user_name} --agent {trouble.agent_id} --resume`"
    if trouble.paused:
        remedy = f"Give it another model, or try again with {command}."
        return Finding("passes", "failed", f"{which} is paused: {trouble.last_error}", remedy)
    if trouble.last_error:
        remedy = f"It tries again by itself, or at once with {command}."
        return Finding("passes", "warning", f"{which} is failing: {trouble.last_error}", remedy)
    detail = f"{which} has set aside {trouble.set_aside}, last {trouble.last_set_aside}"
    return Finding("passes", "warning", detail, f"{command} clears this count.")
