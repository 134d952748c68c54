"""The arguments of the tools that MCP clients get. Their descriptions are for the client's model."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from souveraine.domain.facts.operations import MAX_CHARACTERS

MAX_MESSAGE_CHARACTERS = 200_000

_Text = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS)]
_Short = Annotated[str, Field(max_length=500)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Recall(Arguments):
    query: _Text = Field(description="A question or a few words, such as: which editor does the user prefer")


class Remember(Arguments):
    text: _Text = Field(
        description="A sentence that will be clear by itself in a year, such as: The user prefers tabs."
    )


class Forget(Arguments):
    text: _Text = Field(description="The exact words, as recall shows them. Each wording on its own line.")


class Remind(Arguments):
    text: _Text = Field(description="What to remind the user of, clear by itself when it arrives")
    at: _Short = Field("", description="When, as YYYY-MM-DD HH:MM in the agent's time zone")
    in_seconds: int = Field(0, ge=0, le=10**10, description="Instead of `at`: this long from now")
    rrule: _Short = Field("", description="To repeat it from then on, an RFC 5545 rule such as FREQ=WEEKLY")
    timezone: _Short = Field("", description="The IANA zone of `at`, if the user named one")

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if bool(self.at) == bool(self.in_seconds):
            raise ValueError("give either `at` or `in_seconds`")
        return self


class Ask(Arguments):
    message: str = Field(
        min_length=1,
        max_length=MAX_MESSAGE_CHARACTERS,
        description="The agent sees nothing else of your work",
    )
