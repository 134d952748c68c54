"""Agents with an imported history, on a stack with a scripted model."""

import contextlib
import tempfile
import time
from pathlib import Path

from benchmarks.support.bystander import post
from tests.support.stack import Stack

_AT_ONCE = 25_000


@contextlib.contextmanager
def running(model, embedding="", embedding_url=""):
    with tempfile.TemporaryDirectory() as folder:
        env = {
            "SOUVERAINE_BIFROST__BASE_URL": model.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": model.script().handle,
            "SOUVERAINE_MEMFS__EMBEDDING": embedding,
            "SOUVERAINE_MEMFS__EMBEDDING_URL": embedding_url,
        }
        with Stack(Path(folder) / "data", env) as stack:
            yield stack


def bring(http, agent_id, messages):
    """Into a new conversation. Returns the messages' ids."""
    conversation = post(http, "/v1/conversations", params={"agent_id": agent_id}, json={})
    path = f"/v1/conversations/{conversation['id']}/import"
    shares = (messages[start : start + _AT_ONCE] for start in range(0, len(messages), _AT_ONCE))
    return [each for share in shares for each in post(http, path, json={"messages": share})["message_ids"]]


def wait_until_indexed(http, agent_id):
    while (state := http.get(f"/v1/agents/{agent_id}/index").raise_for_status().json())["pending"]:
        time.sleep(0.5)
    if state["notice"]:
        raise SystemExit(state["notice"])
