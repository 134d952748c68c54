import pytest

from souveraine.errors import Invalid
from souveraine.settings import load_settings


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('base_url = "localhost:11434"', "base_url: must be an address"),
        ('base_url = "http://me:hunter2@localhost"', "belongs in api_key"),
        ('api_key = "hunter2\\nmore"', "api_key: must be one line"),
        ("providers.cloud.slots = 2", "providers.cloud.base_url is missing"),
        ("slots = 0", "slots"),
        ('format = "base"', "format: Input should be 'auto', 'chat', "),
    ],
)
def test_a_bad_setting_is_named(tmp_path, config, complaint):
    (tmp_path / "config.toml").write_text(f"[bifrost]\n{config}")
    with pytest.raises(Invalid, match=complaint) as raised:
        load_settings(tmp_path)
    assert "hunter2" not in str(raised.value)
