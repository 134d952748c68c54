"""Reads the conversations, memories and projects of a Claude export."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from souveraine.domain.imports.history import Id, Moment, branch_to, note, seconds
from souveraine.domain.imports.items import Item, Said, Skip, chat_items
from souveraine.domain.text import clean

_NAME_CHARACTERS = 50


class _Block(BaseModel):
    type: str = ""
    text: str | None = None


class _Message(BaseModel):
    uuid: Id | None = None
    parent_message_uuid: Id | None = None
    sender: str
    text: str | None = None
    content: list[_Block] | None = None
    created_at: Moment = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(BaseModel):
    uuid: Id
    name: str | None = None
    created_at: Moment = None
    updated_at: Moment = None
    current_leaf_message_uuid: Id | None = None
    chat_messages: list[_Message]


class _Memories(BaseModel):
    conversations_memory: str | None = None
    project_memories: dict[str, str | None] | None = None


class _Document(BaseModel):
    uuid: str = ""
    filename: str | None = None
    content: str | None = None


class _Project(BaseModel):
    uuid: str
    name: str | None = None
    description: str | None = None
    prompt_template: str | None = None
    is_starter_project: bool | None = None
    docs: list[_Document] | None = None


def read_conversation(written: dict[str, Any]) -> Iterator[Item | Skip]:
    chat = _Conversation.model_validate(written)
    title = chat.name or ""
    by_id = {message.uuid or str(number): message for number, message in enumerate(chat.chat_messages)}
    # A message from before exports had branches names no parent, and follows the one before it.
    parents = {
        message_id: message.parent_message_uuid or before
        for (message_id, message), before in zip(by_id.items(), [None, *by_id], strict=False)
    }
    leaf = chat.current_leaf_message_uuid
    branch, messages = branch_to(leaf if leaf in by_id else next(reversed(by_id), None), parents), []
    for message_id in branch:
        message = by_id[message_id]
        blocks = message.content or []
        if unshown := sum(block.type in ("thinking", "tool_use", "tool_result") for block in blocks):
            yield Skip(reason="reasoning, tool calls and their results", count=unshown)
        if files := max(len(message.attachments or ()), len(message.files or ())):
            yield Skip(reason="images, audio and attached files", example=title, count=files)
        # Beside other blocks, `text` repeats the thinking and holds placeholders for the tools.
        text = "\n\n".join(b.text.strip() for b in blocks if b.type == "text" and b.text and b.text.strip())
        if text := clean(text or ("" if unshown else message.text or "")).strip() or "[file]" * bool(files):
            role = "user" if message.sender.lower() in ("human", "user") else "assistant"
            messages.append(Said(id=message_id, role=role, text=text, at=seconds(message.created_at)))
    if abandoned := sorted(by_id.keys() - set(branch)):
        yield Skip(reason="messages that were edited or regenerated", example=title, count=len(abandoned))
    yield from chat_items(
        chat.uuid,
        title,
        messages,
        created_at=seconds(chat.created_at),
        changed_at=seconds(chat.updated_at),
        abandoned=abandoned,
    )


def read_memories(written: dict[str, Any]) -> Iterator[Item | Skip]:
    memories = _Memories.model_validate(written)
    if memories.conversations_memory:
        yield note("claude", "memory.md", memories.conversations_memory)
    for project_id, text in (memories.project_memories or {}).items():
        if text:
            yield note("claude", f"projects/{_file_name(project_id)}/memory.md", text)
    if other := sorted(written.keys() - {"account_uuid", *_Memories.model_fields}):
        yield Skip(reason="memories of an unknown kind", example=", ".join(other), count=len(other))


def read_project(written: dict[str, Any]) -> Iterator[Item | Skip]:
    project = _Project.model_validate(written)
    if project.is_starter_project:
        yield Skip(reason="sample projects", example=project.name or "")
        return
    folder = f"projects/{_file_name(project.uuid)}"
    about = filter(None, (f"# {project.name or 'Project'}", project.description, project.prompt_template))
    yield note("claude", f"{folder}/instructions.md", "\n\n".join(about))
    for document in project.docs or ():
        if document.content:
            name = _file_name(f"{document.uuid[:8]} {document.filename or 'document'}")
            yield note("claude", f"{folder}/documents/{name}.md", document.content)


def _file_name(text: str) -> str:
    return "-".join(re.findall(r"\w+", text))[:_NAME_CHARACTERS] or "unnamed"
