from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from souveraine.domain import chat_text
from souveraine.domain.backoff import parse_retry_after, rest_seconds
from souveraine.domain.quiet_hours import is_quiet, parse_quiet_hours
from souveraine.errors import Invalid
from souveraine.v1.messages_pb2 import ToolCall


@pytest.mark.parametrize(
    ("hours", "moment", "quiet"),
    [
        ("22:00-07:00", "2030-01-10T20:59Z", False),
        ("22:00-07:00", "2030-01-10T21:00Z", True),
        ("22:00-07:00", "2030-01-11T05:59Z", True),
        ("22:00-07:00", "2030-01-11T06:00Z", False),
        ("22:00-07:00", "2030-07-11T05:00Z", False),
        ("13:00-15:00", "2030-01-10T12:30Z", True),
        ("13:00-15:00", "2030-01-10T23:00Z", False),
        (None, "2030-01-10T23:00Z", False),
    ],
)
def test_quiet_hours_follow_the_clock_in_the_agents_zone(hours, moment, quiet):
    assert is_quiet(hours, "Europe/Warsaw", datetime.fromisoformat(moment).timestamp()) == quiet


@pytest.mark.parametrize("text", ["", "22-7", "24:30-07:00", "22:60-07:00", "07:00-7:00", "22:00"])
def test_unclear_quiet_hours_are_refused(text):
    with pytest.raises(Invalid, match="quiet hours"):
        parse_quiet_hours(text)


def test_quiet_hours_as_people_type_them():
    assert parse_quiet_hours(" 9:00 \N{EN DASH} 24:00") == parse_quiet_hours("09:00-00:00")


def test_a_rest_doubles_up_to_its_cap_unless_the_receiver_asks_for_more():
    assert [rest_seconds(failures, 60) for failures in (0, 1, 5, 6, 10**6)] == [1, 2, 32, 60, 60]
    assert [rest_seconds(3, 60, asked) for asked in (-5, 1, 900, 1e12)] == [8, 8, 900, 86_400]


def test_retry_after_is_seconds_or_a_date():
    headers = ["7", "-1", "Thu, 01 Jan 1970 00:02:00 GMT", "nan", "inf", "soon", "", None]
    assert [parse_retry_after(header, 100) for header in headers] == [7, 0, 20, *[None] * 5]


@given(st.lists(st.text("`~ \n*[]()x", max_size=30), min_size=1, max_size=3))
def test_no_argument_gets_out_of_its_code_block(arguments):
    asked = chat_text.approval_request([ToolCall(name="bash", arguments=each) for each in arguments])
    assert [token.type for token in MarkdownIt().parse(asked)][3:] == ["fence"] * len(arguments)
