"""Long conversations, and the archivist's scripted answers."""

from tests.support.facts import statements
from tests.support.model import Json
from tests.support.passes import agent_with

ARCHIVED = "archive/synthesis_"


def digest(summary="They chatted about the garden.", facts=(), hold=None):
    """Each of `facts` is a statement from the first numbered message."""

    def answer(request):
        return Json({"statements": statements(request, dict.fromkeys(facts, "")), "summary": summary}, hold)

    return answer


def chatter(count, words=40):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"<{n:04}> " + "word " * words}
        for n in range(count)
    ]


def archiving(letta, script, history, window=None, fields=None, **switches):
    fields = {"initial_message_sequence": history, **(fields or {})}
    if window:
        fields["context_window_limit"] = window
    return agent_with(letta, script, fields, **{"archivist_enabled": True} | switches)


def context(http, agent):
    return http.get(f"/v1/agents/{agent.id}/context").raise_for_status().json()
