"""`execute_command`: what a person types after a slash. Clients wait for the event that ends one."""

from collections.abc import Awaitable, Callable

from pydantic import ValidationError

from souveraine.errors import Invalid, SouveraineError, describe_problems
from souveraine_gateway.api.app_server import events
from souveraine_gateway.api.app_server.client import CONVERSATION, Client, Handler, Reply
from souveraine_gateway.api.app_server.runtime import Runtime
from souveraine_gateway.schemas import app_server as wire
from souveraine_gateway.schemas.compaction import CompactionSettings
from souveraine_gateway.schemas.conversations import ConversationUpdate
from souveraine_gateway.schemas.memory_tools import Remember
from souveraine_gateway.usecases import compaction, conversations, providers
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.memory_server import MemoryClient


async def execute(client: Client, command: wire.SlashCommand, reply: Reply) -> None:
    runtime = await client.runtime(command.runtime)
    named = {"command_id": command.command_id, "input": f"/{command.command_id} {command.args}".strip()}
    await runtime.emit(events.lifecycle("slash_command_start", **named))
    success = False
    try:
        if not (run := _COMMANDS.get(command.command_id)):
            known = ", ".join(f"/{name}" for name in _COMMANDS)
            raise Invalid(f"This server has only {known}. For anything else, ask the agent in words.")
        output, success = await run(client.context, runtime, command.args.strip()), True
    except SouveraineError as error:
        output = str(error)
    except ValidationError as error:
        output = describe_problems(error.errors())
    await runtime.emit(events.lifecycle("slash_command_end", **named, output=output, success=success))
    await reply({"success": success, "output": output} | ({} if success else {"error": output}))


async def _clear(context: RequestContext, runtime: Runtime, _: str) -> str:
    await conversations.reset_context(context, runtime.conversation)
    return "The context is empty. The history and the memory are kept."


async def _compact(context: RequestContext, runtime: Runtime, mode: str) -> str:
    settings = CompactionSettings.model_validate({"mode": mode}) if mode else None
    done = await compaction.compact(context, runtime.agent, runtime.conversation, None, settings)
    return (
        f"The context went from {done.messages_before} to {done.messages_after} messages.\n\n{done.summary}"
    )


async def _limit_context(context: RequestContext, runtime: Runtime, tokens: str) -> str:
    if tokens:
        change = ConversationUpdate.model_validate({"context_window_limit": tokens})
        await conversations.update_conversation(context, runtime.conversation, change)
    agent, conversation = await context.conversation(runtime.conversation.id)
    options = agent.config.model.overridden_by(conversation.model_options)
    window = options.window_with(await providers.describe_model(context, options.handle))
    return f"The context holds up to {window:,} tokens."


async def _remember(context: RequestContext, runtime: Runtime, text: str) -> str:
    if not text:
        raise Invalid("Say what to remember, as in: /remember I prefer tabs.")
    return await MemoryClient.of(context, runtime.agent, "/remember").remember(Remember(text=text))


async def _toolset(_: RequestContext, runtime: Runtime, name: str) -> str:
    if name:
        runtime.choices.use_toolset(wire.checked_toolset(name))
    return f"The toolset is {runtime.choices.policy.toolset.base}."


_COMMANDS: dict[str, Callable[[RequestContext, Runtime, str], Awaitable[str]]] = {
    "clear": _clear,
    "compact": _compact,
    "context-limit": _limit_context,
    "remember": _remember,
    "toolset": _toolset,
}

HANDLERS = {"execute_command": Handler(wire.SlashCommand, execute, f"PATCH {CONVERSATION}")}
