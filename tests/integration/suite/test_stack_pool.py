import contextlib

from tests.support.chat import say
from tests.support.stack_pool import StackPool


def test_a_stack_is_lent_again_after_a_kill_but_not_after_a_failure_or_a_key(new_stack):
    def open_stack(settings):
        return contextlib.closing(new_stack(start=False, **settings))

    with contextlib.closing(StackPool(open_stack)) as pool:
        with pool.borrow({}, has_failed=lambda: False) as first:
            first.kill("turn")
        pool.end_unused(seconds=3600)
        with pool.borrow({}, has_failed=lambda: True) as second:
            assert second is first
            assert say(second.letta(), second.letta().agents.create(), "Hi") == "OK."
        assert first.process.poll() is not None

        with pool.borrow({}, has_failed=lambda: False) as third:
            third.create_key("ada")
        assert third is not first and third.process.poll() is not None


def test_a_stack_that_nobody_borrows_is_ended(new_stack):
    with contextlib.closing(StackPool(lambda _: contextlib.closing(new_stack(start=False)))) as pool:
        with pool.borrow({}, has_failed=lambda: False) as stack:
            pass
        assert stack.process.poll() is None
        pool.end_unused(seconds=0)
        assert stack.process.poll() is not None
