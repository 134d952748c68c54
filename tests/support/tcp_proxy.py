"""A network on loopback, between a client and a port, that a test can cut."""

import contextlib
import socket
import threading


class TcpProxy:
    def __init__(self, port):
        self._far_port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._is_cut = False
        self._loses_answers = False
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        self._hang_up_all()

    def lose_answers(self):
        """Requests still arrive, so a client cannot tell what was done."""
        self._loses_answers = True

    def mend(self):
        if self._loses_answers:
            self.cut()  # TCP never delivers a stream with a hole in it.
        self._is_cut = self._loses_answers = False

    def close(self):
        with self._listener:
            _hang_up(self._listener)
        self.cut()

    def _hang_up_all(self):
        with contextlib.suppress(IndexError):
            while True:
                _hang_up(self._sockets.pop())

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=(near,), daemon=True).start()

    def _connect(self, near):
        with near, socket.socket() as far:
            self._sockets += [near, far]
            if not self._is_cut and not far.connect_ex(("127.0.0.1", self._far_port)):
                answers = threading.Thread(target=self._carry, args=(far, near, True), daemon=True)
                answers.start()
                self._carry(near, far, False)
                answers.join()

    def _carry(self, source, sink, answering):
        has_hole = False
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                has_hole |= answering and self._loses_answers
                if not has_hole:
                    sink.sendall(data)
        _hang_up(sink)
        _hang_up(source)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
