"""Fades beliefs that have had no new evidence, and archives or forgets old episodes."""

import json
import logging

from souveraine.core.backend import Backend
from souveraine.core.belief_set import BeliefSet
from souveraine.core.memory.retries import retry_on_conflict
from souveraine.domain.beliefs import episodes
from souveraine.domain.beliefs.belief import write_belief
from souveraine.domain.beliefs.episodes import ARCHIVED, EPISODES, Episode, Fate
from souveraine.domain.beliefs.updates import faded
from souveraine.domain.ids import derived_id, new_id
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Change, Frontmatter
from souveraine_consciousness.common.beliefs.model_call import CachedAsker
from souveraine_consciousness.common.beliefs.writes import commit, now
from souveraine_consciousness.passes.beliefs.answer import Decisions
from souveraine_consciousness.passes.beliefs.prompt import FORGETTING

log = logging.getLogger(__name__)


@retry_on_conflict
async def fade(backend: Backend, agent: Agent) -> None:
    """Fades the beliefs that are due, going by their files. Also updates the digest after edits by hand."""
    belief_set = await BeliefSet.of(backend, agent)
    for path, problem in belief_set.problems.items():
        log.warning("belief file skipped", extra={"path": path, "reason": problem})
    changes, topics = [], []
    for old in list(belief_set.beliefs.values()):
        if not belief_set.may_write(old.path) or (new := faded(old, now())) is old:
            continue
        version = belief_set.file(old.path).version
        if new:
            belief_set.beliefs[old.topic] = new
            changes.append(write_belief(new, version))
        else:
            del belief_set.beliefs[old.topic]
            changes.append(Change(path=old.path, delete=True, if_version=version))
        topics.append(old.topic)
    summary = (
        f"Fade for want of new evidence: {', '.join(topics)}" if topics else "List the strongest beliefs"
    )
    await commit(backend, agent, new_id("fade"), summary, [*changes, *belief_set.strongest_beliefs_changes()])


@retry_on_conflict
async def forget(backend: Backend, agent: Agent, occasion: str) -> list[str]:
    """Has the model review one batch of old episodes. Returns the ids under which answers were stored."""
    belief_set, held = await _with_episodes(backend, agent)
    due = episodes.due_for_review(held, list(belief_set.beliefs.values()), now())
    if not due:
        return []
    lines = (
        f"{number}. {each.date:%Y-%m-%d}: {json.dumps(each.summary, ensure_ascii=False)}"
        for number, each in enumerate(due, 1)
    )
    # Named by the batch, since the answer's numbers mean nothing for any other.
    batch = derived_id("review", *(each.version for each in due))
    asker = CachedAsker(backend, agent, batch, 0)
    answer = await asker.ask(FORGETTING, Decisions, "\n".join(lines), once=True)
    actions = {decision.number: decision.action for decision in answer.decisions} if answer else {}
    wished = {each.path: actions.get(number, "keep") for number, each in enumerate(due, 1)}
    # A belief may have come to rest on one of them while the model thought.
    belief_set, held = await _with_episodes(backend, agent)
    changes = [
        _change(*each) for each in episodes.decide_fates(wished, held, list(belief_set.beliefs.values()))
    ]
    await commit(backend, agent, f"{occasion}/forget", "Review old episodes", changes)
    return [batch]


async def _with_episodes(backend: Backend, agent: Agent) -> tuple[BeliefSet, list[Episode]]:
    belief_set = await BeliefSet.of(backend, agent, patterns=[f"{EPISODES}/*.md"])
    paths = [
        path for path in belief_set.files if path.startswith(f"{EPISODES}/") and belief_set.may_write(path)
    ]
    held = [episode for path in paths if (episode := belief_set.read(path, episodes.read_episode))]
    # What a broken belief rests on cannot be told, but its file still names the digest.
    broken = "".join(belief_set.file(path).body for path in belief_set.problems if path.count("/") == 1)
    return belief_set, [episode for episode in held if episode.digest not in broken]


def _change(episode: Episode, fate: Fate) -> Change:
    change = Change(path=episode.path, if_version=episode.version)
    if fate == "forget":
        change.delete = True
    elif fate == "archive":
        change.move_to = f"{ARCHIVED}/{episode.version[:2]}/{episode.version}.md"
    else:
        change.frontmatter.CopyFrom(Frontmatter(other=json.dumps({"reviewed_at": now().isoformat()})))
    return change
