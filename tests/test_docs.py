import re
import subprocess
import sys
from pathlib import Path

import pytest

from souveraine.settings import load_settings
from souveraine_cli.agent_yaml import read_agent_yaml
from tests.support.model import Say

ROOT = Path(__file__).parent.parent
ADDRESS = "http://127.0.0.1:8283"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_sdk_example_prints_the_agents_answer(stack, model_server):
    model_server.default.then(
        lambda request: Say("Beans." if "Grows beans." in request.system else "No idea.")
    )
    [example] = examples("README.md", "python")
    program = example.replace(ADDRESS, stack.url)
    assert program != example
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("Beans.", "")


@pytest.mark.parametrize("page", ["beliefs", "schedules", "shared-blocks", "subconscious", "tools"])
def test_a_pages_sdk_examples_are_accepted(letta, agent, page):
    found = examples(f"docs/{page}.md", "python")
    assert found
    for example in found:
        names = {"client": letta, "agent": agent}
        exec(example, names)
        assert letta.agents.retrieve(names["agent"].id).id == names["agent"].id


def test_the_openai_example_prints_an_answer(new_stack, capsys):
    stack = new_stack()
    stack.letta().agents.create()
    [example] = examples("docs/openai.md", "python")
    exec(example.replace(ADDRESS, stack.url), {})
    assert capsys.readouterr().out == "OK.\n"


def test_the_example_files_load(tmp_path):
    configs = [one for page in (ROOT / "docs").glob("*.md") for one in examples(page, "toml")]
    assert configs
    for config in configs:
        (tmp_path / "config.toml").write_text(config)
        assert load_settings(tmp_path).model_fields_set
    (tmp_path / "agent.yaml").write_text(*examples("docs/cli.md", "yaml"))
    assert read_agent_yaml(tmp_path / "agent.yaml")["name"] == "Ani"


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = sorted((ROOT / "docs").glob("*.md"))
    assert [page.name for page in pages if f"docs/{page.name}" not in (ROOT / "README.md").read_text()] == []
    for page in [*ROOT.glob("*.md"), *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
