"""The real memfs, as a process of its own, reached over gRPC."""

import base64
import os
import socket
import subprocess
import sys

from souveraine.domain.ids import new_id
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.forgetting_pb2 import ForgetRequest
from souveraine.v1.forgetting_pb2_grpc import ForgettingStub
from souveraine.v1.memfs_pb2_grpc import MemfsStub
from souveraine.v1.search_pb2 import FindRequest, Scope, Source
from souveraine.v1.search_pb2_grpc import SearchStub

SECRET = "a secret for tests"
PROGRAM = """
import sys
from souveraine.errors import SouveraineError
from souveraine.runtime.service import run_service
from souveraine.settings import load_settings
from souveraine_memfs.main import serve
try:
    run_service("memfs", serve, load_settings())
except SouveraineError as error:
    sys.exit(str(error))
"""


class MemfsProcess:
    def __init__(self, data_dir, **settings):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.data_dir = data_dir
        self.environment = os.environ | {
            "SOUVERAINE_SERVER__DATA_DIR": str(data_dir),
            "SOUVERAINE_CLUSTER__SECRET": SECRET,
            "SOUVERAINE_CLUSTER__MEMFS_LISTEN": self.address,
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
            **{f"SOUVERAINE_MEMFS__{key.upper()}": str(value) for key, value in settings.items()},
        }

    def start(self, prelude="", **options):
        command = [sys.executable, "-c", prelude + PROGRAM]
        self.process = subprocess.Popen(command, env=self.environment, **options)
        return self.process

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0


class Memory:
    """One repository, through the service and through stock git."""

    def __init__(self, server, channel, owner_id, kind=pb.REPOSITORY_KIND_MEMORY):
        self.server, self.channel, self.stub, self.id = server, channel, MemfsStub(channel), owner_id
        self.repository = pb.Repository(owner_id=owner_id, kind=kind)
        self.home = server.data_dir / ("users" if kind == pb.REPOSITORY_KIND_SHARED else "agents") / owner_id
        aster = server.data_dir / "subconscious-agents" / f"{owner_id}-sub"
        self.path = (aster if kind == pb.REPOSITORY_KIND_SUBCONSCIOUS else self.home) / "memory.git"

    def sibling(self, kind, owner_id=None):
        return Memory(self.server, self.channel, owner_id or self.id, kind)

    async def create(self, *files):
        return await self.stub.CreateAgent(pb.CreateAgentRequest(agent_id=self.id, name="Ani", files=files))

    async def change(self, path="", *, also=(), actor=pb.ACTOR_AGENT, operation=None, summary="", **change):
        return await self.stub.Write(
            pb.WriteRequest(
                repository=self.repository,
                operation_id=operation or new_id("operation"),
                actor=actor,
                summary=summary,
                changes=[pb.Change(path=path, **change), *also],
            )
        )

    async def read(self, **request):
        return await self.stub.Read(pb.ReadRequest(repository=self.repository, **request))

    async def file(self, path):
        return next(iter((await self.read(paths=[path])).files), None)

    async def forget(self, *texts, actor=pb.ACTOR_USER, operation=None, **request):
        operation_id = operation or new_id("operation")
        request = ForgetRequest(
            repository=self.repository, operation_id=operation_id, actor=actor, texts=texts, **request
        )
        return await ForgettingStub(self.channel).Forget(request, timeout=120)

    async def search(self, query):
        request = FindRequest(
            scopes=[Scope(repository=self.repository)], query=query, limit=10, sources=Source.values()
        )
        return [hit.text for hit in (await SearchStub(self.channel).Find(request)).hits]

    async def head(self):
        return (await self.stub.Status(self.repository)).head

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *identity, *arguments],
            cwd=cwd or self.path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def verify(self):
        """Stock git finds the repository sound, and its head signed with the owner's key."""
        wire = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + (self.home / "seed/public.key").read_bytes()
        signers = self.server.data_dir / f"{self.id}.signers"
        signers.write_text(f"* ssh-ed25519 {base64.b64encode(wire).decode()}\n")
        self.git("fsck", "--strict")
        self.git("-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", "main")
