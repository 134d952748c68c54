"""Commands that start a runtime, send to it, answer its calls and stop it."""

from dataclasses import replace

from souveraine.domain.ids import new_id
from souveraine.errors import Conflict
from souveraine.store.conversation.runs import RunRequest
from souveraine_gateway.api.app_server import events
from souveraine_gateway.api.app_server.client import CONVERSATION, Client, Handler, Reply
from souveraine_gateway.api.app_server.runtime import Runtime
from souveraine_gateway.http.key_limits import require_route
from souveraine_gateway.schemas import app_server as wire
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.conversations import conversation_json
from souveraine_gateway.schemas.runs import shown_conversation_id
from souveraine_gateway.usecases import agents, conversations, message_queue, runs, waiting_calls
from souveraine_gateway.usecases.agent_free import create_agent_free
from souveraine_gateway.usecases.agent_state import agent_state

_OTHERS_CALLS = (
    "A tool call in this conversation waits for another client's answer. Answer it there, "
    "connect again with that tool, recover the pending approvals here, or abort."
)
_ALREADY_ANSWERED = "A message with this id has been answered on this socket. Give each message its own id."


async def start_runtime(client: Client, command: wire.RuntimeStart, reply: Reply) -> None:
    context, choices, agent_id = client.context, command.choices(), command.agent_id
    if command.create_agent or command.create_conversation:
        client.check_room()
        if agent_id:
            require_route(context.caller, "POST /v1/conversations", "create a conversation")
        else:
            require_route(context.caller, "POST /v1/agents", "create an agent, or do without one")
    if command.create_agent:
        agent_id = (await agents.create_agent(context, command.create_agent.agent())).id
    conversation_id = command.conversation_id or "default"
    if command.create_conversation:
        body = command.create_conversation.body
        model = {"model": None} if wire.is_default_model(body.model) else {}
        body = body.model_copy(update={"summary": body.summary or body.name} | model)
        if agent_id:
            conversation_id = (await conversations.create_conversation(context, agent_id, body)).id
        else:
            conversation_id = (await create_agent_free(context, body))[1].id
    agent, conversation = await client.find(
        wire.RuntimeName(agent_id=agent_id, conversation_id=conversation_id)
    )
    name = wire.RuntimeName(
        agent_id=agent.id if agent_id or conversation.is_default else None,
        conversation_id=shown_conversation_id(agent.id, conversation.id),
    )
    state = await agent_state(context, agent) if name.agent_id else None
    runtime = await client.runtime(name)
    runtime.choices = choices
    created = {"agent": bool(command.create_agent), "conversation": bool(command.create_conversation)}
    shown = conversation_json(conversation) | {"agent_id": name.agent_id}
    await reply({"runtime": runtime.name, "agent": state, "conversation": shown, "created": created})
    await runtime.sync(recover=command.recover_approvals, begin=False)


async def take_input(client: Client, command: wire.Input, reply: Reply) -> None:
    runtime, payload = await client.runtime(command.runtime), command.payload
    if isinstance(payload, wire.ApprovalResponse):
        decision = payload.decision or wire.Decision(behavior="deny", message=payload.error)
        allowed = decision.behavior == "allow"
        arguments = decision.updated_input if allowed else None
        answer = {"approve": allowed, "reason": decision.message, "arguments": arguments}
        await _answer(client, runtime, payload.request_id, answer)
        await reply({"accepted": True})
        return await runtime.refresh()
    inputs = [one.model_copy(update={"otid": one.otid or one.client_message_id}) for one in payload.messages]
    message_id = inputs[0].client_message_id or inputs[0].otid or new_id("input")
    inputs[0].otid = inputs[0].otid or message_id
    choices = replace(runtime.choices, policy=payload.policy(runtime.choices.policy))
    request = choices.run_request(client.id, payload.stored_format())
    request.client_data["client_message_id"] = message_id
    if not await runtime.can_queue():
        raise Conflict(_OTHERS_CALLS)
    run, is_new = await runtime.send(message_id, inputs, request)
    await reply({"accepted": True, "disposition": "started" if run else "queued"})
    if run and not is_new and command.request_id is None and runtime.has_finished(run):
        # The SDK would wait for ever, and would drop a turn that it has seen.
        raise Conflict(_ALREADY_ANSWERED)
    return await runtime.sent(run, is_new=is_new)


async def take_tool_result(client: Client, command: wire.ToolResponse, _: Reply) -> None:
    conversation = await waiting_calls.conversation_asked_in(client.context, command.request_id)
    shown = shown_conversation_id(conversation.agent_id, conversation.id)
    runtime = await client.runtime(wire.RuntimeName(agent_id=conversation.agent_id, conversation_id=shown))
    await _answer(client, runtime, command.request_id, command.answer())
    await runtime.refresh()


async def _answer(client: Client, runtime: Runtime, question_id: str, answer: Json) -> None:
    def next_request(earlier: RunRequest) -> RunRequest:
        request = runtime.choices.run_request(client.id, earlier.options.response_format)
        # A turn never gains tools that its message went without, whoever answers its calls.
        request.withheld_tools = sorted({*earlier.withheld_tools, *request.withheld_tools})
        if (allowed := earlier.only_tools) is not None:
            request.only_tools = [name for name in allowed if request.may_use(name)]
            request.client_tools = [tool for tool in request.client_tools if tool.name in allowed]
        return request

    runtime.answered(question_id)
    await waiting_calls.answer_call(client.context, runtime.conversation, question_id, answer, next_request)


async def abort(client: Client, command: wire.Abort, reply: Reply) -> None:
    runtime = await client.runtime(command.runtime)
    if command.run_id:
        await runs.find_run(client.context, runtime.conversation, command.run_id)
        outcomes = await runs.cancel_agent(client.context, runtime.agent, [command.run_id])
    else:
        outcomes = await runs.cancel_conversation(client.context, runtime.conversation)
    cancelled = [run_id for run_id, outcome in outcomes.items() if outcome == "cancelled"]
    # First, or the SDK would take this turn's end for the answer to its next message.
    await runtime.show_end(cancelled)
    await reply({"aborted": bool(cancelled)})


async def sync(client: Client, command: wire.Sync, reply: Reply) -> None:
    await (await client.runtime(command.runtime)).sync(recover=command.recover_approvals, begin=False)
    await reply({})


async def remove_queued(client: Client, command: wire.QueueRemoval, reply: Reply) -> None:
    runtime = await client.runtime(command.runtime)
    await message_queue.remove_queued(client.context, runtime.conversation, command.item_id)
    await runtime.refresh()
    await reply({})


async def update_tools(client: Client, command: wire.ToolsUpdates, reply: Reply) -> None:
    changes = [
        (await client.runtime(name), wire.client_tools(update.external_tools), update.tool_policy)
        for update in command.updates
        for name in update.runtimes
    ]
    for runtime, tools, policy in changes:
        runtime.choices.tools, runtime.choices.policy = tools, policy or runtime.choices.policy
    await reply({})
    for runtime, _, _ in changes:
        await runtime.refresh()


async def change_device(client: Client, command: wire.DeviceChange, reply: Reply) -> None:
    runtime = await client.runtime(command.runtime)
    runtime.choices = replace(runtime.choices, **command.payload.model_dump(exclude_none=True))
    await runtime.show_device()
    await reply({})


async def change_toolset(client: Client, command: wire.ToolsetChange, reply: Reply) -> None:
    runtime, name = await client.runtime(command.runtime), command.toolset_preference
    runtime.choices.use_toolset(name)
    await runtime.show_device()
    await reply(
        {"current_toolset": "none" if name == "none" else "default", "current_toolset_preference": name}
    )


async def server_info(_: Client, __: wire.Command, reply: Reply) -> None:
    await reply(events.server_info())


HANDLERS = {
    "app_server_info": Handler(wire.Command, server_info, "GET /app-server-info"),
    "runtime_start": Handler(wire.RuntimeStart, start_runtime, f"GET {CONVERSATION}/events"),
    "input": Handler(wire.Input, take_input, f"POST {CONVERSATION}/messages"),
    "external_tool_call_response": Handler(
        wire.ToolResponse, take_tool_result, f"POST {CONVERSATION}/messages"
    ),
    "abort_message": Handler(wire.Abort, abort, f"POST {CONVERSATION}/cancel"),
    "sync": Handler(wire.Sync, sync, f"GET {CONVERSATION}/events"),
    "remove_queue_item": Handler(wire.QueueRemoval, remove_queued, f"POST {CONVERSATION}/cancel"),
    "runtime_external_tools_update": Handler(
        wire.ToolsUpdates, update_tools, f"POST {CONVERSATION}/messages"
    ),
    "change_device_state": Handler(wire.DeviceChange, change_device, f"POST {CONVERSATION}/messages"),
    "update_toolset": Handler(wire.ToolsetChange, change_toolset, f"POST {CONVERSATION}/messages"),
}
