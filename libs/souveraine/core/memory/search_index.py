"""The call to memfs that searches repositories, on however many shards they are."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from souveraine.core.memory.repository import Repository
from souveraine.runtime.peers import Peers
from souveraine.v1 import search_pb2 as pb
from souveraine.v1.search_pb2_grpc import SearchStub


@dataclass(frozen=True)
class SearchQuery:
    """What to search for. `FindRequest` in search.proto explains the fields."""

    query: str = ""
    sources: Sequence[pb.Source.ValueType] = ()
    limit: int = 0
    mode: pb.SearchMode.ValueType = pb.SEARCH_MODE_HYBRID
    conversation_id: str = ""
    tags: Sequence[str] = ()
    all_tags: bool = False
    start: float | None = None
    end: float | None = None
    except_ids: Sequence[str] = ()
    recalling: bool = False
    excerpt_bytes: int = 0
    around: int = 0
    speaker: str = ""
    earlier: str = ""
    only_matches: bool = False


async def search_repositories(
    peers: Peers, scopes: Iterable[tuple[Repository, str]], query: SearchQuery, timezone: str = ""
) -> pb.Findings:
    """Searches each repository under its folder, or all of it for "". Every shard gives `limit` hits."""
    by_shard: dict[int, list[pb.Scope]] = defaultdict(list)
    for repository, folder in scopes:
        by_shard[repository.shard].append(pb.Scope(repository=repository.id, folder=folder))

    async def ask(shard: int) -> pb.Findings:
        request = pb.FindRequest(scopes=by_shard[shard], timezone=timezone, **vars(query))
        return await peers.shard(shard).stub(SearchStub).Find(request)

    answers = await asyncio.gather(*map(ask, by_shard))
    hits = sorted((hit for each in answers for hit in each.hits), key=lambda h: (-h.score, -h.created_at))
    return pb.Findings(hits=hits, notice=next((each.notice for each in answers if each.notice), ""))
