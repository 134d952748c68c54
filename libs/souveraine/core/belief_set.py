"""`BeliefSet`: an agent's beliefs, traits and personality snapshot, read from one commit of its memory."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from souveraine.core.backend import Backend
from souveraine.domain.beliefs import file_format
from souveraine.domain.beliefs.belief import FOLDER, STRONGEST_BELIEFS, read_belief, topic_at
from souveraine.domain.beliefs.notes import TRAITS, read_notes
from souveraine.domain.beliefs.snapshot import SNAPSHOT, Personality, read_personality
from souveraine.domain.beliefs.updates import strongest
from souveraine.errors import Invalid
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change, File

T = TypeVar("T")

MOST_BELIEFS = 200
_BELIEFS_IN_DIGEST = 15
_TRAITS_IN_DIGEST = 3


class BeliefSet:
    def __init__(self, files: Iterable[File]) -> None:
        self.files = {file.path: file for file in files}
        self.problems: dict[str, str] = {}
        """By path, why a file is skipped."""
        own = [path for path in self.files if path.count("/") == 1]
        self.topics = [topic_at(path) for path in own]
        """Those of broken files too, so that evidence on one does not start a second."""
        self.beliefs = {belief.topic: belief for path in own if (belief := self.read(path, read_belief))}
        self.traits = self.read(TRAITS, read_notes) or []
        self.personality = self.read(SNAPSHOT, read_personality) or Personality()

    @classmethod
    async def of(
        cls, backend: Backend, agent: Agent, paths: Iterable[str] = (), patterns: Iterable[str] = ()
    ) -> "BeliefSet":
        """Reads an agent's belief files, and any other `paths` and `patterns` from the same commit."""
        wanted = [SNAPSHOT, TRAITS, STRONGEST_BELIEFS, *paths], [f"{FOLDER}/*.md", *patterns]
        return cls((await backend.memory(agent).read(*wanted)).files)

    def file(self, path: str) -> File:
        """The file at a path. If there is none, it is empty and has no version."""
        return self.files.get(path) or File(path=path)

    def read(self, path: str, reader: Callable[[File], T]) -> T | None:
        """Parses a file. None if it is missing or broken, and a broken one is noted in `problems`."""
        try:
            return reader(self.files[path]) if path in self.files else None
        except Invalid as error:
            self.problems[path] = str(error)
            return None

    def may_write(self, path: str) -> bool:
        """Whether a file may be changed. One that a person broke or marked read-only may not."""
        return path not in self.problems and not self.file(path).frontmatter.read_only

    def strongest_beliefs_changes(self) -> list[Change]:
        """The change, if any, that updates the file of the strongest beliefs and traits."""
        lines = [belief.line() for belief in strongest(self.beliefs.values())[:_BELIEFS_IN_DIGEST]]
        settled = sorted((t for t in self.traits if t.mentions > 1), key=lambda trait: -trait.mentions)
        lines += [f"My trait: {trait.text}" for trait in settled[:_TRAITS_IN_DIGEST]]
        body, file = "".join(f"- {line}\n" for line in lines), self.file(STRONGEST_BELIEFS)
        if body == file.body or not self.may_write(STRONGEST_BELIEFS):
            return []
        return [
            file_format.file_change(
                STRONGEST_BELIEFS, file.version, "My strongest beliefs, for the prompt", {}, body
            )
        ]
