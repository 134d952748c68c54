"""Pages of memory files and of passages are the slices of the whole list."""

PATHS = ["n/a.md", "n/a/b.md", "n/a/c/d.md", "n/a-b.md", "n/a0.md", "n/é.md", "n/z/y.md"]


def assert_pages_are_slices(http, path, **query):
    def ids(**more):
        return [each["id"] for each in http.get(path, params=query | more).raise_for_status().json()]

    for order in ("asc", "desc"):
        whole = ids(order=order)
        assert len(whole) > 4
        assert ids(order=order, limit=2, offset=1) == whole[1:3]
        assert ids(order=order, limit=2, after=whole[0], before=whole[-1]) == whole[1:3]
        assert ids(order=order, after=whole[1], before=whole[3]) == [whole[2]]
        for at, cursor in enumerate(whole):
            assert ids(order=order, limit=2, after=cursor) == whole[at + 1 : at + 3]
            assert ids(order=order, limit=2, before=cursor) == whole[:at][-2:]
    return whole[::-1]


def test_memory_files(letta, http):
    shared = letta.blocks.create(label="paged", value="Shared.")
    files = f"/v1/agents/{letta.agents.create(block_ids=[shared.id]).id}/memory/files"
    for path in PATHS:
        http.put(f"{files}/{path}", json={"body": "A note.", "description": "A note"}).raise_for_status()
    assert assert_pages_are_slices(http, files, folder="n") == sorted(PATHS)
    assert "n/a" in assert_pages_are_slices(http, files, folder="n", recursive=False)
    assert "system/paged.md" in assert_pages_are_slices(http, files, folder="system")
    assert http.get(files, params={"after": "n/absent.md"}).status_code == 404


def test_passages(letta, http):
    path = f"/v1/agents/{letta.agents.create().id}/archival-memory"
    for number in range(5):
        http.post(path, json={"text": f"Passage {number}."}).raise_for_status()
    assert len(assert_pages_are_slices(http, path)) == 5
