"""`bash`, in the sandbox, with the workspace as the constitution allows it."""

from pydantic import BaseModel

from souveraine.errors import Forbidden, SouveraineError, TooLarge, Unavailable
from souveraine_consciousness import sandbox
from souveraine_consciousness.tools.definition import Tool, ToolContext
from souveraine_consciousness.workspace.fenced import fenced_sandbox

MAX_COMMAND_BYTES = 100_000

_SCOPE = "exec:bash"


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
    async with fenced_sandbox(context.backend, context.agent.id, context.guard, "bash") as box:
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
