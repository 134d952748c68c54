"""The body that changes caps."""

from typing import Annotated

from pydantic import ConfigDict, Field

from souveraine.settings.soul import Dollars
from souveraine_gateway.schemas.common import Body, Name

_Tokens = Annotated[int, Field(ge=0, le=2**53)]
_MOST_AT_ONCE = 1000


class CapChanges(Body):
    """As in `[soul]`. A null, in a table too, goes back to the settings."""

    model_config = ConfigDict(extra="forbid")
    agent_tokens_per_day: _Tokens | None = None
    user_tokens_per_day: _Tokens | None = None
    agent_dollars_per_day: Dollars | None = None
    agent_dollars_per_month: Dollars | None = None
    server_dollars_per_day: Dollars | None = None
    server_dollars_per_month: Dollars | None = None
    tokens_per_day: dict[Name, _Tokens | None] | None = Field(None, max_length=_MOST_AT_ONCE)
    dollars_per_day: dict[Name, Dollars | None] | None = Field(None, max_length=_MOST_AT_ONCE)
    dollars_per_month: dict[Name, Dollars | None] | None = Field(None, max_length=_MOST_AT_ONCE)
