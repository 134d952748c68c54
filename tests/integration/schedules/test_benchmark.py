"""The benchmark of reminders scores what was really scheduled."""

from datetime import UTC, datetime, timedelta

from benchmarks import reminders
from benchmarks.reminders import ASKED, RIGHT, WRONG
from benchmarks.support.reminder_cases import UNCLEAR, cases
from tests.support.aster import review
from tests.support.model import Call, Say


def test_every_request_has_its_times_on_any_day():
    for days in range(0, 366, 73):
        now = datetime(2031, 12, 31, 23, 30, tzinfo=UTC) + timedelta(days)
        made = cases(now)
        assert len(made) == 40 and {case.language for case in made} == {"en", "de", "zh"}
        assert all(reminders.expected_times(case, now, now) for case in made if case.expected)


def test_the_verdicts(stack, model_server):
    def play(words, *steps, aster=()):
        [case] = [each for each in cases(datetime.now(UTC)) if words in " ".join(each.messages)]
        script = model_server.script().then(*steps).on_schema("n1", review(reminders=list(aster)))
        return reminders.play(stack, case, script.handle)

    def create(**timing):
        return Call("schedule", {"command": "create", "name": "it", "prompt": "Do it", **timing})

    weekdays = "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"
    noon, later = ({"at": at, "rrule": weekdays} for at in ("12:00", "12:30"))
    move = Call("schedule", {"command": "update", "name": "it", **later})
    results = [
        play("lunchboxes", aster=[{"about": "lunch", "at": "07:30", "rule": weekdays}]),
        play("brisket", create(in_seconds=330 * 60)),
        play("Spaziergang", create(**noon), Say("Gut."), move),
        play("Spaziergang", create(**noon), Say("Gut."), create(**later, name="second")),
        play("iron tablet", create(at="08:00", rrule="FREQ=DAILY"), Say("Anything else?")),
        play("iron tablet", Say("I will.")),
        play("my train", create(in_seconds=9000)),
        play("my train", Say("When does it leave?")),
        play("体检", aster=[{"op": "ask", "about": "体检是哪天"}]),
    ]
    assert [result.verdict for result in results] == [RIGHT] * 3 + [WRONG] * 4 + [ASKED] * 2
    assert results[-1].case.expected is UNCLEAR
    assert reminders.figures(results)["all"] == "3 right, 2 asked back, 4 silently wrong"
