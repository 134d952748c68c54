import logging
import stat

from souveraine.settings.privacy import make_private


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_only_a_config_file_with_a_secret_is_touched(tmp_path, caplog):
    config = tmp_path / "config.toml"
    for text, expected in (
        ('[server]\nbind = "127.0.0.1:1"', 0o644),
        ('\ufeff[store]\r\nurl = "postgresql://me:word@db/agents"\r\n', 0o600),
        ('cluster."sealing_secret"="x"', 0o600),
    ):
        config.write_text(text)
        config.chmod(0o644)
        make_private(config)
        assert mode(config) == expected
    assert [record.levelno for record in caplog.records] == [logging.WARNING] * 2
