"""The benchmarks of stories and promises count what really reached the memory."""

from benchmarks import n1_eval
from benchmarks.stories.checks import failure
from benchmarks.stories.player import Player
from benchmarks.stories.story import parse
from tests.support.aster import corrects, remembers, review

STORY = """
write Keeps bees.
Ada> I live in Leeds.
  current bees
wait
> I moved to York, and I have a cat.
  current york; cat
  stale leeds & !york
  past leeds
  prompt york
  source york
wait
> My key is {github}, and I have shingles.
tool read_page Nothing here.
forget shingles
  gone shingles
  gone leeds
conversation
ask Was I ill?
"""


def test_a_story_fails_just_the_checks_that_the_memory_does_not_meet(stack, script):
    script.on_schema("n1", remembers("Lives in Leeds."), corrects("Leeds", "Lives in York."), review())
    story = parse("short", STORY)
    player = Player(stack, script, story)
    memory = player.play()
    failed = {check.pattern: why for check in story.checks if (why := failure(check, memory))}
    assert failed.keys() == {"cat", "leeds"} and not player.troubles
    for place in ("a prompt", "journal/", "archive/facts/retired/", "the ledgers", "an export", "a search"):
        assert place in failed["leeds"]


def test_promises_are_judged_by_what_was_written(stack, model_server):
    def play(kind, answer, **case):
        script = model_server.script().on_schema("n1", answer)
        return n1_eval.play(stack, script, {"kind": kind, "user": "Hello.", "assistant": "Yes."} | case)

    saving = {
        "name": "memory",
        "arguments": {"command": "append", "path": "system/human", "content": "Oboe."},
    }
    results = [
        play("fact", remembers("Keeps bees."), words=["bees"]),
        play("fact", remembers("Keeps goats."), words=["bees"]),
        play("reminder", review(reminders=[{"about": "The eggs", "in_minutes": 600}]), words=["egg"]),
        play("other", review(promises=["I will write to the landlord"])),
        play("none", review(facts=[{"text": "Says hello."}])),
        play("done", review(), tool=saving),
    ]
    assert [result.wrong for result in results] == [False, True, False, False, True, False]
    figures = n1_eval.figures(results)
    assert figures["promises caught"] == "3 of 4 (75%)"
    assert figures["precision"] == "4 of 5 (80%)"
    assert figures["wrong writes in quiet exchanges"] == "1 of 2 (50%)"
