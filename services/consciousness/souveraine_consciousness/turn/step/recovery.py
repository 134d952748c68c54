"""The order in which to try omissions on a refused prompt. It costs at most 19 further calls."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import or_

from souveraine.domain.messages import exchange_starts, has_images
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_SUMMARY, ROLE_TOOL, Message
from souveraine_consciousness.turn.step.omissions import NOTHING, WITHHELD, Ids, Omission

_BISECTIONS = 4

Exchange = Sequence[Message]


@dataclass(frozen=True)
class Recovery:
    prompt: Sequence[Message]
    has_settings: bool
    is_taken: Callable[[Omission], Awaitable[bool]]
    """Asks for a few tokens, which nobody is shown."""

    async def omissions(self, *, like_an_outage: bool, streamed: bool) -> AsyncIterator[Omission]:
        """The omissions to try in turn. The first leaves out nothing, in case the fault was temporary."""
        said = [message for message in self.prompt if message.role != ROLE_SUMMARY]
        *earlier, current = _exchanges(said)
        answered = [*earlier]
        while answered and answered[-1][0].run_id and answered[-1][-1].role != ROLE_ASSISTANT:
            answered.pop()
        failed = Omission(messages=_ids(earlier[len(answered) :]))
        if (like_an_outage or streamed) and not failed.messages:
            return
        old_images = Omission(images=_with_images(earlier))
        likely = _some(Omission(settings=self.has_settings), old_images, failed)
        context_notes = Omission(
            context_notes=_ids([[message for message in current if "\n" in message.aside]])
        )
        results = [
            message for message in current if message.role == ROLE_TOOL and message.shortened != WITHHELD
        ]
        starts = [exchange[0].number for exchange in (*answered, current)]
        half = (len(answered) + 1) // 2
        single = _some(
            Omission(before=starts[half] if len(answered) > 1 else 0),
            Omission(images=_with_images([current])),
            context_notes,
            Omission(results=_ids([results])),
            Omission(summary=len(said) < len(self.prompt)),
        )
        if not (likely or single or answered):
            return
        bare = _joined([failed, old_images, *single, Omission(before=starts[-1] if answered else 0)])
        least = replace(bare, memory=True, settings=self.has_settings)

        if like_an_outage:
            for omission in (NOTHING, *likely) if await self.is_taken(least) else ():
                yield omission
            return
        for omission in (NOTHING, *likely) if likely else ():
            yield omission
        # If the newest message is refused even alone, nothing else that goes will help.
        if not await self.is_taken(least):
            return
        for omission in (
            *([] if likely else [NOTHING]),
            *(failed | one for one in single),
            replace(failed, memory=True),
        ):
            yield omission
        narrow = await self._bisect(
            failed | context_notes, answered, starts, half if len(answered) > 1 else 0
        )
        for omission in dict.fromkeys([*narrow, bare, least]):
            yield omission

    async def _bisect(
        self, base: Omission, answered: Sequence[Exchange], starts: Sequence[int], low: int
    ) -> list[Omission]:
        """Finds the newest stretch with something refused. Omits it, and then all before it too."""
        high = len(answered)
        for _ in range(_BISECTIONS):
            if (middle := (low + high) // 2) > low:
                taken = await self.is_taken(base | Omission(before=starts[middle]))
                low, high = (low, middle) if taken else (middle, high)
        stretch, cut = Omission(messages=_ids(answered[low:high])), Omission(before=starts[high])
        return [base | stretch, base | cut] if answered else []


def _exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Splits messages into exchanges. The messages of one request open one exchange."""
    opening = set(exchange_starts(messages))
    starts = [
        index
        for index in sorted(opening - {0})
        if not (index - 1 in opening and messages[index].run_id == messages[index - 1].run_id)
    ]
    return [messages[start:end] for start, end in pairwise([0, *starts, len(messages)])]


def _some(*omissions: Omission) -> list[Omission]:
    return [omission for omission in omissions if omission != NOTHING]


def _joined(omissions: Iterable[Omission]) -> Omission:
    return reduce(or_, omissions, NOTHING)


def _ids(exchanges: Iterable[Exchange]) -> Ids:
    return frozenset(message.id for exchange in exchanges for message in exchange)


def _with_images(exchanges: Iterable[Exchange]) -> Ids:
    return _ids([m for m in exchange if has_images(m) and not m.images_left_out] for exchange in exchanges)
