import json

import pytest
from hypothesis import given

from souveraine.errors import Invalid, SouveraineError
from souveraine_cli.transfer.agent_yaml import read_agent_yaml
from tests.support.damage import damaged_text

ID = "agent-7d444840-9dc0-41d1-b245-5ffdce74fad2"
FULL = f"""\
uuid: "{ID}"
name: Zoë
model: large
tags: [home, 2024]
memory:
  git_enabled: true
  auto_commit: false
subconscious:
  n1_enabled: no
  inbox_enabled: true
reflection:
  enabled: true
  interval: 10
archivist:
  enabled: False
  threshold: 0.5
"""


def read(tmp_path, content):
    (tmp_path / "agent.yaml").write_bytes(content)
    return read_agent_yaml(tmp_path / "agent.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode(),
        FULL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace(ID, ID.removeprefix("agent-").upper()).replace("name:", "Name:").encode(),
    ],
    ids=["plain", "windows", "utf-16", "other case"],
)
def test_every_field_reaches_the_request(tmp_path, saved):
    assert read(tmp_path, saved) == {
        "id": ID,
        "name": "Zoë",
        "model": "large",
        "tags": ["home", "2024"],
        "memory": {"git_enabled": True, "auto_commit": False},
        "_souveraine": {
            "n1_enabled": False,
            "inbox_enabled": True,
            "reflection_enabled": True,
            "reflection_interval": 10,
            "archivist_enabled": False,
            "archivist_threshold": 0.5,
        },
    }


@pytest.mark.parametrize("name", ["No", "007", "2024-01-01"])
def test_a_name_stays_text_and_empty_keys_are_left_out(tmp_path, name):
    assert read(tmp_path, f"name: {name}\nmodel:\nreflection:\n".encode()) == {"name": name}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "key: value"),
        ("reflection:\n  intervall: 3", "reflection.intervall"),
        ("reflection:\n  interval: often", "reflection.interval"),
        ("uuid: ani", "uuid"),
        ("name: [", "not valid YAML"),
        ("[" * 5000, "not valid YAML"),
        ("#" * 70_000, "larger than 64 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(SouveraineError, match=cause):
        read(tmp_path, content.encode())


YAML = """name: Ani
tags: [a, b]
memory:
  git_enabled: true
reflection: {interval: 5}
archivist:
  threshold: 0.5
"""


@given(text=damaged_text([YAML], ["&a ", "*a", "? ", "- ", "!!set ", "---\n", '"\\ud800"', "uuid: "]))
def test_a_damaged_agent_yaml_is_refused_with_a_reason_or_can_be_sent(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "agent.yaml"
    path.write_text(text)
    try:
        assert json.dumps(read_agent_yaml(path), allow_nan=False, ensure_ascii=False).encode()
    except Invalid as error:
        assert str(path) in str(error)
