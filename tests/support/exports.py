"""Exports as ChatGPT and Claude write them, and an agent's view of what was imported."""

import io
import json
import zipfile
from datetime import UTC, datetime

from tests.support.waiting import wait_until

MARCH_2023 = 1_677_672_000.0
DAY = 86_400


def chatgpt_node(node_id, parent, role, content, at, **more):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    message = {"id": node_id, "author": {"role": role}, "create_time": at, "content": content}
    return {"id": node_id, "parent": parent, "children": [], "message": message | {"recipient": "all"} | more}


def chatgpt_chat(name, *texts, at=MARCH_2023, **more):
    """The person and the assistant take turns, a minute apart. The nodes are named `NAME-0` and so on."""
    mapping, last = {"root": {"id": "root", "parent": None, "children": [], "message": None}}, "root"
    for number, text in enumerate(texts):
        role = ("user", "assistant")[number % 2]
        node = chatgpt_node(f"{name}-{number}", last, role, text, at + 60 * number)
        mapping[last]["children"].append(node["id"])
        mapping[(last := node["id"])] = node
    times = {"create_time": at, "update_time": at + 60 * len(texts)}
    return {"conversation_id": name, "title": name, "mapping": mapping, "current_node": last} | times | more


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def claude_message(uuid, sender, text, at, **more):
    content = [{"type": "text", "text": text}]
    return {"uuid": uuid, "sender": sender, "text": text, "content": content, "created_at": iso(at)} | more


def claude_chat(name, *texts, at=MARCH_2023):
    said = [
        claude_message(f"{name}-{number}", ("human", "assistant")[number % 2], text, at + 60 * number)
        for number, text in enumerate(texts)
    ]
    return {"uuid": name, "name": name, "created_at": iso(at), "updated_at": iso(at), "chat_messages": said}


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def unpacked(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def upload(http, agent, content):
    return http.post(f"/v1/agents/{agent.id}/imports", content=as_bytes(content))


def finished(http, agent, job):
    path = f"/v1/agents/{agent.id}/imports/{job['id']}"
    return wait_until(lambda: (now := http.get(path).json())["status"] == "done" and now, 300)


def imported(http, agent, content):
    answer = upload(http, agent, content)
    assert answer.status_code == 202, answer.text
    return finished(http, agent, answer.json())


def skipped(job):
    return {each["reason"]: each["count"] for each in job["skipped"]}


def conversations(http, agent):
    listed = http.get("/v1/conversations", params={"agent_id": agent.id, "limit": 1000}).json()
    return {each["summary"]: each for each in listed}


def messages(http, conversation):
    path = f"/v1/conversations/{conversation['id']}/messages"
    listed = http.get(path, params={"order": "asc", "limit": 1000}).json()
    return [each for each in listed if each["message_type"] != "system_message"]


def transcripts(http, agent):
    found = conversations(http, agent).items()
    return {title: [message.get("content") for message in messages(http, each)] for title, each in found}
