from hypothesis import given
from hypothesis import strategies as st

from souveraine_gateway.http.limits import RateLimiter


@given(st.lists(st.floats(0, 0.5), max_size=200))
def test_a_rate_admits_its_burst_then_no_more_than_its_pace_and_keeps_its_word(pauses):
    rate, now = RateLimiter(4, 2, "slow down"), 0
    assert [bool(rate.wait("key", now)) for _ in range(9)] == [False] * 8 + [True]
    admitted = 0
    for pause in pauses:
        now += pause
        admitted += not rate.wait("key", now)
        assert admitted <= 4 * now + 1e-6
    assert not rate.wait("key", now + rate.wait("key", now) + 0.25)
