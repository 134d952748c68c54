"""Scopes and kill switches: what is accepted must mean something, and no rule may fail open."""

import math

from hypothesis import given
from hypothesis import strategies as st

from souveraine.soul._scopes import checked_scope, fold, granted_by, normalise, restricted_by
from souveraine.soul._triggers import parse_trigger
from tests.support.damage import damaged_text

SCOPES = ["write:workspace/a/*", "read:memory/system/human", "net:example.com", "tool:web_*", "exec:*", "*"]
PIECES = ["/..", "/.", "//", "*", "/*", "\u0301", "\u200b", "\uff0f", "\u2025", "net:", "NET"]
scopes = damaged_text(SCOPES, PIECES)


def accepted(parse, text):
    try:
        return parse(text)
    except ValueError as error:
        assert str(error).startswith(("write ", "a ")), "the refusal must say what to write"
        return None


@given(scopes)
def test_an_action_has_one_spelling(action):
    if (normal := normalise(action)) is not None:
        assert normalise(normal) == normal


@given(scopes, st.sampled_from(["", "x", "/x", ".md", "\u0301"]))
def test_a_deny_covers_all_that_an_allow_of_its_scope_does(written, ending):
    if scope := accepted(checked_scope, written):
        assert checked_scope(scope) == scope
        action = normalise(scope.removesuffix("*") + ending)
        if action is not None and granted_by(scope).covers(action):
            assert restricted_by(scope).covers(fold(action))


@given(scopes)
def test_a_scope_covers_the_action_that_it_spells(written):
    if scope := accepted(checked_scope, written):
        action = normalise(scope.replace("*", "x"))
        assert granted_by(scope).covers(action)
        assert restricted_by(scope).covers(fold(action))


@given(
    damaged_text(["memory_gb > 22", "errors.rate<=-.5e3", "A != 1."], [">", "=", "e", "inf", "_", " and "])
)
def test_a_trigger_is_refused_or_means_what_it_says(condition):
    if trigger := accepted(parse_trigger, condition):
        metric, comparison, number = condition.lower().partition(trigger.comparison)
        assert (metric.strip(), float(number)) == (trigger.metric, trigger.threshold)
        assert math.isfinite(trigger.threshold)
        assert trigger.is_met_by(trigger.threshold) == (comparison in ("==", "<=", ">="))
