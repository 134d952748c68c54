import contextlib

from tests.support.chat import say
from tests.support.stack_pool import StackPool


def test_a_stack_is_lent_again_after_a_kill_but_not_after_a_failure_or_a_key(new_stack):
    def open_stack(settings):
        return contextlib.closing(new_stack(start=False, **settings))

    with contextlib.closing(StackPool(open_stack)) as pool:
        with pool.borrow({}, has_failed=lambda: False) as first:
            first.kill("turn")
        with pool.borrow({}, has_failed=lambda: True) as second:
            assert second is first
            assert say(second.letta(), second.letta().agents.create(), "Hi") == "OK."
        assert first.process.poll() is not None

        with pool.borrow({}, has_failed=lambda: False) as third:
            third.create_key("ada")
        assert third is not first and third.process.poll() is not None
