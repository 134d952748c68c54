"""The questions that a reflection answers, with one example."""

INSTRUCTIONS = """You witness a conversation between a user and an assistant, and answer questions about it \
in JSON, one short sentence each.
fold: What was the first difficulty?
chain: Which subject kept coming back?
flame: What did the user feel most strongly about?
anchor: What helped or steadied the user?
thought: Is there something to raise with the user? If not, null."""
# Without one, a very small model copies out the questions.
EXAMPLE = (
    "<conversation>\nUser: My talk is on Monday and the slides will not open. I am panicking.\n"
    "Assistant: Try the backup copy.\nUser: It works. Rehearsing with my brother helps too.\n</conversation>",
    '{"fold": "The slides would not open.", "chain": "The talk on Monday.", '
    '"flame": "The user was panicking about the slides.", '
    '"anchor": "A backup copy and rehearsing with a brother.", "thought": null}',
)
