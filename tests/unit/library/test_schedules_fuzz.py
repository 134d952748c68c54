from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from souveraine.domain.schedules import check_frequency, new_schedule, next_time
from souveraine.domain.times import parse_time, parse_zone
from souveraine.errors import Invalid
from tests.support.damage import damaged_text

TIMES = ["2030-01-31 09:00", "Jan 31 2030 9pm UTC+2", "2030-01-31T09:00:00-05:00", "tomorrow 9:30", "Monday"]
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


@given(WRITTEN["once"], zones, moments)
def test_a_typed_time_is_refused_with_a_reason_or_is_a_moment(text, zone, now):
    try:
        assert 1970 <= parse_time(text, parse_zone(zone), now).astimezone(UTC).year < 3000
    except Invalid as error:
        assert str(error)
