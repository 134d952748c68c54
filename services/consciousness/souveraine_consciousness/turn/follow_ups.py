"""Which background passes a run leaves a task for. The journal always gets one."""

from collections.abc import Callable

from souveraine.store.beliefs import BELIEFS
from souveraine.store.compactions import N100
from souveraine.store.tasks import N1
from souveraine.store.turns import Ending
from souveraine_consciousness.archivist.due import compaction_due
from souveraine_consciousness.turn.situation import Situation

FOLLOW_UPS: dict[str, Callable[[Situation, Ending], bool]] = {
    # While calls wait for the client, the exchange has not ended.
    N1: lambda situation, ending: situation.switches.n1_enabled and ending.wait_seconds is None,
    N100: compaction_due,
    BELIEFS: lambda situation, ending: situation.switches.beliefs_enabled and ending.wait_seconds is None,
}
"""By pass name."""


def passes_due(situation: Situation, ending: Ending) -> list[str]:
    return [name for name, is_due in FOLLOW_UPS.items() if is_due(situation, ending)]
