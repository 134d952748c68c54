"""The scripted model in a process of its own, so that its work does not slow the measuring client."""

import contextlib
import multiprocessing

from tests.support.model import ModelServer, Say

ANSWER = " ".join(f"word{number}" for number in range(20))


class InstantModel:
    name = "scripted"

    def __init__(self, pipe):
        self._pipe = pipe
        self.url = pipe.recv()

    def first_request(self):
        """The body of the first chat request that the model got."""
        self._pipe.send(None)
        return self._pipe.recv()


def _serve(pipe):
    with ModelServer() as server, contextlib.suppress(EOFError):
        server.default.fallback = Say(ANSWER)
        pipe.send(server.url)
        while True:
            pipe.recv()
            pipe.send(dict(server.default.requests[0]))


@contextlib.contextmanager
def instant_model():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield InstantModel(ours)
    finally:
        ours.close()
        process.join()
