"""Fields of Letta's that this server cannot honour. A request that uses one gets a 400 that names it."""

from typing import Any

from pydantic import AfterValidator, ValidationInfo
from pydantic.json_schema import SkipJsonSchema

from souveraine.errors import Invalid

Refused = SkipJsonSchema[Any]
"""The type of such a field, which the OpenAPI document leaves out."""


def refuse(reason: str, *harmless: object) -> AfterValidator:
    """Lets null through, with the `harmless` values, or without any of those whatever is false or empty."""

    def check(value: Any, info: ValidationInfo) -> Any:
        if value not in (None, *harmless) if harmless else value:
            # Pydantic lets `Invalid` out, whereas a `ValueError` would become a 422.
            raise Invalid(f"{info.field_name} is not supported{' with this value' * any(harmless)}: {reason}")
        return value

    return AfterValidator(check)


NO_LOG_PROBABILITIES = refuse("log probabilities and token ids are not kept")
NO_TOOL_PARSER = refuse("start the model's server with its tool call parser")
