import subprocess
import sys

import pytest

from tests.support.docs import examples
from tests.support.model import Say

ADDRESS = "http://127.0.0.1:8283"


def test_the_sdk_example_prints_the_agents_answer(stack, model_server):
    model_server.default.then(
        lambda request: Say("Beans." if "Grows beans." in request.system else "No idea.")
    )
    [example] = examples("README.md", "python")
    program = example.replace(ADDRESS, stack.url)
    assert program != example
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("Beans.", "")


@pytest.mark.parametrize("page", ["beliefs", "schedules", "memory", "background", "tools"])
def test_a_pages_sdk_examples_are_accepted(letta, agent, page):
    found = examples(f"docs/guide/{page}.md", "python")
    assert found
    for example in found:
        names = {"client": letta, "agent": agent}
        exec(example, names)
        assert letta.agents.retrieve(names["agent"].id).id == names["agent"].id


def test_the_openai_example_prints_an_answer(new_stack, capsys):
    stack = new_stack()
    stack.letta().agents.create()
    [example] = examples("docs/guide/openai.md", "python")
    exec(example.replace(ADDRESS, stack.url), {})
    assert capsys.readouterr().out == "OK.\n"
