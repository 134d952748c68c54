import pytest


@pytest.fixture(scope="module", autouse=True)
def _end_unused_stacks(stack_pool):
    stack_pool.end_unused()
