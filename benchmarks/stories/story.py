"""Reads a story from its text.

A line is a keyword and its argument. A line that starts with `|` continues the one before, and `#` a comment.

    timezone ZONE, window TOKENS    the agent's settings
    > TEXT, NAME> TEXT              a message; {github}, {aws}, {stripe} and {slack} become made-up keys
    tool NAME RESULT                the agent answers the message above by calling a client's tool
    write LINE                      a person adds the line to the human block
    import DATE NAME> TEXT          a message of an older history, which is then compacted; NAME is optional
    forget TEXT                     a call to the route that forgets
    conversation                    what follows is said in a new conversation
    compact                         compacts the conversation
    wait                            lets the passes catch up, as the five before it do first
    ask TEXT                        a question for the end, to make recall bring back what should be gone

Checks stand beside the message that they concern, and `checks` describes them. `;` separates several.
"""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.stories.checks import KINDS, Check

FOLDER = Path(__file__).parents[1] / "data/stories"
_MESSAGE = re.compile(r"(\w*)> (.*)", re.S)
_KEY_SHAPES = {
    "github": ("ghp_", 36),
    "aws": ("AKIA", 16),
    "stripe": ("sk_live_", 24),
    "slack": ("xoxb-1029384756-5647382910-", 24),
}


@dataclass
class Step:
    kind: str
    text: str = ""
    speaker: str | None = None
    tool: tuple[str, str] | None = None
    """Its name and result."""
    history: list[dict] = field(default_factory=list)


@dataclass
class Story:
    name: str
    timezone: str = "UTC"
    window: int = 32_768
    steps: list[Step] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    @property
    def messages(self):
        return [step for step in self.steps if step.kind == "say"]


def names():
    return sorted(path.stem for path in FOLDER.glob("*.txt"))


def load(name):
    return parse(name, (FOLDER / f"{name}.txt").read_text("utf-8"))


def parse(name, text):
    story = Story(name)
    for line in re.split(r"\n(?!\|)", text):
        line = re.sub(r"\n\| ?", "\n", line).strip()
        if message := _MESSAGE.fullmatch(line):
            _add_message(story, *message.groups())
        elif line and not line.startswith("#"):
            keyword, _, argument = line.partition(" ")
            (_add_checks if keyword in KINDS else _add_step)(story, keyword, argument)
    return story


def fake_key(kind):
    """Well-formed but never issued. It is put together here so that no file holds what looks like a key."""
    prefix, length = _KEY_SHAPES[kind]
    return prefix + ("FAKE" + base64.b32encode(hashlib.sha256(kind.encode()).digest()).decode())[:length]


def _add_message(story, speaker, text):
    for kind in _KEY_SHAPES:
        if f"{{{kind}}}" in text:
            text = text.replace(f"{{{kind}}}", fake_key(kind))
            story.checks.append(Check("secret", fake_key(kind)[-12:], text, len(story.steps)))
    story.steps.append(Step("say", text, speaker or None))


def _add_checks(story, kind, patterns):
    if kind == "gone":
        story.steps.append(Step("wait"))
    said = story.messages[-1].text
    story.checks += [Check(kind, each.strip(), said, len(story.steps)) for each in patterns.split(";")]


def _add_step(story, keyword, argument):
    first, _, rest = argument.partition(" ")
    match keyword:
        case "timezone":
            story.timezone = argument
        case "window":
            story.window = int(argument)
        case "ask":
            story.questions.append(argument)
        case "tool":
            story.messages[-1].tool = (first, rest)
        case "import":
            if not story.steps or story.steps[-1].kind != "import":
                story.steps.append(Step("import"))
            speaker, text = _MESSAGE.fullmatch(rest).groups()
            message = {"role": "user", "name": speaker or None, "content": text, "date": first}
            story.steps[-1].history.append(message)
        case "write" | "forget" | "conversation" | "compact" | "wait":
            story.steps.append(Step(keyword, argument))
        case _:
            raise ValueError(f"{story.name}: unknown keyword {keyword!r}")
