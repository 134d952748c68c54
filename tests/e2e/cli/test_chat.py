"""The chat, in a terminal and over a connection that breaks."""

import contextlib
import re
import stat
import subprocess

import pytest

from tests.support.aster import review
from tests.support.beliefs import TRIAL, BeliefAgent
from tests.support.chat import say, transcript
from tests.support.model import Call, Fail, Gate, Json, Say
from tests.support.passes import agent_with, notices
from tests.support.stack import SOUVERAINE, clean_environment
from tests.support.terminal import BreakableRelay, Terminal
from tests.support.waiting import wait_until

CTRL_C, CTRL_U, ALT_ENTER, UP = "\x03", "\x15", "\x1b\r", "\x1b[A"


@pytest.fixture
def chat(stack, tmp_path):
    with contextlib.ExitStack() as terminals:

        def open_chat(agent, url=stack.url):
            terminal = Terminal([agent.id, "--url", url], tmp_path)
            terminals.callback(terminal.close)
            terminal.sees("context")
            return terminal

        yield open_chat


@pytest.fixture
def cable(stack):
    with contextlib.closing(BreakableRelay(stack.port)) as cable:
        yield cable


def test_a_long_reply_streams_shows_once_and_cannot_steer_the_terminal(chat, letta, agent, script):
    gate, lines = Gate(), [f"line{number:02}" for number in range(60)]
    hostile = "\x1b]0;title\x07 [site](https://example.org) <b>[red]kept[/red]</b>"
    reply = f"**Bold** {hostile}\n\n```\n" + "\n".join(lines) + "\n```\n\nThe end."
    script.then(Call("memory", {"command": "ls"}), Say(reply, reasoning="Pondering", hold=gate, after=55))
    terminal = chat(agent)
    terminal.type(f"One{ALT_ENTER}two\\\rthree\r")
    terminal.sees("line45")
    gate.open()
    terminal.sees("The end.")
    terminal.sees("line00")  # The live view shows only the end, so this waits for the finished reply.

    assert terminal.leave() == 0
    assert re.findall(r"line\d\d", terminal.text) == lines
    assert "▸ memory command: ls\n  └ " in terminal.text
    assert "∴ Pondering" in terminal.text
    assert "● Bold �]0;title� site (https://example.org) <b>[red]kept[/red]</b>" in terminal.text
    assert b"\x1b]" not in terminal.raw
    assert transcript(letta, agent)[0] == ("user", "One\ntwo\nthree")


def test_ctrl_c_cancels_the_turn_and_gives_back_what_was_queued(chat, agent, script):
    gate = Gate()
    script.then(Say("Once upon a time", hold=gate, after=1), Say("Still here."))
    script.then(Fail(400, {"error": {"message": "out of credit"}}))
    terminal = chat(agent)
    terminal.type("A story\rHello?\r")
    terminal.sees("Once")
    terminal.type(CTRL_C)
    gate.wait_abandoned()
    terminal.sees("Stopped.")
    wait_until(lambda: terminal.draft == "Hello?")
    terminal.type("\r")
    terminal.sees("Still here.")
    terminal.type("More\r")
    terminal.sees("out of credit")


def test_approvals_are_asked_for_even_if_left_from_earlier(chat, letta, script):
    rules = [{"type": "requires_approval", "tool_name": "memory"}]
    agent = letta.agents.create(model=script.handle, tool_rules=rules)
    look = Call("memory", {"command": "ls"})
    script.then(look, look, Say("As you wish."), look, Say("Free again."))
    say(letta, agent, "Look around")

    terminal = chat(agent)
    terminal.sees("› Look around\n\n? memory needs your approval\n  command: ls")
    terminal.type("maybe\r")
    terminal.sees("Answer y or n first")
    terminal.type(f"{CTRL_U}y\r")
    wait_until(lambda: terminal.text.count("needs your approval") == 2)
    assert "system/" in terminal.text
    terminal.type("n once is enough\r")
    terminal.sees("As you wish.")
    assert "once is enough" in script.requests[-1].messages[-1]["content"]

    terminal.type("Again\r")
    wait_until(lambda: terminal.text.count("needs your approval") == 3)
    terminal.type(f"{CTRL_C}")
    wait_until(lambda: "Allow memory?" not in terminal.text)
    terminal.type("Never mind\r")
    terminal.sees("Free again.")


def test_the_background_shows_at_the_prompt_and_only_once(chat, stack, letta, http, script, tmp_path):
    agent = agent_with(letta, script, n1_enabled=True)
    script.on_schema("n1", review(promises=["I'll post it"]), review(promises=["I'll call Ada"]), review())
    script.on_schema("n100", Json({"summary": "They spoke of errands."}))
    script.then(Say("I'll post it."), Say("I'll call Ada."), Say("Third."), Say("Fourth."))
    say(letta, agent, "Can you post my letter?")
    wait_until(lambda: notices(stack, agent, "surfacing"))

    terminal = chat(agent)
    terminal.type("Can you call Ada?\r")
    terminal.sees("whisper  Promised, not done: I'll post it")
    terminal.sees("whisper  Promised, not done: I'll call Ada")
    say(letta, agent, "From my phone")
    terminal.sees("› From my phone\n\n● Third.")
    http.post(f"/v1/agents/{agent.id}/summarize").raise_for_status()
    terminal.sees("They spoke of errands.")
    terminal.type("/inbox\r")
    terminal.sees("THOUGHT")
    assert (terminal.leave(), terminal.text.count("whisper")) == (0, 2)

    again = chat(agent)
    again.type(UP)
    wait_until(lambda: again.draft == "/inbox")
    again.type(f"{CTRL_U}And now?\r")
    again.sees("Fourth.")
    assert not re.search("whisper|synthesis", again.text)
    assert stat.S_IMODE((tmp_path / "souveraine/history").stat().st_mode) == 0o600


def test_slash_commands(chat, stack, letta, agent):
    letta.agents.blocks.update("human", agent_id=agent.id, value="Sam likes [bold]tea")
    letta.agents.passages.create(agent.id, text="The hives stand behind the shed.")
    terminal = chat(agent)
    terminal.type("/mem\t")
    terminal.sees("› /memory")
    terminal.type(" system/hu\t")
    terminal.sees("/memory system/human.md")
    for keys, shown in [
        ("", "Sam likes [bold]tea"),
        ("/memory system", "system/persona.md"),
        ("/search hives", "The hives stand behind the shed."),
        ("/beliefs", "No beliefs yet."),
        ("/beliefs tea", "holds no belief about 'tea'"),
        ("/help", "Alt-Enter"),
        ("/nonsense", "There is no command /nonsense"),
        (f"{CTRL_U}/new Garden\r//etc is a folder", "● OK."),
        ("/open", "LAST MESSAGE"),
    ]:
        terminal.type(f"{keys}\r")
        terminal.sees(shown)
    conversation = re.search(r"conv-[\w-]+", terminal.text)[0]
    assert stack.cli("chat", "--conversation", conversation, "-m", "Hi").stdout == "OK.\n"
    assert [text for _, text in transcript(letta, agent, conversation)[::2]] == ["/etc is a folder", "Hi"]
    assert transcript(letta, agent) == []


def test_a_file_goes_with_the_next_message_only(chat, agent, script, tmp_path):
    (note := tmp_path / "my note.md").write_text("Ask about the wombat.")
    script.then(Say("First."), Say("Second."))
    terminal = chat(agent)
    for keys, shown in [
        ("/attach missing.md", "No such file"),
        (f"{CTRL_U}/attach '{note}'", "goes with your next message"),
        ("What is in it?", "First."),
        ("Thanks", "Second."),
    ]:
        terminal.type(f"{keys}\r")
        terminal.sees(shown)
    assert ["my note.md" in request.last for request in script.requests] == [True, False]
    assert "wombat" in script.requests[0].last


def test_a_reflection_shows_and_a_belief_is_explained(chat, stack, script):
    belief_agent = BeliefAgent(stack, script).judges()
    belief_agent.http.patch(
        belief_agent.base, json={"_souveraine": {"reflection_enabled": True, "reflection_interval": 1}}
    )
    script.on_schema("n25", Json(dict.fromkeys(["fold", "chain", "flame", "anchor"], "Evidence moves me.")))
    terminal = chat(belief_agent.agent)
    terminal.type(f"{TRIAL}\r")
    terminal.sees("◇ reflection  /memory archive/")
    wait_until(lambda: belief_agent.get("beliefs"), 90)
    terminal.type("/beliefs\r")
    terminal.sees("Coffee helps recall.")
    terminal.type("/beliefs cof\t")
    terminal.sees("› /beliefs coffee")
    terminal.type("\r")
    terminal.sees("Judged empirical_data.")


def test_a_dropped_connection_resumes_and_a_failed_send_keeps_the_draft(chat, cable, letta, agent, script):
    gate = Gate()
    script.then(Say("Before and after.", hold=gate, after=1), Say("Got it."))
    terminal = chat(agent, cable.url)
    terminal.type("First\r")
    terminal.sees("● Before")
    cable.unplug()
    terminal.sees("reconnecting")
    gate.open()
    wait_until(lambda: len(transcript(letta, agent)) == 2)
    cable.plug()
    terminal.sees("● Before and after.\n")

    cable.unplug()
    terminal.type("Second\r")
    terminal.sees("Not sent: no answer from")
    wait_until(lambda: terminal.draft == "Second")
    cable.plug()
    terminal.type("\r")
    terminal.sees("Got it.")
    assert (terminal.text.count("Before"), terminal.text.count("› Second")) == (1, 1)


def test_in_a_pipe_a_lost_answer_is_resent_once_and_a_broken_one_resumes(cable, letta, agent, script):
    gate = Gate()
    script.then(Say("Before and after.", hold=gate, after=1))
    cable.lose_answers_to = b"otid"
    command = [*SOUVERAINE, "chat", agent.id, "--url", cable.url, "--message", "Hello"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=clean_environment()) as process:
        gate.wait_reached(60)
        cable.lose_answers_to = None
        assert process.stdout.read(6) == b"Before"
        cable.unplug()
        cable.plug()
        gate.open()
        assert (process.stdout.read(), process.wait()) == (b" and after.\n", 0)
    assert transcript(letta, agent) == [("user", "Hello"), ("assistant", "Before and after.")]
