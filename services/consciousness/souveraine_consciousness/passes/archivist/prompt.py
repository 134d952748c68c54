"""The prompt for summarising one piece of a conversation."""

from souveraine_consciousness.passes.archivist.answer import LONG_SUMMARY_TOKENS

_TASK = (
    "You keep the record of a conversation between a user and an assistant. Do not continue it. "
    "In at most {words} words, with names and numbers exact, and carrying over any earlier summary, "
    "summarise {form} Answer in JSON: `summary`, and as `facts` the lasting facts about the user, if any."
)
_PLAIN = "what the user said and wanted, what was done, and what is still open."
_NINE_PARTS = (
    "it in nine short labelled parts: Intent, Key ideas, Files and data, Errors and fixes, Problems solved, "
    "What the user said, Open tasks, Current work, Next step."
)
_NOTE = "the promises and decisions that were made, as a note in the assistant's own voice, saying 'I'."


def instructions(strategy: str | None, tokens: int) -> str:
    form = _NOTE if strategy == "sliding_reflect" else _PLAIN if tokens < LONG_SUMMARY_TOKENS else _NINE_PARTS
    return _TASK.format(form=form, words=tokens * 2 // 5)


def material(earlier_summary: str, piece: str) -> str:
    earlier = f"<earlier_summary>\n{earlier_summary}\n</earlier_summary>\n" if earlier_summary else ""
    return f"{earlier}<conversation>\n{piece}\n</conversation>"
