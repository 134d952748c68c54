import re

from souveraine.settings import load_settings
from souveraine_cli.transfer.agent_yaml import read_agent_yaml
from tests.support.docs import examples
from tests.support.paths import ROOT


def test_the_table_in_the_docs_is_current(letta_routes):
    assert letta_routes.table() in letta_routes.PAGE.read_text(), "run scripts/letta-routes"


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
