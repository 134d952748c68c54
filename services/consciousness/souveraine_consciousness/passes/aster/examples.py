"""Exchanges with the answers that Aster should give. A small model learns more from these than from rules."""

import json


def _example(kind: str, user: str, assistant: str, **found: object) -> tuple[str, str]:
    answer = {"user_message": kind, "facts": [], "reminders": [], "promises": [], "alerts": []} | found
    exchange = f"Exchange of Mon 2024-05-06 10:00:\nUser: {user}\nAssistant: {assistant}"
    # Ollama's conversion of some models splits a space from the quote after it, which confuses them.
    return exchange, json.dumps(answer, separators=(",", ":"))


def _fact(user: str, promise: str, fact: str) -> tuple[str, str]:
    return _example("fact", user, promise, facts=[{"fact": fact}], promises=[promise])


def _reminder(user: str, promise: str, about: str, when: str) -> tuple[str, str]:
    return _example("timer", user, promise, reminders=[{"about": about, "when": when}], promises=[promise])


EXAMPLES = (
    _example("question", "How tall is Ben Nevis?", "It is 1,345 metres."),
    _fact("I keep two alpacas.", "I'll remember that.", "The user keeps two alpacas."),
    _reminder(
        "Remind me in 40 minutes to check the kiln.", "Sure, I will.", "check the kiln", "in 40 minutes"
    ),
    _example("greeting", "Morning!", "Good morning."),
    _fact("My aunt Runa is a judge.", "Noted!", "The user's aunt Runa is a judge."),
    _example("task", "Give me a word for glum.", "Try morose."),
    _reminder(
        "Every Monday at 9, tell me to oil the loom.", "I'll tell you.", "oil the loom", "every Monday 9:00"
    ),
    _fact("Keep your replies brief.", "I will from now on.", "The user wants brief replies."),
    _example("question", "How do I clean a flask?", "Use hot water and soda."),
)
"""A small window gets only the first few."""
