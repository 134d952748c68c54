"""`bash`, in the sandbox, with the workspace as the constitution allows it."""

import asyncio

from pydantic import BaseModel

from souveraine.errors import Forbidden, SouveraineError, TooLarge, Unavailable
from souveraine_consciousness import sandbox
from souveraine_consciousness.sandbox.layout import Access
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.workspace import fences
from souveraine_consciousness.workspace.folder import ensure_workspace, held
from souveraine_consciousness.workspace.paths import hand_to_sandbox, scope

MAX_COMMAND_BYTES = 100_000

_SCOPE = "exec:bash"
_WITHHELD = {Access.HIDDEN: ("read", "Hidden from bash"), Access.READ: ("write", "Read-only for bash")}


class BashArguments(BaseModel):
    command: str


async def _run(context: ToolContext, arguments: BashArguments) -> str:
    if len(arguments.command.encode()) > MAX_COMMAND_BYTES:
        raise TooLarge(f"a command has at most {MAX_COMMAND_BYTES} bytes; write a script to a file")
    try:
        outcome = await _in_workspace(context, arguments.command)
    except Forbidden as refusal:
        await context.guard.note_refusals({_SCOPE: str(refusal)})
        raise
    except OSError as error:
        raise Unavailable(f"the workspace cannot be prepared: {error.strerror}") from error
    output = "\n".join(filter(None, (outcome.stdout.rstrip("\n"), outcome.stderr.rstrip("\n"))))
    if outcome.stopped_for:
        raise SouveraineError(f"the command was stopped because {outcome.stopped_for}\n{output}".rstrip())
    if outcome.status:
        raise SouveraineError(f"exit status {outcome.status}\n{output}".rstrip())
    return output or "(no output)"


async def _in_workspace(context: ToolContext, command: str) -> sandbox.Outcome:
    guard = context.guard
    boundaries = fences.boundaries(guard.hard_denied_scopes())
    root = await ensure_workspace(context.backend, context.agent.id)
    async with held(root, alone=bool(boundaries)):
        with fences.placeholders() as made:
            mounts = await asyncio.to_thread(fences.plan, root, boundaries, guard.permits, made)
            await asyncio.to_thread(hand_to_sandbox, root)
            # What a command tries is not seen from outside, so the audit says what it was kept from.
            withheld = [
                (mount.path, *_WITHHELD[mount.access]) for mount in mounts if mount.access in _WITHHELD
            ]
            await guard.note_refusals({scope(verb, path): why for path, verb, why in withheld}, counted=False)
            box = sandbox.Sandbox(root, mounts)
            return await sandbox.run(context.backend.settings, box, ["bash", "-c", "--", command])


BASH = Tool(
    "bash",
    "Run a shell command in your workspace. There is no network, and only the workspace's files persist.",
    BashArguments,
    _run,
    repeatable=False,
    ordered=True,
    scopes=lambda _: [_SCOPE],
)
