"""The scripted model in a process of its own, so that its work does not slow the measuring client."""

import contextlib
import multiprocessing
import time
from collections import Counter

from tests.support.model import ModelServer, Say

ANSWER = " ".join(f"word{number}" for number in range(20))


class InstantModel:
    name = "scripted"

    def __init__(self, pipe):
        self._pipe = pipe
        self.url = pipe.recv()

    def first_request(self):
        """The body of the first chat request that the model got."""
        return self._ask("first_request")

    def background_calls(self):
        """How many there have been, by the name of their schema."""
        return self._ask("background_calls")

    def delay_background(self, seconds):
        self._ask("delay_background", seconds)

    def _ask(self, *question):
        self._pipe.send(question)
        return self._pipe.recv()


class _Controls:
    """The same questions, answered in the model's process."""

    def __init__(self, script):
        self._script = script
        self._seconds = 0
        self._answer, script.answer = script.answer, self._answer_in_time

    def first_request(self):
        return dict(self._script.requests[0])

    def background_calls(self):
        return Counter(request.schema_name for request in self._script.schema_requests())

    def delay_background(self, seconds):
        self._seconds = seconds

    def _answer_in_time(self, request):
        step = self._answer(request)
        if request.schema_name:
            time.sleep(self._seconds)
        return step


def _serve(pipe):
    with ModelServer() as server, contextlib.suppress(EOFError):
        server.default.fallback = Say(ANSWER)
        controls = _Controls(server.default)
        pipe.send(server.url)
        while True:
            name, *arguments = pipe.recv()
            pipe.send(getattr(controls, name)(*arguments))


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
