import pytest

from souveraine.store.background.schedule_states import ScheduleState, after_clock_set_back

HOUR, DAY = 3600, 86_400
JUMP = 30 * DAY


@pytest.mark.parametrize(
    ("period", "ahead", "planned_anew"),
    [
        (DAY, JUMP, True),
        (DAY, DAY, True),
        (60, HOUR, True),
        (DAY, HOUR, False),  # Or this morning's would fire twice.
        (7 * DAY, -DAY, False),  # Planned before the jump, and not to be put off.
    ],
)
def test_only_what_was_planned_in_the_future_is_planned_anew(period, ahead, planned_anew):
    now = 2e9
    state = ScheduleState(timing="interval", planned_at=now + ahead, next_at=now + ahead + period)
    assert (after_clock_set_back(state, now) != state) == planned_anew
