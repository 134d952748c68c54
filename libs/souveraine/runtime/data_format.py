"""The version of the data folder's layout. The store's tables have their own, in `store.db.migrate`."""

from pathlib import Path

from souveraine.errors import Invalid, Unavailable

FORMAT = 1
"""The current version. Raise it when older code would misread a folder, and convert older ones at start."""
FORMAT_FILE = "format"
RESTORING_FILE = "restoring"
"""A file that exists while a restore is changing the folder."""


def require_usable(data_dir: Path) -> None:
    """Refuses a folder that is too new or half restored. One with no version is new, or of format 1."""
    path = data_dir / FORMAT_FILE
    try:
        if (data_dir / RESTORING_FILE).exists():
            raise Unavailable(
                f"a restore into {data_dir} has not finished: wait for it, or repeat it with --overwrite"
            )
        found = int(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise Unavailable(f"cannot use the data folder {data_dir}: {error.strerror}") from error
    except ValueError:
        raise Invalid(f"{path} must hold the number of the data's format, such as {FORMAT}") from None
    require_known(found, f"the data in {data_dir}")


def require_known(found: int, what: str) -> None:
    if found > FORMAT:
        raise Invalid(f"{what} has format {found}, newer than this version's {FORMAT}: upgrade Souveraine")
