"""Every background pass, declared once.

The workers, the queueing of tasks and `GET /v1/agents/{id}/passes` are derived from these declarations. A
pass's code is `handle(job)` in `souveraine_consciousness/passes/<folder>/handler.py`. To add a pass,
add that folder and one declaration here.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from souveraine.settings.flags import Flags

Process = Literal["turn", "n1", "n25", "n100"]


class Trigger(Enum):
    """What queues a task for a pass."""

    RUN_END = auto()
    """The end of any run, even one whose tool calls still wait for the client."""
    EXCHANGE_END = auto()
    """The end of a run that leaves no tool call waiting."""
    CONTEXT_FULL = auto()
    """The end of an exchange that took the context past the agent's `archivist_threshold`."""
    MESSAGE_COUNT = auto()
    """The end of a run that completed `reflection_interval` messages from the user."""
    MANUAL = auto()
    """Only code that calls `tasks.queue` for it."""


@dataclass(frozen=True, kw_only=True)
class Pass:
    name: str
    """Stored with its tasks and shown to clients, so it never changes."""
    folder: str
    """Its package under `souveraine_consciousness/passes/`."""
    process: Process
    trigger: Trigger
    flag: str | None = None
    """The field of `Flags` that turns it on for an agent. Without one it is always on."""
    runs_when_off: bool = False
    """Whether the handler gets jobs while the flag is off, to finish what it has begun or was asked for.

    Tasks can be queued for a pass that is off, as after a cancel. By default the worker discards them.
    """
    title: str = ""
    """What the inbox calls it when it fails. Set this on a pass that asks a model."""
    batch: int = 1
    """The most tasks in one job."""
    gather_seconds: float = 0
    """How long to let further tasks arrive before starting."""
    patience_seconds: float = 0
    """How old a task may grow while the pass waits for the agent's live turns to end."""
    awaited: bool = True
    """Whether a request with `await_consciousness` waits for it."""
    stoppable: bool = True
    """Whether a kill switch holds it. One that only records what has already happened is not held."""
    listed: bool = True
    """Whether clients see it."""

    @property
    def thought_source(self) -> str:
        """The source that the inbox names for its thoughts. The inbox knows only the background processes."""
        return "n25" if self.process == "turn" else self.process

    def enabled(self, flags: Flags) -> bool:
        return self.flag is None or bool(getattr(flags, self.flag))


PASSES: list[Pass] = []


def _declare(declaration: Pass) -> Pass:
    PASSES.append(declaration)
    return declaration


JOURNAL = _declare(
    Pass(
        name="journal",
        folder="journal",
        process="n1",
        trigger=Trigger.RUN_END,
        batch=16,
        gather_seconds=0.5,
        awaited=False,
        stoppable=False,
    )
)
ASTER = _declare(
    Pass(
        name="n1",
        folder="aster",
        process="n1",
        trigger=Trigger.EXCHANGE_END,
        flag="n1_enabled",
        runs_when_off=True,
        title="Aster",
        batch=8,
        patience_seconds=30,
    )
)
REFLECTION = _declare(
    Pass(
        name="n25",
        folder="reflection",
        process="n25",
        trigger=Trigger.MESSAGE_COUNT,
        flag="reflection_enabled",
        runs_when_off=True,
        title="Reflection",
        batch=10_000,
    )
)
ARCHIVIST = _declare(
    Pass(
        name="n100",
        folder="archivist",
        process="n100",
        trigger=Trigger.CONTEXT_FULL,
        flag="archivist_enabled",
        runs_when_off=True,
        title="The archivist",
        batch=10_000,
    )
)
FACTS = _declare(
    Pass(
        name="facts",
        folder="facts",
        process="n100",
        trigger=Trigger.MANUAL,
        title="The keeper of facts",
        patience_seconds=30,
        awaited=False,
    )
)
BELIEFS = _declare(
    Pass(
        name="beliefs",
        folder="beliefs",
        process="n25",
        trigger=Trigger.EXCHANGE_END,
        flag="beliefs_enabled",
        title="The keeper of beliefs",
        patience_seconds=30,
    )
)
INGEST = _declare(
    Pass(
        name="ingest",
        folder="ingest",
        process="n25",
        trigger=Trigger.MANUAL,
        flag="beliefs_enabled",
        runs_when_off=True,
        title="The reader of documents",
        awaited=False,
    )
)
IMPORT = _declare(
    Pass(
        name="import",
        folder="importing",
        process="n100",
        trigger=Trigger.MANUAL,
        batch=64,
        awaited=False,
        stoppable=False,
        listed=False,
    )
)
LEARNING = _declare(
    Pass(
        name="learning",
        folder="learning",
        process="n100",
        trigger=Trigger.MANUAL,
        title="The reader of imported history",
        batch=64,
        patience_seconds=30,
        awaited=False,
    )
)
INBOX = _declare(
    Pass(
        name="inbox",
        folder="inbox",
        process="turn",
        trigger=Trigger.MANUAL,
        batch=64,
        gather_seconds=0.05,
        awaited=False,
        stoppable=False,
        listed=False,
    )
)


def triggered_by(*triggers: Trigger, flags: Flags | None = None) -> list[str]:
    """The names of the passes with one of these triggers. Given an agent's flags, only those that are on."""
    return [one.name for one in PASSES if one.trigger in triggers and (flags is None or one.enabled(flags))]
