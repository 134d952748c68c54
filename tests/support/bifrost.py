"""Bifrost as a real process, and a small synchronous client for it."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import grpc

from souveraine.domain.messages import new_message, text_of
from souveraine.v1.bifrost_pb2 import ChatRequest, ListModelsRequest, ModelChoice
from souveraine.v1.bifrost_pb2_grpc import BifrostStub
from souveraine.v1.messages_pb2 import ROLE_USER, ToolSpec

SECRET = (("souveraine-secret", "test-secret"),)
PROGRAM = """
from souveraine.runtime.service import run_service
from souveraine.settings import load_settings
from souveraine_bifrost.main import serve
run_service("bifrost", serve, load_settings())
"""
MEMORY = ToolSpec(
    name="memory",
    description="Read and change your memory files.",
    parameters=json.dumps(
        {
            "type": "object",
            "properties": {"command": {"enum": ["read", "write", "ls"]}, "path": {"type": "string"}},
            "required": ["command"],
        }
    ),
)


@dataclass
class Outcome:
    events: list

    @property
    def streamed(self):
        return "".join(event.delta.text for event in self.events)

    @property
    def completion(self):
        assert self.events[-1].HasField("completion"), self.events[-1]
        return self.events[-1].completion

    @property
    def failure(self):
        assert self.events[-1].HasField("failure"), self.events[-1]
        return self.events[-1].failure

    @property
    def reply(self):
        return self.completion.reply

    @property
    def text(self):
        return text_of(self.reply.content)

    @property
    def calls(self):
        return [(call.name, call.arguments) for call in self.reply.tool_calls]


class Client:
    def __init__(self, channel, process, log):
        self.stub, self.process, self.log = BifrostStub(channel), process, log

    def start(self, handle, messages="Hello", tier=0, **fields):
        messages = [new_message(ROLE_USER, messages)] if isinstance(messages, str) else messages
        request = ChatRequest(model=ModelChoice(handle=handle, tier=tier), messages=messages, **fields)
        return self.stub.Chat(request, metadata=SECRET, timeout=120)

    def chat(self, *args, **fields):
        return Outcome(list(self.start(*args, **fields)))

    def describe(self, handle="", tier=0):
        return self.stub.Describe(ModelChoice(handle=handle, tier=tier), metadata=SECRET)

    def models(self):
        return self.stub.ListModels(ListModelsRequest(), metadata=SECRET).models


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_bifrost(folder, config):
    address = f"127.0.0.1:{free_port()}"
    cluster = f'[cluster]\nbifrost_listen = "{address}"\nsecret = "{SECRET[0][1]}"\ndrain_seconds = 0\n'
    (folder / "config.toml").write_text(f"{cluster}[bifrost]\n{config}")
    env = {name: value for name, value in os.environ.items() if not name.startswith("SOUVERAINE_")}
    log = folder / "bifrost.log"
    with log.open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM],
            env=env | {"SOUVERAINE_SERVER__DATA_DIR": str(folder)},
            stderr=errors,
        )
    options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
    options += [(f"grpc.{bound}_reconnect_backoff_ms", 100) for bound in ("initial", "max")]
    try:
        with grpc.insecure_channel(address, options) as channel:
            grpc.channel_ready_future(channel).result(30)
            yield Client(channel, process, log)
    finally:
        process.terminate()
        process.wait(60)
    assert "Traceback" not in log.read_text(), log.read_text()
