"""A parser with its good samples."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError

from souveraine.domain.text import parse_json
from souveraine.errors import SouveraineError
from tests.fuzz.mutations import damage


@dataclass(frozen=True)
class Target:
    """`read` takes the input as far as the product does before it stores or shows it."""

    read: Callable
    samples: tuple
    refusals: tuple

    @property
    def name(self):
        return self.read.__name__

    def case(self, seed, number):
        chance = random.Random(f"{seed}/{self.name}/{number}")
        return damage(chance, chance.choice(self.samples))

    def accepts(self, given):
        """Raises whatever is not the parser's own refusal, with a reason."""
        try:
            self.read(given)
        except self.refusals as error:
            assert str(error), "the refusal gives no reason"
            return False
        return True


def target(*samples, validates=False):
    """With `validates`, the parser's caller turns pydantic's errors into a refusal."""
    return lambda read: Target(read, samples, (SouveraineError, *[ValidationError] * validates))


def as_received(value):
    """As the server has a JSON value after parsing it."""
    return parse_json(json.dumps(value))
