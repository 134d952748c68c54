"""Copies a Letta server into ours. Each request is safe to repeat, so a migration can stop anywhere."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from souveraine.errors import SouveraineError
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain
from souveraine_cli.transfer.letta_source import LettaSource

_BATCH_ITEMS = 200
_BATCH_CHARACTERS = 2_000_000


@dataclass
class AgentReport:
    name: str
    source_id: str
    id: str | None = None
    new: bool = False
    conversations: int = 0
    messages: int = 0
    """Counted as the source lists them."""
    passages: int = 0
    error: str | None = None


@dataclass
class Report:
    dry_run: bool
    agents: list[AgentReport] = field(default_factory=list)
    shared_blocks: int = 0
    shared_archives: int = 0
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Migration:
    def __init__(self, source: LettaSource, api: Api, model: str | None, *, dry_run: bool) -> None:
        self._source = source
        self._api = api
        self._params = {"dry_run": dry_run} | ({"model": model} if model else {})
        self._report = Report(dry_run)
        self._archives_copied: set[str] = set()

    def run(self) -> Report:
        report = self._report
        report.agents = [AgentReport(agent.get("name", ""), agent["id"]) for agent in self._source.agents()]
        _progress(f"Found {len(report.agents)} agents")
        holders: Counter[str] = Counter()
        archives: dict[str, list[Any]] = {}
        for copied in report.agents:
            with self._recording_failure(copied):
                holders.update(block["id"] for block in self._source.blocks(copied.source_id))
                archives[copied.source_id] = self._source.archives(copied.source_id)
        shared = {block_id for block_id, count in holders.items() if count > 1}
        report.shared_blocks = len(shared)
        readers = Counter(archive["id"] for held in archives.values() for archive in held)
        report.shared_archives = sum(count > 1 for count in readers.values())
        for number, copied in enumerate(report.agents, 1):
            _progress(f"[{number}/{len(report.agents)}] {copied.name}")
            if not copied.error:
                with self._recording_failure(copied):
                    self._copy_agent(copied, shared)
                    self._copy_passages(
                        copied, [a for a in archives[copied.source_id] if readers[a["id"]] > 1]
                    )
        with self._recording_failure(AgentReport("blocks that no agent holds", "")):
            self._copy_loose_blocks([b for b in self._source.all_blocks() if b["id"] not in holders])
        report.notes = list(dict.fromkeys(report.notes))
        return report

    def _copy_agent(self, copied: AgentReport, shared: set[str]) -> None:
        source, source_id = self._source, copied.source_id
        agent, blocks, tools = source.agent(source_id), source.blocks(source_id), source.tools(source_id)
        entry = agent | {"block_ids": [b["id"] for b in blocks], "tool_ids": [t["id"] for t in tools]}
        # Secrets do not travel; the server only needs to know that there were some.
        entry |= {name: bool(agent.get(name)) for name in ("secrets", "tool_exec_environment_variables")}
        entry["memory_blocks"] = []
        blocks = [block | {"shared_id": block["id"] if block["id"] in shared else None} for block in blocks]
        answer = self._define({"agents": [entry], "blocks": blocks, "tools": tools})
        copied.id, copied.new = answer["agent_ids"][0], bool(answer["new_agent_ids"])
        for conversation, messages in source.conversations(agent):
            for batch in message_batches(messages):
                self._send(copied, "messages", {"conversation": conversation, "messages": batch})
                copied.messages += len(batch)
                _progress(f"  {copied.messages} messages")
            copied.conversations += 1

    def _copy_passages(self, copied: AgentReport, shared_archives: Sequence[Any]) -> None:
        """Copies an agent's passages. Letta lists them by agent, so a shared archive comes from its first."""
        shared = {archive["id"]: archive for archive in shared_archives}
        for archive in shared_archives:
            self._send(copied, "passages", {"archive": archive, "passages": []})
        passages = (passage for passage in self._source.passages(copied.source_id) if passage["text"])
        while batch := list(islice(passages, _BATCH_ITEMS)):
            by_archive: dict[str | None, list[Any]] = defaultdict(list)
            for passage in batch:
                by_archive[passage["archive_id"] if passage["archive_id"] in shared else None].append(passage)
            for archive_id, held in by_archive.items():
                if archive_id not in self._archives_copied:
                    self._send(copied, "passages", {"archive": shared.get(archive_id), "passages": held})
            copied.passages += len(batch)
            _progress(f"  {copied.passages} passages")
        self._archives_copied.update(shared)

    def _copy_loose_blocks(self, blocks: Sequence[Any]) -> None:
        # If an agent could not be read, its own blocks would seem to belong to nobody.
        for block in [] if self._report.errors else blocks:
            with self._recording_failure(AgentReport(f"the block {block['id']}", "")):
                loose = block | {"shared_id": block["id"], "label": block.get("label") or "unlabelled"}
                self._define({"agents": [], "blocks": [loose]})
                self._report.shared_blocks += 1

    def _define(self, file: Any) -> Any:
        answer = self._api.request("POST", "/v1/migration/definitions", json=file, params=self._params)
        self._report.notes += answer["notes"]
        return answer

    def _send(self, copied: AgentReport, kind: str, body: Any) -> None:
        if not self._report.dry_run:
            self._api.request("POST", f"/v1/migration/agents/{copied.id}/{kind}", json=body)

    @contextmanager
    def _recording_failure(self, copied: AgentReport) -> Iterator[None]:
        try:
            yield
        except SouveraineError as error:
            copied.error = str(error)
            self._report.errors.append(f"{copied.name}: {error}")


def message_batches(messages: Sequence[Any]) -> Iterator[list[Any]]:
    """Splits messages into one batch or more, never between a tool call and its result."""
    batch: list[Any] = []
    characters = 0
    for message in messages:
        full = len(batch) >= _BATCH_ITEMS or characters >= _BATCH_CHARACTERS
        speaks = message.get("message_type") in ("user_message", "assistant_message")
        if full and speaks and message["id"] != batch[-1]["id"]:
            yield batch
            batch, characters = [], 0
        batch.append(message)
        characters += len(json.dumps(message))
    yield batch


def _progress(text: str) -> None:
    print(plain(text).replace("\n", " "), file=sys.stderr, flush=True)
