"""`souveraine chat` on a pseudo-terminal, read by a terminal emulator, and a connection that can be cut."""

import contextlib
import os
import pty
import select
import socket
import subprocess
import termios
import threading

import pyte

from tests.support.stack import SOUVERAINE, clean_environment
from tests.support.waiting import wait_until

ROWS, COLUMNS = 24, 100


class Terminal:
    def __init__(self, arguments, state_dir):
        self.raw = bytearray()
        self._screen = pyte.HistoryScreen(COLUMNS, ROWS, history=10_000)
        self._stream = pyte.ByteStream(self._screen)
        self._keyboard, self._tty = pty.openpty()
        termios.tcsetwinsize(self._tty, (ROWS, COLUMNS))
        self.process = subprocess.Popen(
            [*SOUVERAINE, "chat", *arguments],
            stdin=self._tty,
            stdout=self._tty,
            stderr=self._tty,
            env=clean_environment() | {"TERM": "xterm", "XDG_STATE_HOME": str(state_dir)},
        )

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    @property
    def text(self):
        """The scrollback and the screen."""
        while select.select([self._keyboard], [], [], 0)[0]:
            data = os.read(self._keyboard, 65536)
            self.raw += data
            self._stream.feed(data)
        scrolled = ("".join(row[x].data for x in range(COLUMNS)) for row in self._screen.history.top)
        return "\n".join(line.rstrip() for line in [*scrolled, *self._screen.display]).rstrip()

    @property
    def draft(self):
        lines = self.text.rpartition("─" * COLUMNS)[2].strip().split("\n")
        return "\n".join(line[2:] for line in lines[:-1])

    def sees(self, text):
        try:
            wait_until(lambda: text in self.text, 60)
        except TimeoutError:
            raise AssertionError(f"{text!r} never showed in:\n{self.text}") from None

    def leave(self):
        self.type("\x04")
        wait_until(lambda: self.text is not None and self.process.poll() is not None)
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self._tty)


class BreakableRelay:
    """Relays a loopback port to another."""

    def __init__(self, port):
        self.lose_answers_to = None
        """A request that holds these bytes reaches the server, and its answer breaks off."""
        self._port, self._plugged, self._ends = port, True, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def unplug(self):
        self._plugged = False
        _hang_up(*self._ends)

    def plug(self):
        self._plugged = True

    def close(self):
        self.unplug()
        _hang_up(self._listener)
        for end in [self._listener, *self._ends]:
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while client := self._listener.accept()[0]:
                if not self._plugged:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [client, server]
                threading.Thread(target=self._relay, args=(client, server), daemon=True).start()

    def _relay(self, client, server):
        doomed = False
        with contextlib.suppress(OSError, ValueError):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is server and doomed:
                    break
                doomed |= bool(source is client and self.lose_answers_to and self.lose_answers_to in data)
                (server if source is client else client).sendall(data)
        _hang_up(client, server)


def _hang_up(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
