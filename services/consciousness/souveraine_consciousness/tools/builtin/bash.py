"""The `bash` tool. It runs in the sandbox, with as much of the workspace as the constitution allows."""

from pydantic import BaseModel

from souveraine.core.workspace.size import too_full
from souveraine.errors import SouveraineError, TooLarge, Unavailable
from souveraine_consciousness.common import sandbox
from souveraine_consciousness.common.workspace.sandbox import workspace_sandbox
from souveraine_consciousness.tools.definition import Tool, ToolContext

MAX_COMMAND_BYTES = 100_000

_SCOPE = "exec:bash"


class BashArguments(BaseModel):
    command: str


async def _run(context: ToolContext, arguments: BashArguments) -> str:
    if len(arguments.command.encode()) > MAX_COMMAND_BYTES:
        raise TooLarge(f"a command has at most {MAX_COMMAND_BYTES} bytes; write a script to a file")
    backend, guard = context.backend, context.guard
    limit_mb = backend.settings.tools.workspace_mb
    try:
        async with (
            guard.auditing_refusal(_SCOPE),
            workspace_sandbox(backend, context.agent.id, guard, "bash") as box,
        ):
            outcome = await sandbox.run(backend.settings, box, ["bash", "-c", "--", arguments.command])
    except OSError as error:
        raise Unavailable(f"the workspace cannot be prepared: {error.strerror}") from error
    output = "\n".join(filter(None, (outcome.stdout.rstrip("\n"), outcome.stderr.rstrip("\n"))))
    if outcome.workspace_was_full and (outcome.status or outcome.stderr):
        output += f"\nThe workspace is full, so no file can be written: {too_full(limit_mb)}"
    if outcome.stopped_for:
        raise SouveraineError(f"the command was stopped because {outcome.stopped_for}\n{output}".rstrip())
    if outcome.status:
        raise SouveraineError(f"exit status {outcome.status}\n{output}".rstrip())
    return output or "(no output)"


BASH = Tool(
    "bash",
    "Run a shell command in your workspace. There is no network, and only the workspace's files persist.",
    BashArguments,
    _run,
    repeatable=False,
    ordered=True,
    scopes=lambda _: [_SCOPE],
)
TOOLS = [BASH]
