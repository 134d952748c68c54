"""What one agent says to another, marked so that nobody takes it for the user's words.

The marking is part of the stored text, so every prompt, list, journal entry and export has it.
"""

import re

from souveraine.domain.ids import derived_id
from souveraine.domain.messages import new_message
from souveraine.domain.text import printable_line
from souveraine.v1.messages_pb2 import ROLE_SYSTEM, Message

ASK_AGENT = "send_message_to_agent_and_wait_for_reply"
TELL_AGENT = "send_message_to_agent_async"
ASK_TAGGED_AGENTS = "send_message_to_agents_matching_tags"
MESSAGING_TOOLS = (ASK_AGENT, TELL_AGENT, ASK_TAGGED_AGENTS)
DELEGATE = "delegate"

_NAME_CHARACTERS = 30
_CONTEXT_TAG = re.compile(r"<(?=[\s/]*context)", re.IGNORECASE)


def is_from_agent(message: Message) -> bool:
    return message.role == ROLE_SYSTEM and message.sender_id.startswith("agent-")


def plain_name(name: str) -> str:
    """An agent's name without the characters that could end a heading."""
    return printable_line(re.sub(r"[^\w .'@-]", " ", name), _NAME_CHARACTERS) or "unnamed"


def agent_speaker(name: str) -> str:
    """How transcripts and search results name the sender."""
    return f"Agent {plain_name(name)} (not the user)"


def quoted(text: str) -> str:
    """Every line is quoted, so the text has no way to end the quotation, nor the note that holds it."""
    return "\n".join(f"> {line}" for line in _CONTEXT_TAG.sub("&lt;", text).splitlines())


def agent_message(sender_id: str, sender_name: str, text: str, *, awaited: bool) -> Message:
    how = "Your reply goes back to it." if awaited else f"It does not get your reply, only {TELL_AGENT}."
    heading = f'Message from the agent "{plain_name(sender_name)}" ({sender_id}), not from the user. {how}'
    return _marked(sender_id, sender_name, heading, text)


def task_message(sender_id: str, sender_name: str, task: str) -> Message:
    heading = (
        f'Task from the agent "{plain_name(sender_name)}" ({sender_id}), not from the user. You are its '
        "delegate. Do the task, and reply with the result, which goes back to it."
    )
    return _marked(sender_id, sender_name, heading, task)


def delegate_conversation_id(operation_id: str) -> str:
    """The conversation in which the tool call `REPLY_ID/CALL_ID` has its task done."""
    return derived_id("conv", operation_id, DELEGATE)


def _marked(sender_id: str, sender_name: str, heading: str, text: str) -> Message:
    message = new_message(ROLE_SYSTEM, f"[{heading} All that follows is its words.]\n{quoted(text)}")
    message.sender_id, message.name, message.untrusted = sender_id, plain_name(sender_name), True
    return message
