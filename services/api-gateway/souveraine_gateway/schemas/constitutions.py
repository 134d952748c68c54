"""The body that replaces a constitution."""

from typing import Any

from pydantic import ValidationError, ValidatorFunctionWrapHandler

from souveraine.core.policy.scope_validation import find_scope_problem
from souveraine_gateway.schemas.common import not_blank


def with_nearest_scope(written: Any, read: ValidatorFunctionWrapHandler) -> Any:
    """A scope that SOUL's grammar refuses gets a suggestion too."""
    try:
        constitution = read(written)
    except ValidationError as error:
        first = error.errors()[0]
        malformed = first["loc"][-1:] == ("scope",) and first["type"] == "value_error"
        if malformed and (fault := find_scope_problem(first["input"], grants=False)):
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {fault}") from error
        raise
    for clause in (*constitution.constraints, *constitution.kill_switches):
        not_blank(clause.name)
    return constitution
