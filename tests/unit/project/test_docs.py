"""The manual's example files load, and its links lead somewhere."""

import re

from souveraine.settings import load_settings
from souveraine_cli.transfer.agent_yaml import read_agent_yaml
from tests.support.docs import examples
from tests.support.paths import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_example_files_load(tmp_path):
    configs = [one for page in PAGES for one in examples(page, "toml")]
    assert configs
    for config in configs:
        (tmp_path / "config.toml").write_text(config)
        assert load_settings(tmp_path).model_fields_set
    (tmp_path / "agent.yaml").write_text(*examples("docs/reference/files.md", "yaml"))
    assert read_agent_yaml(tmp_path / "agent.yaml")["name"] == "Ani"


def test_the_index_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(INDEX)} == {INDEX}


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)} links to {target.name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
