import pytest

from souveraine.v1.bifrost_pb2 import (
    FAILURE_KIND_CONTEXT_OVERFLOW,
    FAILURE_KIND_INVALID_RESPONSE,
    FAILURE_KIND_PROVIDER,
    FAILURE_KIND_SERVER_ERROR,
)
from tests.support.bifrost import running_bifrost
from tests.support.model import BreakOff, Fail, Gate, Raw, Say, chunk

AT_ONCE = {"Retry-After": "0"}


def test_retries_before_the_first_token(bifrost, model):
    model.then(Fail(429, headers={"retry-after-ms": "1"}), BreakOff(), Say("Third time."))
    assert bifrost.chat(model.handle).streamed == "Third time."


@pytest.mark.parametrize(
    ("step", "attempts"),
    [
        (Fail(503, "busy", AT_ONCE), 3),
        (Fail(400, "busy"), 1),
        (Fail(429, "busy", {"Retry-After": "3600"}), 1),
    ],
)
def test_retries_are_bounded(bifrost, model, step, attempts):
    model.fallback = step
    assert bifrost.chat(model.handle).failure.reason == f"{model.handle} answered {step.status}: busy"
    assert len(model.requests) == attempts


ENDINGS = {
    "no finish reason": (["data: [DONE]\n\n"], "before the reply was finished"),
    "an empty chunk": ([chunk(content="")], "before the reply was finished"),
    "error object": ([{"error": {"message": "out of memory", "code": 500}}], "out of memory"),
    "error string": ([{"error": "out of memory"}], "out of memory"),
    "flat error": ([{"object": "error", "message": "out of memory", "code": "x"}], "out of memory"),
    "error line": (['error: {"message": "out of memory"}\n\n'], "out of memory"),
    "error as finish reason": ([chunk("error")], "stopped with an error"),
    "no JSON": (["data: <html>\n\n"], "no chat completion"),
    "wrong types": ([chunk(content=7)], "no chat completion"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_reply_that_goes_wrong_half_way_fails_and_is_not_retried(bifrost, model, ending):
    events, reason = ENDINGS[ending]
    stream = bifrost.start(model.then(Raw([chunk(content="Half"), gate := Gate(), *events])).handle)
    assert next(stream).delta.text == "Half"
    gate.open()
    assert reason in next(stream).failure.reason
    assert len(model.requests) == 1


def test_text_that_arrives_together_with_the_error_is_passed_on(bifrost, model):
    model.then(Raw(['data: {"choices": [{"delta": {"content": "Half"}}]}\n\ndata: {"error": "no"}\n\n']))
    outcome = bifrost.chat(model.handle)
    assert (outcome.streamed, outcome.failure.kind) == ("Half", FAILURE_KIND_SERVER_ERROR)


def test_a_dropped_connection_keeps_what_was_said(bifrost, model):
    model.fallback = BreakOff("Half a")
    outcomes = [bifrost.chat(model.handle) for _ in range(30)]
    assert {(o.streamed, o.failure.kind) for o in outcomes} == {("Half a", FAILURE_KIND_PROVIDER)}
    assert len(model.requests) == 30


@pytest.mark.parametrize(
    "delta", [{"content": None}, {"content": ""}, {"content": " \n"}, {"reasoning": "Hm"}]
)
def test_an_empty_answer_is_invalid(bifrost, model, delta):
    model.then(Raw([chunk(**delta), chunk("stop")]))
    assert bifrost.chat(model.handle).failure.kind == FAILURE_KIND_INVALID_RESPONSE


def test_a_provider_that_is_down_or_elsewhere_is_named(bifrost):
    assert "down/x cannot be reached at http://127.0.0.1:" in bifrost.chat("down/x").failure.reason
    assert bifrost.chat("astray/x").failure.reason == "astray/x answered 404: 404 page not found"
    assert bifrost.describe("down/x").context_window == 32768


def test_a_redirect_is_not_followed(bifrost, provider, model):
    model.then(Fail(307, "moved", {"Location": f"{provider.url}/moved"}))
    assert "answered 307" in bifrost.chat(model.handle).failure.reason
    assert "/v1/moved" not in provider.paths


def test_each_key_goes_to_its_provider_and_into_no_message(bifrost, model):
    model.fallback = lambda request: Fail(401, f"rejected {request.headers['Authorization']}")
    assert bifrost.chat(model.handle).failure.reason.endswith("rejected Bearer [key]")
    bifrost.chat(f"bare/{model.name}")
    bifrost.chat(f"one/{model.name}")
    sent = [request.headers["Authorization"] for request in model.requests]
    assert sent == ["Bearer sk-very-secret", "Bearer sk-other", None]
    assert "rejected Bearer [key]" in bifrost.log.read_text()
    assert "sk-" not in bifrost.log.read_text()


def test_an_overflow_teaches_the_true_window(bifrost, model):
    assert bifrost.describe(model.handle).context_window == 32768
    model.window = 1000
    failure = bifrost.chat(model.handle, "word " * 2000).failure
    assert (failure.kind, failure.context_window) == (FAILURE_KIND_CONTEXT_OVERFLOW, 1000)
    assert (bifrost.describe(model.handle).context_window, len(model.requests)) == (1000, 1)


def test_an_output_cap_that_overflows_is_dropped(bifrost, model):
    reason = "maximum context length is 4096 tokens (1000 in the messages, 4000 in the completion)"
    assert bifrost.chat(model.then(Fail(400, reason)).handle, max_output_tokens=4000).text == "OK."
    assert [request.get("max_tokens") for request in model.requests] == [4000, None]


@pytest.fixture(scope="module")
def impatient(provider, tmp_path_factory):
    config = f"""
        base_url = "{provider.url}"
        fallback_models = ["missing", "{provider.script(name="spare").name}"]
        first_token_seconds = 1
        idle_seconds = 0.5
        retries = 0
    """
    with running_bifrost(tmp_path_factory.mktemp("impatient"), config) as client:
        yield client


@pytest.mark.parametrize("step", [Fail(500), Say(""), Raw([": still here\n\n", Gate()])])
def test_a_fallback_answers_for_a_model_that_gave_nothing(impatient, model, step):
    outcome = impatient.chat(model.then(step).handle)
    assert (outcome.text, outcome.reply.model) == ("OK.", "spare")


def test_no_fallback_after_the_first_token_or_an_overflow(impatient, provider, model):
    stalled = impatient.chat(model.then(Say("One two", hold=Gate(), after=1)).handle)
    assert stalled.streamed == "One"
    assert stalled.failure.reason.endswith("was silent for 0.5 s (bifrost.idle_seconds)")
    overflowed = impatient.chat(provider.script(window=300).handle, "word " * 2000)
    assert overflowed.failure.kind == FAILURE_KIND_CONTEXT_OVERFLOW
