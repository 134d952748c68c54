"""Forgetting at the head. Erasing is in `test_erasing.py`."""

import json

import pytest

from souveraine.domain import inbox, schedules, skills
from souveraine.domain.beliefs import belief, episodes
from souveraine.domain.facts import lines
from souveraine.domain.ids import new_id
from souveraine.errors import Invalid, NotFound
from souveraine.v1 import memfs_pb2 as pb
from souveraine.v1.history_pb2 import RestoreRequest
from souveraine.v1.history_pb2_grpc import HistoryStub
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT
from tests.support.journal import entries, record, said

ILL, TEA = "- [2026-05-06] Sam has Sarcoidosis. It is mild.\n", "- [2026-05-06] Sam likes tea.\n"
DAILY = "---\nkind: cron\nschedule: '@daily'\ntimezone: Europe/Berlin\n---\n"
BELIEF = "---\nvalence: 0.5\nconfidence: 0.5\n---\n"
ENTRY = (
    "\n## 2026-05-06\n\n- effect: formed\n- valence: 0.5\n- confidence: 0.5\n- source_id: {}\n- quote: {}\n"
)
EPISODE = (
    "---\ndescription: {}\ndate: 2026-05-06\nscore: 0.5\ncredibility: 0.5\nsource_id: {}\ndigest: d\n---\n"
)


async def save(memory, files, **options):
    first, *rest = [pb.Change(path=path, content=content) for path, content in files.items()]
    await memory.change(first.path, content=first.content, also=rest, actor=pb.ACTOR_OPERATOR, **options)


def outcomes(answer):
    return {file.path: file.outcome for file in answer.files}


async def test_a_text_leaves_every_kind_of_file_and_each_stays_valid(memory):
    ill, tea = (lines.Fact("", line, "active").id for line in (ILL, TEA))
    history = ENTRY.format("a", "Sarcoidosis") + ENTRY.format("b", "Naps")
    await save(
        memory,
        {
            "system/human.md": TEA + ILL,
            "subconscious/facts/0.md": f"- {ill} - core message-1\n- {tea} - low message-2 {ill}\n",
            "archive/facts/retired/2026-05.md": "- Outdated since 2026-05-06: Coughs. Not sarcoidosis.\n",
            "notes/sarcoidosis/My_Sarcoidosis.md": "See a doctor.\n",
            lines.NOTES_INDEX: "- notes/sarcoidosis/My_Sarcoidosis.md\n",
            "notes/a.md": "---\ndescription: Sarcoidosis\ntags: [sarcoidosis, a]\n# sarcoidosis\n---\n",
            "notes/b.json": '{"has": ["\\u0053arcoidosis", "a cat"]}',
            inbox.PENDING: "# Pending\n- [ ] Ask.\n  About sarcoidosis. <!-- n1 low -->\n- [ ] Water\n",
            "schedules/pills.md": f"{DAILY}Mention the pills. They are for sarcoidosis.\n",
            "schedules/ask.md": f"{DAILY}Ask about the sarcoidosis.\n",
            "skills/care/SKILL.md": "---\nname: sarcoidosis\ndescription: For sarcoidosis\n---\nBe kind.\n",
            "beliefs/sarcoidosis.md": f"{BELIEF}It is rare.\n",
            "beliefs/rest.md": f"{BELIEF}Rest helps.\n{history}",
            "beliefs/episodes/e.md": f"{EPISODE.format('Sarcoidosis', 'a')}Rest helps. So in sarcoidosis.\n",
        },
    )
    call = said("", role=ROLE_ASSISTANT, tool_calls=[{"name": "memory", "arguments": '{"a": "sarcoidosis"}'}])
    await record(memory, a=[said("Hello. I have SARCOIDOSIS.\nBye."), said("Sarcoidosis!"), call])
    passages = [pb.Passage(id=new_id("passage"), text=text) for text in ("Sarcoidosis.", "Tea. Sarcoidosis.")]
    await memory.stub.AddPassages(
        pb.AddPassagesRequest(repository=memory.repository, operation_id="add", passages=passages)
    )
    assert await memory.search("sarcoidosis")
    before = await memory.head()

    planned = await memory.forget("sarcoidosis", dry_run=True)
    assert await memory.head() == before
    done = await memory.forget("sarcoidosis")

    assert (
        sorted(outcomes(planned).values())
        == sorted(outcomes(done).values())
        == ["changed"] * 14 + ["removed"] * 3
    )
    assert memory.git("rev-parse", "main", "main~").split() == [done.commit, before]
    assert "sarcoidosis" not in (memory.git("archive", "main") + memory.git("log", "-1") + str(done)).lower()
    assert await memory.search("sarcoidosis") == []
    files = {file.path: file for file in (await memory.read(patterns=["**"])).files}
    assert files["system/human.md"].body == TEA
    assert files["subconscious/facts/0.md"].body == f"- {tea} - low message-2\n"
    assert files["archive/facts/retired/2026-05.md"].body == ""
    assert files[files[lines.NOTES_INDEX].body[2:-1]].body == "See a doctor.\n"
    assert list(files["notes/a.md"].frontmatter.tags.values) == ["a"]
    assert json.loads(files["notes/b.json"].body) == {"has": ["a cat"]}
    assert files[inbox.PENDING].body == "# Pending\n- [ ] Water\n"
    assert schedules.parse_schedule(files["schedules/pills.md"]).prompt == "Mention the pills."
    assert not skills.skill_in_memory(files["skills/care/SKILL.md"]).problem
    assert [entry.quote for entry in belief.read_belief(files["beliefs/rest.md"]).history] == ["Naps"]
    assert episodes.read_episode(files["beliefs/episodes/e.md"]).source_id == "a"
    assert [entry.text for entry in await entries(memory)] == ["Hello.\nBye.", '{"a": ""}']
    assert memory.git("log", "-1", "--format=%an") == "Souveraine\n", (
        "the schedule must not become a person's"
    )
    memory.verify()


async def test_ids_select_whole_messages_and_passages(memory):
    gone, kept = said("One. Two."), said("One. Two.")
    await record(memory, a=[gone, kept])
    history = ENTRY.format(gone.id, "One") + ENTRY.format(kept.id, "Two")
    await save(
        memory,
        {"beliefs/a.md": f"{BELIEF}Yes.\n{history}", "beliefs/episodes/e.md": EPISODE.format("A", gone.id)},
    )
    passages = [pb.Passage(id=new_id("passage"), text="Same") for _ in range(2)]
    await memory.stub.AddPassages(
        pb.AddPassagesRequest(repository=memory.repository, operation_id="add", passages=passages)
    )
    await memory.forget(message_ids=[gone.id], passage_ids=[passages[0].id], actor=pb.ACTOR_AGENT)
    head = memory.git("archive", "main")
    assert [each.id in head for each in (gone, kept, *passages)] == [False, True, False, True]


async def test_protected_files_change_only_for_an_operator_and_settings_never(memory):
    await save(
        memory,
        {
            "system/covenant/covenant.md": "Be true. Berlin is home.\n",
            "berlin/rules.md": "---\nread_only: true\n---\nBe kind.\n",
            "schedules/a.md": f"{DAILY}Wake Sam.\n",
        },
    )
    await record(memory, a=[said("In Berlin.")])
    left = dict.fromkeys(("system/covenant/covenant.md", "berlin/rules.md", "schedules/a.md"), "left")
    answer = await memory.forget("berlin", actor=pb.ACTOR_AGENT)
    assert outcomes(answer) == left | {"journal/2026-05/06/0001.md": "removed"}
    await memory.forget("berlin", erase=True)
    assert (await memory.file("berlin/rules.md")).protected
    assert "Berlin" in (await memory.file("system/covenant/covenant.md")).body
    answer = await memory.forget("berlin", actor=pb.ACTOR_OPERATOR)
    assert [file.path for file in answer.files if file.outcome == "left"] == ["schedules/a.md"]
    assert (await memory.file("system/covenant/covenant.md")).body == "Be true.\n"


async def test_a_restore_undoes_it_and_a_late_repeat_does_not_redo_it(memory):
    await memory.change("system/human.md", write=ILL)
    first = await memory.forget("sarcoidosis", operation="once")
    undo = RestoreRequest(repository=memory.repository, operation_id="undo", revision=f"{first.commit}~1")
    await HistoryStub(memory.channel).Restore(undo)
    assert await memory.forget("sarcoidosis", operation="once") == first
    assert (await memory.file("system/human.md")).body == ILL


async def test_the_last_subject_goes_even_if_no_file_holds_the_text(memory):
    await memory.change("a.md", write="", summary="Delete notes/lyme-disease.md")
    assert (await memory.forget("Lyme disease")).commit
    assert (await memory.stub.Status(memory.repository)).summary == "Forget on request"
    assert not (await memory.forget("Lyme disease")).commit


async def test_the_root_layout_keeps_its_form(shared_memfs, new_memory):
    memory = await new_memory(shared_memfs, pb.File(path="system/MEMORY.md", body="Index. Sarcoidosis.\n"))
    await memory.change("human.md", write=TEA, frontmatter={"tags": {"values": ["sarcoidosis", "a"]}})
    await memory.change("human.md", append=ILL)
    await memory.forget("sarcoidosis", erase=True)
    assert memory.git("show", "main:MEMORY.md") == "Index.\n"
    for commit in ("main", "main~3"):
        assert memory.git("show", f"{commit}:human.md").startswith(
            """---\nname: 'human | fields: {"tags": ["a"]}'"""
        )


async def test_only_the_named_part_of_a_shared_repository_changes(memory):
    shared = memory.sibling(pb.REPOSITORY_KIND_SHARED, new_id("user"))
    assert not (await shared.forget("sarcoidosis", erase=True)).files
    await save(shared, {"blocks/aa/one.md": ILL, "blocks/aa/two.md": ILL})
    answer = await shared.forget("sarcoidosis", under=["blocks/aa/one.md"], erase=True)
    assert outcomes(answer) == {"blocks/aa/one.md": "changed"}
    assert shared.git("log", "-Sarcoidosis", "--name-only", "--format=").split() == ["blocks/aa/two.md"]


async def test_bad_requests_are_refused(memory):
    for texts in ((), ("a",), ("fine", " ")):
        with pytest.raises(Invalid):
            await memory.forget(*texts)
    with pytest.raises(NotFound):
        await memory.sibling(pb.REPOSITORY_KIND_MEMORY, "agent-unknown").forget("fine")
