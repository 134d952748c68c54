"""The scripted model in a process of its own, so that its work does not slow the measuring client."""

import contextlib
import json
import multiprocessing
import time
from collections import Counter

from tests.support.model import Json, ModelServer, Raw, chunk
from tests.support.model_requests import smallest
from tests.support.model_steps import words

ANSWER = " ".join(f"word{number}" for number in range(20))
_CHUNKS = [*(chunk(content=word) for word in words(ANSWER)), chunk("stop")]
_REPLY = Raw([*(f"data: {json.dumps(one)}\n\n" for one in _CHUNKS), "data: [DONE]\n\n"])


class InstantModel:
    name = "scripted"

    def __init__(self, pipe):
        self._pipe = pipe
        self.url = pipe.recv()

    @property
    def env(self):
        return {"SOUVERAINE_BIFROST__BASE_URL": self.url, "SOUVERAINE_BIFROST__DEFAULT_MODEL": self.name}

    def first_request(self):
        """The body of the first chat request that the model got."""
        return self._ask("first_request")

    def background_calls(self):
        """How many there have been, by the name of their schema."""
        return self._ask("background_calls")

    def delay(self, kind, seconds):
        """`kind` is "background" or "turns"."""
        self._ask("delay", kind, seconds)

    def _ask(self, *question):
        self._pipe.send(question)
        return self._pipe.recv()


class _Controls:
    """The same questions, answered in the model's process. It checks and keeps no request."""

    def __init__(self, script):
        self._first = None
        self._background_calls = Counter()
        self._seconds = Counter()
        script.answer = self._answer

    def first_request(self):
        return self._first

    def background_calls(self):
        return self._background_calls

    def delay(self, kind, seconds):
        self._seconds[kind] = seconds

    def _answer(self, request):
        if seconds := self._seconds["background" if request.schema_name else "turns"]:
            time.sleep(seconds)
        if request.schema_name:
            self._background_calls[request.schema_name] += 1
            return Json(smallest(request.schema))
        self._first = self._first or dict(request)
        return _REPLY


def _serve(pipe):
    with ModelServer() as server, contextlib.suppress(EOFError):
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
