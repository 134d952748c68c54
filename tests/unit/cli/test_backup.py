import io
import os

from souveraine_cli.backup.writer import BackupWriter


def test_a_file_that_shrinks_while_it_is_copied_is_named(tmp_path):
    class Truncating(io.BytesIO):
        def write(self, data):
            if self.tell() > 100_000:
                os.truncate(file, 0)
            return super().write(data)

    (file := tmp_path / "log").write_bytes(os.urandom(2_000_000))
    faults = []
    writer = BackupWriter(Truncating(), faults.append)
    writer.add_path("log", file)
    writer.finish()
    assert faults == ["log shrank while it was copied, so its copy ends in zeros"]
