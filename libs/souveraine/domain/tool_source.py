"""What the gateway and the turn worker both read from a custom tool's definition, without running it."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from souveraine.errors import Invalid

if TYPE_CHECKING:
    from packaging.requirements import Requirement

Function = ast.FunctionDef | ast.AsyncFunctionDef

MAX_REQUIREMENTS = 50


def check_language(definition: Mapping[str, Any]) -> None:
    remedy = "use Python, an MCP server or a client tool"
    # Letta marks many a Python tool as `json`.
    if (language := definition.get("source_type") or "python").lower() not in ("python", "json"):
        raise Invalid(f"source_type is {language}, and this server runs only Python; {remedy}")


def parse_source(source: str, name: str | None) -> tuple[ast.Module, Function]:
    """The source's tree, and the function called `name`, or else the last one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(source, "tool.py", "exec", dont_inherit=True)  # Some mistakes pass the parser.
    except SyntaxError as error:
        raise Invalid(f"source_code is not valid Python: {error.msg} (line {error.lineno})") from None
    except (RecursionError, MemoryError):
        raise Invalid("source_code is nested too deeply") from None
    except ValueError as error:
        raise Invalid(f"source_code cannot be read: {error}") from None
    if not (functions := [node for node in tree.body if isinstance(node, Function)]):
        raise Invalid("source_code defines no function at its top level")
    return tree, {one.name: one for one in functions}.get(name or "", functions[-1])


def parameters_of(function: Function) -> Iterator[tuple[ast.arg, ast.expr | None]]:
    """Each parameter, with its default if it has one."""
    arguments = function.args
    if arguments.posonlyargs:
        raise Invalid("a tool is called by keyword, so it cannot have positional-only parameters")
    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    yield from zip([*arguments.args, *arguments.kwonlyargs], [*defaults, *arguments.kw_defaults], strict=True)


def is_injected(parameter: ast.arg) -> bool:
    """Whether the server gives this argument, and not the model."""
    if parameter.arg == "client" and parameter.annotation:
        return "Letta" in ast.unparse(parameter.annotation)
    return parameter.arg == "agent_state"


def is_stub(function: Function) -> bool:
    """Whether it does nothing. Clients register such a function for a tool that they run themselves."""
    for statement in function.body:
        match statement:
            case ast.Pass() | ast.Raise() | ast.Expr(ast.Constant()) | ast.Return(None | ast.Constant()):
                continue
        return False
    return True


def pip_requirements(definition: Mapping[str, Any]) -> list["Requirement"]:
    """Only names, extras and versions, so that nothing is fetched but from the operator's index."""
    from packaging.requirements import InvalidRequirement, Requirement

    if len(entries := definition.get("pip_requirements") or ()) > MAX_REQUIREMENTS:
        raise Invalid(f"pip_requirements: a tool has at most {MAX_REQUIREMENTS}")
    found = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {"name": entry}
        version = str(fields.get("version") or "").strip()
        written = f"{fields.get('name')}{'==' * version[:1].isalnum()}{version}"
        try:
            requirement = Requirement(written) if len(written) <= 200 else None
        except InvalidRequirement:
            requirement = None
        if not requirement or requirement.url or requirement.marker:
            raise Invalid(f"pip_requirements: {written[:100]!r} is not a package's name and version")
        found.append(requirement)
    return found
