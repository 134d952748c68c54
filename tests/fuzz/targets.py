"""Every parser that is fuzzed, by name."""

from tests.fuzz import files, messages, texts
from tests.fuzz.target import Target

TARGETS = {
    one.name: one
    for module in (files, texts, messages)
    for one in vars(module).values()
    if isinstance(one, Target)
}
