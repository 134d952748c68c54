import pytest

from souveraine.domain.json_schema import check_schema, checkable_part, quick_violation
from souveraine.errors import Invalid

LOOKS_AHEAD = {"type": "string", "pattern": r"^(?!\.)\S+@\S+$"}
ORDER = {
    "type": "object",
    "properties": {
        "amount": {"type": "integer"},
        "mail": LOOKS_AHEAD,
        "copies": {"type": "array", "items": {"$ref": "#/$defs/Mail"}},
        "to": {"oneOf": [LOOKS_AHEAD, {"type": "string", "pattern": r"^(?=\d)\w+$"}]},
        "labels": {"type": "object", "patternProperties": {"^x-": {}}, "additionalProperties": False},
        "pair": {"prefixItems": [LOOKS_AHEAD], "items": False},
        "note": {"type": "string", "required": True},
        "remote": {"$ref": "other.json"},
    },
    "required": ["amount"],
    "additionalProperties": False,
    "$defs": {"Mail": LOOKS_AHEAD},
}


def test_the_checkable_part_is_safe_and_takes_what_the_whole_does():
    check_schema(part := checkable_part(ORDER))
    fitting = {"mail": "a@b", "copies": ["c@d"], "to": "e@f", "labels": {"x-1": 1}, "pair": ["g@h"]}
    assert quick_violation({"amount": 1, "note": "Hi", "remote": 2, **fitting}, part) is None


WRONG = {"amount": "all", "mail": 1, "copies": [1], "to": 1, "labels": [], "note": 1, "x": 1}


@pytest.mark.parametrize("field", WRONG)
def test_the_other_keywords_still_hold(field):
    assert quick_violation({"amount": 1, field: WRONG[field]}, checkable_part(ORDER))


@pytest.mark.parametrize("digits", [20, 5000])
def test_a_pattern_with_a_huge_count_is_refused(digits):
    with pytest.raises(Invalid, match="a pattern is not in"):
        check_schema({"pattern": "a{" + "9" * digits + "}"})
