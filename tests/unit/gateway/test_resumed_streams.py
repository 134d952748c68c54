"""A client that resumes after the frames are gone gets what an unbroken stream would have given it."""

import random
from collections import Counter

import pytest

from souveraine.domain.frame_outline import Outliner, outlined_frames
from souveraine.runtime.bus import FRAMES_PER_ATTEMPT
from souveraine.v1.events_pb2 import Delta, Frame, Notice, Surfacing
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, Message, Part, ToolCall
from souveraine_gateway.schemas.inputs import StreamOptions
from souveraine_gateway.streams.follower import FROM_STORE, PIECES_PER_FRAME
from souveraine_gateway.streams.letta_encoder import LettaEncoder


class RandomRun:
    """Replies, results and notices, with abandoned replies and takeovers between them."""

    def __init__(self, chance):
        self.chance, self.frames, self.output = chance, [], []
        self.number, self.outliner = 0, Outliner()
        for step in range(chance.randint(1, 6)):
            chance.choice([self.reply, self.reply, self.result, self.notice, self.stream, self.take_over])(
                f"message-{step}"
            )
        self.reply("message-last")

    def send(self, frame):
        self.number += 1
        frame.number = self.number
        self.outliner.add(frame)
        self.frames.append(frame)

    def store(self, message):
        self.outliner.stamp([message], self.number + 1)
        self.output.append(message)
        self.send(Frame(stored=message))

    def stream(self, id_):
        reasoning = text = ""
        for _ in range(self.chance.randint(0, 6)):
            thought, said = (self.chance.choice(["", "é", "a 😀", str(self.number)]) for _ in range(2))
            self.send(Frame(delta=Delta(message_id=id_, reasoning=thought, text=said)))
            reasoning, text = reasoning + thought, text + said
        return Message(id=id_, role=ROLE_ASSISTANT, reasoning=reasoning, content=[Part(text=text + ".")])

    def reply(self, id_):
        message = self.stream(id_)
        message.tool_calls.extend([ToolCall(id=id_, name="memory")] * self.chance.randint(0, 1))
        self.store(message)

    def result(self, id_):
        self.store(Message(id=id_, role=ROLE_TOOL, content=[Part(text="Done")]))

    def notice(self, id_):
        self.send(Frame(notice=Notice(id=id_, surfacing=Surfacing(content="A thought"))))

    def take_over(self, _):
        self.number += FRAMES_PER_ATTEMPT - self.number % FRAMES_PER_ATTEMPT
        self.outliner = Outliner()
        for message in self.output:
            self.send(Frame(stored=message))

    def resumed(self, options, seen):
        outlines = list(outlined_frames(self.output)) if seen < FROM_STORE else []
        stored = [
            Frame(number=FROM_STORE + n * PIECES_PER_FRAME, stored=m) for n, m in enumerate(self.output)
        ]
        return encoded(outlines + stored, options, seen)

    def joined(self, chunks):
        """What a client has of the stored messages: their words, and how often it got each other piece."""
        stored, whole = {message.id for message in self.output}, Counter()
        for chunk in chunks:
            if chunk.get("id") in stored:
                key, words = (
                    (chunk["id"], chunk["message_type"]),
                    chunk.get("content", chunk.get("reasoning")),
                )
                whole[key] = whole.get(key, "") + words if words else whole[key] + 1
        return whole


def encoded(frames, options, seen=0):
    encoder = LettaEncoder("agent-1", options, seen)
    return [chunk for frame in frames for chunk in encoder.encode(frame)]


@pytest.mark.parametrize(
    "options",
    [
        {"stream_tokens": True},
        {"stream_tokens": False},
        {"stream_tokens": True, "include_return_message_types": ["assistant_message"]},
    ],
)
def test_nothing_is_lost_or_repeated_wherever_the_stream_broke(options):
    options = StreamOptions(**options)
    for seed in range(60):
        run = RandomRun(random.Random(seed))
        unbroken = encoded(run.frames, options)
        for count, chunk in enumerate(unbroken, 1):
            chunks = unbroken[:count] + run.resumed(options, chunk["seq_id"])
            assert run.joined(chunks) == run.joined(unbroken), seed
            ids = [one["seq_id"] for one in chunks]
            assert ids == sorted(set(ids)), seed


@pytest.mark.parametrize("types", [None, ["assistant_message"], ["reasoning_message"]])
def test_nothing_is_lost_or_repeated_if_the_resumed_stream_breaks_too(types):
    options = StreamOptions(stream_tokens=True, include_return_message_types=types)
    for seed in range(25):
        run = RandomRun(random.Random(seed))
        unbroken = encoded(run.frames, options)
        for count, chunk in enumerate(unbroken, 1):
            once = unbroken[:count] + run.resumed(options, chunk["seq_id"])
            for kept in range(count + 1, len(once) + 1):
                chunks = once[:kept] + run.resumed(options, once[kept - 1]["seq_id"])
                assert run.joined(chunks) == run.joined(unbroken), seed
                assert chunks == once, seed
