from tests.support.bifrost import Outcome
from tests.support.model import Gate, Say


def test_a_user_takes_the_only_slot_and_the_background_call_is_redone(bifrost, model):
    handle = f"one/{model.name}"
    model.then(Say("First try.", hold=(gate := Gate()), after=1), Say("For the user."), Say("Second try."))
    background = bifrost.start(handle, "reflect", background=True)
    gate.wait_reached()
    assert bifrost.chat(handle, "user").text == "For the user."
    assert gate.wait_abandoned()
    redone = Outcome(list(background))
    assert (len(redone.events), redone.text) == (1, "Second try.")
    assert [request.last for request in model.requests] == ["reflect", "user", "reflect"]


def test_a_waiting_user_goes_before_background_calls_that_came_earlier(bifrost, model):
    handle = f"one/{model.name}"
    model.then(Say("Slow turn.", hold=(gate := Gate())))
    calls = [bifrost.start(handle, "user")]
    gate.wait_reached()
    calls += [bifrost.start(handle, "background", background=True) for _ in range(3)]
    calls.append(bifrost.start(handle, "user"))
    bifrost.chat("scripted")  # A whole call later, those above are queued.
    assert len(model.requests) == 1
    gate.open()
    assert all(Outcome(list(call)).text for call in calls)
    assert [request.last for request in model.requests] == ["user"] * 2 + ["background"] * 3


def test_only_as_many_background_calls_give_way_as_users_wait(bifrost, model):
    handle, gate = f"two/{model.name}", Gate()
    model.fallback = lambda request: Say("Done.", hold=gate if request.last == "background" else None)
    calls = [bifrost.start(handle, "background", background=True) for _ in range(2)]
    gate.wait_reached(count=2)
    assert bifrost.chat(handle).text == "Done."
    gate.wait_abandoned()
    gate.open()
    assert [Outcome(list(call)).text for call in calls] == ["Done."] * 2
    assert len(model.requests) == 4


def test_cancelled_calls_free_their_slot_and_their_place(bifrost, model):
    handle = f"one/{model.name}"
    model.then(Say("Held.", hold=(gate := Gate())))
    holding = bifrost.start(handle)
    gate.wait_reached()
    waiting = [bifrost.start(handle, background=background) for background in (True, False)]
    bifrost.chat("scripted")
    for call in (*waiting, holding):
        call.cancel()
    assert bifrost.chat(handle).text == bifrost.chat(handle, background=True).text == "OK."


def test_without_a_limit_nothing_gives_way(bifrost, model):
    model.then(Say("Undisturbed.", hold=(gate := Gate())))
    background = bifrost.start(model.handle, background=True)
    gate.wait_reached()
    assert bifrost.chat(model.handle).text == "OK."
    gate.open()
    assert Outcome(list(background)).text == "Undisturbed."
