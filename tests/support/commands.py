"""What a command did."""


def done(result):
    assert result.returncode == 0, result.stderr
    return result


def refusal(result):
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    return result.stderr


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
