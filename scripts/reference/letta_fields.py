"""The page of the SDK's fields, from `letta_fields.toml`."""

from scripts.reference.markdown import code_list, table
from scripts.reference.sdk_fields import GROUPS, NO_EFFECT, REFUSED, WORKS

INTRODUCTION = """\
# Letta SDK fields

Every field and query parameter of the [calls that are served](letta-sdk.md) works, is refused, or has
no effect. A refused field gets a 400 that names it, unless it is null or has its default. The
[differences from Letta](letta.md) say more about those that work.
"""


def _with_reasons(by_names):
    return " ".join(f"{code_list(names.split())}: {reason}." for names, reason in by_names.items())


def page():
    rows = [
        (
            group["title"],
            code_list(sorted(group.get(WORKS, "").split())),
            *(_with_reasons(group.get(kind, {})) for kind in (REFUSED, NO_EFFECT)),
        )
        for group in GROUPS
    ]
    return [INTRODUCTION, table(("Where", "Works", "Refused", "No effect"), rows)]
