import asyncio
import json

import pytest

from souveraine.domain.text import estimate_tokens
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from souveraine.v1 import memfs_pb2 as pb

PROMPT = {"patterns": ["system/**", "*.md", "skills/*/SKILL.md", "subconscious/*.md"], "with_outline": True}


async def test_a_new_agent_has_a_key_and_two_signed_repositories(memory):
    identity = await memory.create()
    private = (memory.home / "seed/private.key").stat()
    assert (private.st_size, private.st_mode & 0o777) == (32, 0o600)
    assert (memory.home / "seed/public.key").read_bytes() == identity.public_key
    prompt = await memory.read(**PROMPT)
    assert len(prompt.files) == 8
    assert all(file.frontmatter.description for file in prompt.files)
    assert estimate_tokens(prompt.outline + "".join(file.body for file in prompt.files)) < 200
    aster = memory.sibling(pb.REPOSITORY_KIND_SUBCONSCIOUS)
    assert len((await aster.read(patterns=["ledger/*"])).files) == 6
    memory.verify()
    aster.verify()


async def test_given_files_replace_the_defaults(shared_memfs, new_memory):
    memory = await new_memory(
        shared_memfs,
        pb.File(path="system/persona.md", body="A pirate", frontmatter={"read_only": True}),
        pb.File(path="system/covenant/care.md", body="Be kind"),
    )
    persona, care = await memory.file("system/persona.md"), await memory.file("system/covenant/care.md")
    assert (persona.body, persona.frontmatter.description, persona.protected) == (
        "A pirate",
        "Who I am",
        True,
    )
    assert (care.frontmatter.description, care.protected) == ("Notes on care", True)


@pytest.mark.parametrize("path", ["notes/a [b]*.md", "MEMORY.md", "data.txt"])
async def test_bodies_come_back_exactly(memory, path):
    await memory.change("notes/a b.md", write="not asked for")
    for body in ("", "a", "a\n\n", "\na\r\nb\r\n", "---\nread_only: true\n---\nx", "\ufeff日本"):
        written = await memory.change(path, write=body)
        assert list(written.files) == list((await memory.read(paths=[path])).files)
        assert (written.files[0].body, written.files[0].protected) == (body, False)
    assert written.files[0].version == memory.git("rev-parse", f"main:{path}").strip()
    assert memory.git("show", f"main:{path}").startswith("---") == path.startswith("notes")


async def test_edits_and_frontmatter(memory):
    fields = {"description": "Brew\ntea", "tags": {"values": ["a"]}, "limit": 9, "other": '{"name": "tea"}'}
    await memory.change("a.md", write="one", frontmatter=fields, if_version="")
    await memory.change("a.md", append="two")
    await memory.change("a.md", replace={"old": "one", "new": "1"})
    with pytest.raises(Invalid, match="limit of 9"):
        await memory.change("a.md", append="three")
    [file] = (await memory.change("a.md", move_to="notes/tea/brewing.md")).files
    assert (file.body, file.frontmatter) == ("1\ntwo", pb.Frontmatter(**fields))
    assert await memory.file("a.md") is None
    await memory.change(file.path, frontmatter={"limit": 0, "tags": {}, "other": '{"name": null}'})
    assert memory.git("show", f"main:{file.path}") == '---\ndescription: "Brew\\ntea"\n---\n1\ntwo'
    await memory.change(file.path, delete=True)
    assert "notes" not in memory.git("ls-tree", "main")


async def test_a_refused_write_changes_nothing(memory):
    await memory.change("a/b.md", write="aaa", also=[pb.Change(path="empty", write="")])
    head = await memory.head()
    for error, path, change in [
        (Invalid, "../x.md", {"write": ""}),
        (Invalid, "journal", {"write": ""}),
        (Conflict, "a", {"write": ""}),
        (Conflict, "a/b.md/c.md", {"write": ""}),
        (Conflict, "empty/c.md", {"write": ""}),
        (Conflict, "a/b.md", {"write": "", "if_version": ""}),
        (Conflict, "a/b.md", {"write": "", "if_version": "stale"}),
        (Conflict, "a/b.md", {"move_to": "system/human.md"}),
        (Invalid, "a/b.md", {"replace": {"old": "aa"}}),
        (Invalid, "a/b.md", {"replace": {"old": "z"}}),
        (Invalid, "a/b.md", {"frontmatter": {"other": json.dumps({"Read-Only": True})}}),
        (Invalid, "a/b.md", {"frontmatter": {"other": "[" * 5000}}),
        (NotFound, "b.md", {"delete": True}),
        (TooLarge, "b.md", {"write": "x" * 9_000_000}),
    ]:
        with pytest.raises(error):
            await memory.change("first.md", write="fine", also=[pb.Change(path=path, **change)])
    assert await memory.head() == head


async def test_protected_files(memory):
    await memory.change("locked.md", write="x", frontmatter={"read_only": True}, actor=pb.ACTOR_USER)
    others = set(pb.Actor.values()) - {pb.ACTOR_OPERATOR}
    belief = {"other": '{"valence": 1, "confidence": 1}'}
    for path, refused in {
        "locked.md": others,
        "system/covenant/new.md": others,
        "system/Covenant/new.md": others,
        "beliefs/tea.md": others - {pb.ACTOR_BELIEF_ENGINE},
        "journal/2026-05/06/0001.md": others - {pb.ACTOR_SERVER},
    }.items():
        for actor in refused:
            with pytest.raises(Forbidden):
                await memory.change(path, write="y", frontmatter={"read_only": False}, actor=actor)
        with pytest.raises((Forbidden, Conflict)):
            await memory.change("system/state.md", move_to=path)
        for actor in set(pb.Actor.values()) - refused:
            assert (await memory.change(path, write="y", frontmatter=belief, actor=actor)).files[0].protected
    with pytest.raises(Forbidden):
        await memory.change("System/Covenant/new.md", write="y")
    with pytest.raises(Forbidden):
        await memory.change("system/human.md", frontmatter={"read_only": True})
    assert (await memory.change("journal/2026-05-06.md", append="note")).files[0].body == "note"


async def test_restoring_defaults_makes_only_what_is_missing(memory):
    await memory.change("system/state.md", delete=True, also=[pb.Change(path="system/human.md", write="Sam")])
    assert [file.path for file in (await memory.change(restore_defaults=True)).files] == ["system/state.md"]
    assert (await memory.file("system/human.md")).body == "Sam"


async def test_a_snapshot_holds_until_what_it_covers_changes(memory):
    await memory.change("archive/first.md", write="A snapshot says whether there is any such note.")
    first = await memory.read(**PROMPT)
    await memory.change("journal/note.md", write="x", also=[pb.Change(path="archive/a.md", write="x")])
    assert await memory.read(**PROMPT, known_version=first.version) == pb.Snapshot(
        version=first.version, unchanged=True
    )
    for path in ("system/deep/er.md", "root.md", "skills/a/SKILL.md", "subconscious/sent.md", "new/a.md"):
        known = (await memory.read(**PROMPT)).version
        await memory.change(path, write="new", frontmatter={"other": '{"name": "a"}'})
        fresh = await memory.read(**PROMPT, known_version=known)
        assert path in [file.path for file in fresh.files if file.body == "new"] or "new/" in fresh.outline
        assert not fresh.unchanged


async def test_many_files_keep_the_outline_short_and_listings_bounded(memory):
    many = [pb.Change(path=f"topic-{n % 30}/note-{n}.md", write="x") for n in range(300)]
    await memory.change("a.md", write="x", also=many)
    outline = (await memory.read(with_outline=True)).outline
    assert "persona.md" in outline
    assert estimate_tokens(outline) <= 300
    listing = await memory.stub.List(pb.ListRequest(repository=memory.repository, recursive=True, limit=33))
    assert listing.truncated
    assert [entry.path for entry in listing.entries if "/" not in entry.path] == [
        e.path for e in listing.entries
    ]


async def test_concurrent_appends_all_land_across_repacks(memory):
    await asyncio.gather(*(memory.change("log.md", append=str(n)) for n in range(120)))
    assert sorted(map(int, (await memory.file("log.md")).body.split())) == list(range(120))
    async with asyncio.timeout(30):
        while "in-pack: 0" in memory.git("count-objects", "-v"):
            await memory.head()
    assert memory.git("rev-list", "--count", "main") == "121\n"


async def test_a_shared_repository_is_made_by_its_first_write(memory):
    shared = memory.sibling(pb.REPOSITORY_KIND_SHARED, f"user-{memory.id}")
    assert not (await shared.read(patterns=["**"])).files
    assert not shared.home.exists()
    await shared.change("blocks/team.md", write="x")
    assert [file.path for file in (await shared.read(patterns=["**"])).files] == ["blocks/team.md"]
    shared.verify()
