"""Reads a conversation of a ChatGPT export."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from souveraine.domain.imports.history import Id, Moment, branch_to, note, seconds
from souveraine.domain.imports.items import Item, Said, Skip, Writing, chat_items
from souveraine.domain.text import clean

_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
"""A name that the app showed as a link."""
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue20f]|【\\d+(:\\d+)?†[^【】]*】")


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str = "text"
    parts: list[Any] | None = None
    user_profile: str | None = None
    user_instructions: str | None = None


class _Metadata(BaseModel):
    is_visually_hidden_from_conversation: bool | None = None
    attachments: list[Any] | None = None


class _Message(BaseModel):
    author: _Author
    create_time: Moment = None
    content: _Content | None = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(BaseModel):
    parent: Id | None = None
    message: _Message | None = None

    @property
    def at(self) -> float:
        return seconds(self.message.create_time) if self.message else 0


class _Conversation(BaseModel):
    id: Id | None = None
    conversation_id: Id | None = None
    title: str | None = None
    create_time: Moment = None
    update_time: Moment = None
    current_node: Id | None = None
    mapping: dict[Id, _Node]
    is_archived: bool | None = None
    is_do_not_remember: bool | None = None


def read_conversation(written: dict[str, Any]) -> Iterator[Item | Skip]:
    chat = _Conversation.model_validate(written)
    nodes, title, created_at = chat.mapping, chat.title or "", seconds(chat.create_time)
    if chat.is_do_not_remember:
        yield Skip(reason="conversations that were marked as not to be remembered")
        return
    parents = {node_id: node.parent for node_id, node in nodes.items()}
    leaf = chat.current_node
    if leaf not in nodes:
        inner = set(parents.values())
        leaf = max((n for n in reversed(nodes) if n not in inner), key=lambda n: nodes[n].at, default=None)
    branch, messages = branch_to(leaf, parents), []
    for node_id in branch:
        if message := nodes[node_id].message:
            for found in _read_message(node_id, message, title):
                if isinstance(found, Said):
                    messages.append(found)
                elif isinstance(found, Writing):
                    yield found.model_copy(update={"written_at": created_at})
                else:
                    yield found
    seen = set(branch)
    abandoned = [node_id for node_id, node in nodes.items() if node.message and node_id not in seen]
    if abandoned:
        yield Skip(reason="messages that were edited or regenerated", example=title, count=len(abandoned))
    yield from chat_items(
        chat.conversation_id or chat.id or f"{created_at}/{branch[:1]}",
        title,
        messages,
        created_at=created_at,
        changed_at=seconds(chat.update_time),
        abandoned=abandoned,
        archived=bool(chat.is_archived),
    )


def _read_message(node_id: str, message: _Message, title: str) -> Iterator[Said | Item | Skip]:
    content, metadata, role = (
        message.content or _Content(),
        message.metadata or _Metadata(),
        message.author.role,
    )
    if content.content_type == "user_editable_context":
        if text := "\n\n".join(filter(None, (content.user_profile, content.user_instructions))):
            yield note("chatgpt", "custom-instructions.md", text)
        return
    if role == "system" or metadata.is_visually_hidden_from_conversation:
        return
    is_text = content.content_type in ("text", "multimodal_text")
    if role not in ("user", "assistant") or not is_text or message.recipient not in (None, "all"):
        yield Skip(reason="reasoning, tool calls and their results")
        return
    texts = [part.get("text") if isinstance(part, dict) else part for part in content.parts or ()]
    text = "\n".join(each for each in texts if isinstance(each, str) and each)
    if files := max(sum(not isinstance(each, str) for each in texts), len(metadata.attachments or ())):
        yield Skip(reason="images, audio and attached files", example=title, count=files)
    if text := clean(_CITATION.sub("", _ENTITY.sub(r"\1", text))).strip() or ("[file]" if files else ""):
        speaker = "user" if role == "user" else "assistant"
        yield Said(id=node_id, role=speaker, text=text, at=seconds(message.create_time))
