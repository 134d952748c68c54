"""The background passes that clients know of."""

from collections.abc import Callable
from dataclasses import dataclass

from souveraine.store.beliefs import BELIEFS, INGEST
from souveraine.store.tasks import JOURNAL, PassState
from souveraine.switches import Switches
from souveraine_gateway.wire.common import Json, date


@dataclass(frozen=True)
class KnownPass:
    name: str
    enabled: Callable[[Switches], bool]
    awaited: bool = True
    """Whether `await_consciousness` waits for it."""


PASSES = (
    KnownPass(JOURNAL, lambda _: True, awaited=False),
    KnownPass("n1", lambda switches: switches.n1_enabled),
    KnownPass("n25", lambda switches: switches.reflection_enabled),
    KnownPass("n100", lambda switches: switches.archivist_enabled),
    KnownPass(BELIEFS, lambda switches: switches.beliefs_enabled),
    KnownPass(INGEST, lambda switches: switches.beliefs_enabled, awaited=False),
)


def pass_json(state: PassState, *, enabled: bool) -> Json:
    return vars(state) | {
        "id": state.name,
        "enabled": enabled,
        "last_success_at": date(state.last_success_at),
    }
