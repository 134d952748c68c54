"""Detects a NATS that runs but has stopped working.

After a write to a full disk, it hangs or turns JetStream off, and only a restart fixes that.
"""

import json
import socket
import time

from souveraine_cli.common.addresses import LOOPBACK

_PAUSE_SECONDS = 2
_ANSWER_SECONDS = 1
_MOST_MISSES = 4


class JetStreamProbe:
    def __init__(self, port: int, secret: str) -> None:
        self._port, self._secret = port, secret
        self._due = 0.0
        self._misses = 0

    def is_hung(self) -> bool:
        """Whether several probes in a row failed. Call it at any rate: it blocks for a second at most."""
        if time.monotonic() < self._due:
            return False
        self._misses = 0 if self._answers() else self._misses + 1
        self._due = time.monotonic() + _PAUSE_SECONDS
        stopped = self._misses >= _MOST_MISSES
        self._misses %= _MOST_MISSES
        return stopped

    def _answers(self) -> bool:
        # By hand, since nats-py needs an event loop, which the supervisor must not have when it forks.
        greeting = json.dumps({"auth_token": self._secret, "verbose": False})
        question = f"CONNECT {greeting}\r\nSUB pulse 1\r\nPUB $JS.API.STREAM.LIST pulse 0\r\n\r\n"
        try:
            with socket.create_connection((LOOPBACK, self._port), _ANSWER_SECONDS) as connection:
                connection.sendall(question.encode())
                with connection.makefile("rb") as lines:
                    answer = next((line for line in lines if line.startswith(b"{")), None)
        except ConnectionRefusedError:
            return True  # It is still reading its streams back.
        except OSError:
            return False
        return answer is not None and b'"error"' not in answer
