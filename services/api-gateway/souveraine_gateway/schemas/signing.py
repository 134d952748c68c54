"""The bodies that ask for a signature, and for a check of one."""

from typing import Annotated

from pydantic import Field

from souveraine_gateway.schemas.common import Body


class ToSign(Body):
    message: Annotated[str, Field(max_length=1_000_000)]


class Signed(ToSign):
    signature: str
