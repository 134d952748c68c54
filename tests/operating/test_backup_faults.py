"""What a backup cannot hold, it does not pass over in silence."""

import io
import os
import stat
import subprocess

from souveraine_cli.backup.writing import Writer
from tests.operating.format_1 import TALKER, unpacked
from tests.support.stack import SOUVERAINE, clean_environment


def test_a_redirected_backup_is_private_and_a_file_left_out_is_no_success(tmp_path):
    home, file = unpacked(tmp_path / "data"), tmp_path / "backup.tar.gz"
    (home / "workspaces" / TALKER).joinpath(*"d" * 201).mkdir(parents=True)
    file.touch(0o644)
    with file.open("wb") as output:
        command = [*SOUVERAINE, "backup", "-", "--data-dir", home]
        result = subprocess.run(command, env=clean_environment(), stdout=output, stderr=subprocess.PIPE)
    assert result.returncode == 3 and b"its path is too long" in result.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_file_that_shrinks_while_it_is_copied_is_named(tmp_path):
    class Truncating(io.BytesIO):
        def write(self, data):
            if self.tell() > 100_000:
                os.truncate(file, 0)
            return super().write(data)

    (file := tmp_path / "log").write_bytes(os.urandom(2_000_000))
    faults = []
    writer = Writer(Truncating(), faults.append)
    writer.add_path("log", file)
    writer.finish()
    assert faults == ["log shrank while it was copied, so its copy ends in zeros"]
