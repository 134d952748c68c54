from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.schedule_timing import timing_at
from souveraine.domain.schedules import check_frequency, new_schedule, next_time
from souveraine.errors import Invalid
from tests.support.damage import damaged_text

TIMES = ["2030-01-31 09:00", "Jan 31 2030 9pm UTC+2", "2030-01-31T09:00:00-05:00", "tomorrow 9:30", "Monday"]
LOCAL_TIMES = ["2030-01-31 09:00", "2030-10-27T02:30:00+01:00", "15:00 CET", "9:30"]
WRITTEN = {
    "once": damaged_text(TIMES, ["T", "Z", "am", "+24:00", "+99", "EST", "h", "9999"]),
    "interval": damaged_text(["5,400", "90 minutes", "1h30m", "every 0.5 d"], ["w", "s", "0000000"]),
    "cron": damaged_text(
        ["0 9 * * MON", "*/5 1-3 L * *", "0 0 29 2 5#5", "@daily"], ["L", "W", "#", "/0", "31"]
    ),
}
zones = st.sampled_from(["", "Europe/Paris", "Pacific/Kiritimati", "Australia/Lord_Howe"])
moments = st.datetimes(datetime(2024, 1, 1), datetime(2032, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


@given(st.sampled_from(list(WRITTEN)), zones, moments, st.data())
def test_a_schedule_is_refused_with_a_reason_or_has_a_next_time(kind, zone, now, data):
    try:
        schedule = new_schedule(
            name="a", kind=kind, schedule=data.draw(WRITTEN[kind]), prompt="Hi", timezone=zone
        )
        check_frequency(schedule, 60)
    except Invalid as error:
        assert str(error)
        return
    due = next_time(schedule, now)
    assert kind == "once" or due is None or due > now


@given(damaged_text(LOCAL_TIMES, ["T", "Z", "pm", "+24:00", " EST", "9999"]), zones, zones, moments)
def test_a_models_time_is_refused_with_a_reason_or_is_a_moment(at, zone, own_zone, now):
    try:
        timing = timing_at(at, zone, "", own_zone, now)
        schedule = new_schedule(name="a", prompt="Hi", **timing.model_dump())
        assert 1970 <= next_time(schedule, now, own_zone).year < 3000
    except Invalid as error:
        assert str(error)
