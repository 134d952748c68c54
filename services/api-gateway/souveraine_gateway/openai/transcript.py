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
from souveraine_gateway.openai.bodies import ChatMessage

_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


@dataclass
class Link:
    """Something that the client said, a user's message or its tools' results, and what was said back."""

    said: list[Message]
    digest: str = ""
    """Of the transcript through `said`."""
    aliases: tuple[str, ...] = ()
    """What leads to the reply once the client has dropped its oldest messages (the first) or tool calls."""
    reply: list[Message] = field(default_factory=list)

    @property
    def answers_calls(self) -> bool:
        return bool(self.said) and self.said[0].role == ROLE_TOOL

    @property
    def reply_digest(self) -> str:
        last = self.reply[-1] if self.reply else Message()
        return reply_digest(bare([last]), last.tool_calls)


def bare(messages: Iterable[Message]) -> str:
    """Their text without whitespace."""
    return "".join("".join(text_of(message.content).split()) for message in messages)


def reply_digest(bare_text: str, calls: Sequence[ToolCall]) -> str:
    return _digest("calls", *sorted(call.id for call in calls)) if calls else _digest("text", bare_text)


def links_of(agent_id: str, user: str | None, sent: Sequence[ChatMessage]) -> list[Link]:
    """The first link holds only the greeting, if there is one. The last is what the agent is to answer."""
    links = _grouped(sent)
    if links[-1].reply or not links[-1].said:
        raise Invalid("messages: the last must be from the user and not empty, or a tool's result")
    root = chain = opening = _digest(agent_id, user or "")
    for link in links:
        said = _digest(*sorted(map(_essence, link.said)))
        link.digest, link.aliases = _digest(chain, said), (_digest("alone", root, said),)
        if link.answers_calls:
            link.aliases += (opening,)
        else:
            chain = opening = link.digest
        for message in link.reply:
            chain = chain if message.tool_calls else _digest(chain, "reply", bare([message]))
    return links


def _grouped(sent: Sequence[ChatMessage]) -> list[Link]:
    links, caller = [Link([])], Message()
    open_calls: dict[str | None, ToolCall] = {}
    for position, item in enumerate(sent):
        parts = [part.part() for part in item.content or () if part.text or part.refusal or part.image_url]
        if item.role == "tool":
            if (call := open_calls.pop(item.tool_call_id, None)) is None:
                raise Invalid(f"messages.{position}.tool_call_id: the reply before it has no such open call")
            if links[-1].reply:
                links.append(Link([]))
            links[-1].said.append(tool_result(caller, call, ""))
            links[-1].said[-1].content.extend(parts)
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
            links[-1].said[0].MergeFrom(Message(content=parts, name=item.name or ""))
            open_calls = {}
    return links


def _essence(message: Message) -> str:
    images = (part.image_url for part in message.content if part.HasField("image_url"))
    return _digest(message.tool_call_id, bare([message]), *images)


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]
