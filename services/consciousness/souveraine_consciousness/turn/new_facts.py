"""Keeps a newly saved fact from spoiling the provider's prompt cache. Pure.

A line that is appended to the human block changes the system message, and with it the start of every prompt.
So within a conversation the system message stays as it was, and the new lines go in the context note of the
next message. That message stores only the system message's digest and a count of lines. The lines are read
from the block each time, so any other change, such as a correction, takes effect at once.
"""

import hashlib
import json
from collections.abc import Sequence

from souveraine.core.prompt.builder import SystemPrompt
from souveraine.domain.blocks import block_text, locate_block, path_of
from souveraine.domain.facts.lines import Fact
from souveraine.v1.messages_pb2 import Message

MOST_LINES = 50
_CACHE_SECONDS = 3600
"""Providers keep a prompt for about this long at most. After that there is nothing to protect."""


def note_system_message(prompt: SystemPrompt, context: Sequence[Message], new: Message) -> None:
    """Records on a user's new message which system message its prompts begin with."""
    previous = _newest_noted(context)
    if previous and new.created_at - previous.created_at < _CACHE_SECONDS:
        appended = _appended_since(prompt, previous, context)
        if appended is not None:
            new.system_digest, new.new_fact_lines = previous.system_digest, len(appended)
            return
    before, lines, after = _around_block(prompt)
    new.system_digest, new.new_fact_lines = _digests(before, lines, after)[-1], 0


def with_new_facts(prompt: SystemPrompt, shown: Sequence[Message]) -> tuple[str, list[Message]]:
    """The system message to send, and the messages with the lines that it leaves out in their notes."""
    newest = _newest_noted(shown)
    if newest is None or not (appended := _appended_since(prompt, newest, shown)):
        return prompt.system, list(shown)
    before, lines, after = _around_block(prompt)
    messages, told = list(shown), 0
    for index, message in enumerate(shown):
        if message.system_digest == newest.system_digest and (new := appended[told : message.new_fact_lines]):
            messages[index] = noted = Message.FromString(message.SerializeToString())
            noted.aside += "\n".join(["\nAdded to your human block:", *new]).replace("<", "&lt;")
            told += len(new)
    return before + "\n".join(lines[: -len(appended)]) + after, messages


def _newest_noted(messages: Sequence[Message]) -> Message | None:
    return next((message for message in reversed(messages) if message.system_digest), None)


def _appended_since(prompt: SystemPrompt, noted: Message, context: Sequence[Message]) -> list[str] | None:
    """The lines that the block gained since that message's system message. None after any other change."""
    before, lines, after = _around_block(prompt)
    digests = _digests(before, lines, after)
    if noted.system_digest not in digests:
        return None
    appended = lines[digests.index(noted.system_digest) + 1 :]
    # A line that a person added belongs in the system message at once.
    saved = all(_is_saved_fact(line, context) for line in appended[noted.new_fact_lines :])
    return appended if saved and len(appended) <= MOST_LINES else None


def _is_saved_fact(line: str, context: Sequence[Message]) -> bool:
    """Whether a pass wrote it, which dates its lines, or the agent did in this conversation."""
    spellings = (line, json.dumps(line)[1:-1], json.dumps(line, ensure_ascii=False)[1:-1])
    calls = (call.arguments for message in context for call in message.tool_calls)
    return bool(Fact("", line, "active").day) or any(one in call for call in calls for one in spellings)


def _around_block(prompt: SystemPrompt) -> tuple[str, list[str], str]:
    """The system message before the human block, the block's lines, and the rest."""
    files = {file.path: file for file in prompt.memory.files}
    block = files.get(locate_block(path_of("human"), files))
    if block is None or prompt.sources.truncation:
        return prompt.system, [""], ""
    before, text, after = prompt.system.partition(block_text(block))
    return before, text.split("\n"), after


def _digests(before: str, lines: Sequence[str], after: str) -> list[bytes]:
    """For each line, the digest of the system message whose block ends with it."""
    digest, digests = hashlib.blake2b(f"{before}\0{after}".encode(), digest_size=8), []
    for line in lines:
        digest.update(f"\n{line}".encode())
        digests.append(digest.digest())
    return digests
