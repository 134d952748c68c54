"""A client's transcript as a chain of digests. Pure.

The digests are stored, so what goes into them is a stored format. They leave out what clients change
between requests: whitespace, system messages, reasoning, and the tool calls of finished exchanges.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from souveraine.domain.ids import new_id
from souveraine.domain.messages import new_message, text_of, tool_result
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, ROLE_USER, WAIT_CLIENT, Message, ToolCall
from souveraine_gateway.schemas.openai import ChatMessage

_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


@dataclass
class Link:
    """One exchange of a transcript: a user's message or the results of the client's tools, and the reply."""

    inputs: list[Message]
    digest: str = ""
    """The digest of the transcript through `inputs`."""
    aliases: tuple[str, ...] = ()
    """What leads to the reply once the client has dropped its oldest messages (the first) or tool calls."""
    reply: list[Message] = field(default_factory=list)

    @property
    def answers_calls(self) -> bool:
        return bool(self.inputs) and self.inputs[0].role == ROLE_TOOL

    @property
    def reply_digest(self) -> str:
        last = self.reply[-1] if self.reply else Message()
        return reply_digest(bare_text([last]), last.tool_calls)


def bare_text(messages: Iterable[Message]) -> str:
    """The messages' text without whitespace."""
    return "".join("".join(text_of(message.content).split()) for message in messages)


def reply_digest(text: str, calls: Sequence[ToolCall]) -> str:
    return _digest("calls", *sorted(call.id for call in calls)) if calls else _digest("text", text)


def links_of(agent_id: str, user: str | None, sent: Sequence[ChatMessage]) -> list[Link]:
    """The transcript as links. The first holds only the greeting, if any, and the last is to be answered."""
    links = _grouped(sent)
    if links[-1].reply or not links[-1].inputs:
        raise Invalid("messages: the last must be from the user and not empty, or a tool's result")
    root = chain = opening = _digest(agent_id, user or "")
    for link in links:
        own = _digest(*sorted(map(_message_digest, link.inputs)))
        link.digest, link.aliases = _digest(chain, own), (_digest("alone", root, own),)
        if link.answers_calls:
            link.aliases += (opening,)
        else:
            chain = opening = link.digest
        for message in link.reply:
            chain = chain if message.tool_calls else _digest(chain, "reply", bare_text([message]))
    return links


def _grouped(sent: Sequence[ChatMessage]) -> list[Link]:
    links, caller = [Link([])], Message()
    open_calls: dict[str | None, ToolCall] = {}
    for position, item in enumerate(sent):
        parts = [
            part.part()
            for part in item.content or ()
            if part.text or part.refusal or part.image_url or part.file
        ]
        if item.role == "tool":
            if (call := open_calls.pop(item.tool_call_id, None)) is None:
                raise Invalid(f"messages.{position}.tool_call_id: the reply before it has no such open call")
            if links[-1].reply:
                links.append(Link([]))
            links[-1].inputs.append(tool_result(caller, call, ""))
            links[-1].inputs[-1].content.extend(parts)
        elif item.role == "assistant" and (parts or item.tool_calls):
            caller = new_message(ROLE_ASSISTANT, _THOUGHT.sub("", text_of(parts)))
            caller.step_id = new_id("step")
            for made in {made.id: made for made in item.tool_calls or ()}.values():
                name, arguments = made.function.name, made.function.arguments
                caller.tool_calls.add(id=made.id, name=name, arguments=arguments, wait=WAIT_CLIENT)
            open_calls = {call.id: call for call in caller.tool_calls}
            if caller.content or open_calls:
                links[-1].reply.append(caller)
        elif item.role == "user" and parts:
            links.append(Link([new_message(ROLE_USER)]))
            links[-1].inputs[0].MergeFrom(Message(content=parts, name=item.name or ""))
            links[-1].inputs[0].attachments.extend(file.digest for file in item.files)
            open_calls = {}
    return links


def _message_digest(message: Message) -> str:
    images = (part.image_url for part in message.content if part.HasField("image_url"))
    return _digest(message.tool_call_id, bare_text([message]), *images, *message.attachments)


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]
