"""Agents whose memory a test will damage, and checks of the repair."""

import json
import shutil
import subprocess

from tests.support.load import agreed_words, new_agent, send


def removed(name):
    return lambda folder: shutil.rmtree(path) if (path := folder / name).is_dir() else path.unlink()


def prepared(stack, script, name, **fields):
    """Its commits are: creation, notes.md twice, the journal, the human, and last.md."""
    http, human = stack.http(), [{"label": "human", "value": "Grows beans."}]
    agent_id = new_agent(http, script, name=name, memory_blocks=human, **fields)
    send(http, agent_id, "word0x0").raise_for_status()
    agreed_words(stack, http, agent_id)
    base = f"/v1/agents/{agent_id}"
    http.patch(f"{base}/core-memory/blocks/human", json={"value": "Grows peas."}).raise_for_status()
    http.put(f"{base}/memory/files/last.md", json={"content": "Last"}).raise_for_status()
    return agent_id


def memory_findings(result):
    return [each for each in json.loads(result.stdout) if each["name"] == "memory"]


def assert_whole(stack, agent_id):
    http, base = stack.http(), f"/v1/agents/{agent_id}"
    assert agreed_words(stack, http, agent_id) == ["word0x0", "word0x1"]
    repository = stack.data_dir / "agents" / agent_id / "memory.git"
    subprocess.run(["git", "-C", repository, "fsck", "--strict"], check=True, capture_output=True)
    signed = http.post(f"{base}/identity/sign", json={"message": "Me"}).json()
    assert http.post(f"{base}/identity/verify", json={"message": "Me", **signed}).json()["valid"]
