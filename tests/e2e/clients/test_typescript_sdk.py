"""Letta's TypeScript SDK, under Node.js."""

from pathlib import Path

from tests.support.model import Say
from tests.support.typescript import needs_npm, run_with_sdk

REPLY = "one two three four five six"


@needs_npm
def test_the_typescript_sdk_streams_a_turn(stack, script, tmp_path):
    script.then(Say(REPLY))
    printed = run_with_sdk(Path(__file__).with_name("stream_a_turn.mjs"), tmp_path, stack.url, script.handle)
    assert printed == {"text": REPLY, "stop": "end_turn", "stored": 2}


@needs_npm
def test_a_typescript_app_sees_the_switches_and_sends_through_stream(stack, script, agent, tmp_path):
    script.then(Say("Hello!"))
    printed = run_with_sdk(Path(__file__).with_name("desktop_app.mjs"), tmp_path, stack.url, agent.id)
    assert printed == {"listed": True, "n1": True, "said": "Hello!"}
