"""Keeps a config file that holds a secret from the machine's other users."""

import logging
import re
from pathlib import Path

log = logging.getLogger(__name__)

# By the look of the text, so that a key in a comment counts too.
_SECRET = re.compile(rb"""(api_key|secret|webhook_url)["']?\s*=|://[^/\s"']+@""")


def make_private(config: Path) -> None:
    try:
        if not config.stat().st_mode & 0o077 or not _SECRET.search(config.read_bytes()):
            return
        config.chmod(0o600)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        log.warning("cannot give %s mode 0600, so others may read its secrets: %s", config, error.strerror)
    else:
        log.warning("%s holds a secret, so its mode is now 0600", config)
