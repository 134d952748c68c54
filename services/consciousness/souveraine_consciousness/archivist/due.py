"""When a turn leaves N+100 a task."""

from souveraine.messages import tokens_of
from souveraine.prompt.pressure import is_pressed
from souveraine.store.turns import Ending
from souveraine_consciousness.turn.situation import Situation


def compaction_due(situation: Situation, ending: Ending) -> bool:
    switches = situation.switches
    return (
        switches.archivist_enabled
        and ending.wait_seconds is None
        and is_pressed(situation.budget, switches.archivist_threshold, sum(map(tokens_of, situation.context)))
    )
