"""The first few inputs of `scripts/fuzz`, so that its samples stay good."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_samples_are_accepted_and_damaged_ones_do_not_crash_the_parser(name):
    target = TARGETS[name]
    for sample in target.samples:
        target.read(sample)
    for number in range(10):
        target.accepts(target.case(1, number))
