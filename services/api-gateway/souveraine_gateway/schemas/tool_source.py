"""A tool's name, description and parameters, read from its Python source without running it."""

import ast
import warnings
from collections.abc import Iterator

from souveraine.domain.text import clean, clean_json
from souveraine.errors import Invalid
from souveraine_gateway.schemas.common import Json

Function = ast.FunctionDef | ast.AsyncFunctionDef

_DOCSTRING_CHARACTERS = 8000
_ARRAYS = ("list", "tuple", "set", "sequence", "iterable")
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "none": "null"}
_TYPES |= dict.fromkeys(("dict", "mapping"), "object") | dict.fromkeys(_ARRAYS, "array")


def read_schema(source: str, name: str | None) -> Json:
    """The schema of the function called `name`, or else of the last one."""
    import docstring_parser

    try:
        with warnings.catch_warnings(action="ignore"):
            functions = [node for node in ast.parse(source).body if isinstance(node, Function)]
        if not functions:
            raise Invalid("source_code defines no function at its top level")
        function = {one.name: one for one in functions}.get(name or "", functions[-1])
        written = clean(ast.get_docstring(function) or "")[:_DOCSTRING_CHARACTERS]
        docstring = docstring_parser.parse(written)
        described = {parameter.arg_name: parameter.description for parameter in docstring.params}
        parameters = clean_json(_parameters(function, described))
    except SyntaxError as error:
        raise Invalid(f"source_code is not valid Python: {error.msg} (line {error.lineno})") from None
    except (RecursionError, MemoryError):
        raise Invalid("source_code is nested too deeply") from None
    except (ValueError, IndexError, docstring_parser.ParseError) as error:
        raise Invalid(f"source_code cannot be read: {error}") from None
    return {
        "name": function.name,
        "description": (docstring.description or "").strip(),
        "parameters": parameters,
    }


def _parameters(function: Function, described: dict[str, str | None]) -> Json:
    properties, required = {}, []
    for argument, has_default in _arguments(function.args):
        if argument.arg != "agent_state":
            description = described.get(argument.arg)
            properties[argument.arg] = _schema(argument.annotation) | (
                {"description": description} if description else {}
            )
            required += [] if has_default else [argument.arg]
    return {"type": "object", "properties": properties, "required": required}


def _arguments(arguments: ast.arguments) -> Iterator[tuple[ast.arg, bool]]:
    if arguments.posonlyargs:
        raise Invalid("a tool is called by keyword, so it cannot have positional-only parameters")
    for position, argument in enumerate(arguments.args):
        yield argument, position >= len(arguments.args) - len(arguments.defaults)
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield argument, default is not None


def _schema(annotation: ast.expr | None) -> Json:
    """A type that JSON has no word for leaves the value open."""
    match annotation:
        case ast.Constant(str(text)):
            return _schema(ast.parse(text, mode="eval").body)
        case ast.BinOp(left, ast.BitOr(), right):
            return _one_of([left, right])
        case ast.Subscript(generic, inner):
            return _generic(_name(generic), inner.elts if isinstance(inner, ast.Tuple) else [inner])
        case _:
            return _generic(_name(annotation), [])


def _generic(name: str, inner: list[ast.expr]) -> Json:
    if name in ("optional", "union"):
        return _one_of(inner)
    if name == "annotated" and inner:
        return _schema(inner[0])
    if name == "literal":
        values = [one.value for one in inner if isinstance(one, ast.Constant)]
        kinds = {_TYPES.get(type(value).__name__) for value in values}
        uniform = len(values) == len(inner) and len(kinds) == 1 and None not in kinds
        return {"type": kinds.pop(), "enum": values} if uniform else {}
    if name in _ARRAYS:
        return {"type": "array", "items": _schema(inner[0]) if len(inner) == 1 else {}}
    return {"type": _TYPES[name]} if name in _TYPES else {}


def _one_of(annotations: list[ast.expr]) -> Json:
    options = [schema for schema in map(_schema, annotations) if schema != {"type": "null"}]
    return {} if not options or {} in options else options[0] if len(options) == 1 else {"anyOf": options}


def _name(annotation: ast.expr | None) -> str:
    match annotation:
        case ast.Name(name) | ast.Attribute(_, name):
            return name.lower()
        case ast.Constant(None):
            return "none"
        case _:
            return ""
