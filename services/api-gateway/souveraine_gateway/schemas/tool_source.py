"""A tool's name, description and parameters, read from its Python source without running it."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress

from souveraine.domain.text import clean, clean_json
from souveraine.domain.tool_source import is_injected, parameters_of, parse_source
from souveraine.errors import Invalid
from souveraine_gateway.schemas.common import Json

_Field = tuple[str, ast.expr | None, ast.expr | None]
"""A parameter's or an attribute's name, annotation and default."""

_DOCSTRING_CHARACTERS = 8000
_MOST_TYPES = 20_000
_ARRAYS = ("list", "tuple", "set", "sequence", "iterable")
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "none": "null"}
_TYPES |= dict.fromkeys(("dict", "mapping"), "object") | dict.fromkeys(_ARRAYS, "array")
_FORMATS = {"datetime": "date-time", "date": "date", "uuid": "uuid"}
_FIELD_KEYWORDS = {
    "description": "description",
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
}


def read_schema(source: str, name: str | None) -> Json:
    """The schema of the function called `name`, or else of the last one."""
    import docstring_parser

    tree, function = parse_source(source, name)
    fields = [(p.arg, p.annotation, default) for p, default in parameters_of(function) if not is_injected(p)]
    try:
        docstring = docstring_parser.parse(clean(ast.get_docstring(function) or "")[:_DOCSTRING_CHARACTERS])
        parameters = _Types(tree).object_of(fields)
        for described in docstring.params:
            if described.description and described.arg_name in parameters["properties"]:
                parameters["properties"][described.arg_name]["description"] = described.description
        parameters = clean_json(parameters)
    except SyntaxError as error:
        raise Invalid(f"source_code has an annotation that is not valid Python: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise Invalid("source_code is nested too deeply") from None
    except (ValueError, IndexError, docstring_parser.ParseError) as error:
        raise Invalid(f"source_code cannot be read: {error}") from None
    return {
        "name": function.name,
        "description": (docstring.description or "").strip(),
        "parameters": parameters,
    }


class _Types:
    """Turns annotations into schemas. The source's own models and enums are written out in place."""

    def __init__(self, tree: ast.Module) -> None:
        self._classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
        self._open: list[str] = []
        self._count = 0

    def object_of(self, fields: Iterable[_Field]) -> Json:
        properties, required = {}, {}
        for name, annotation, default in fields:
            options = _field_options(default)
            name = str(_constant(options.get("alias")) or name)
            properties[name] = self._schema(annotation) | _stated(options)
            given = options.get("default") or options.get("default_factory")
            required[name] = given is None or _constant(given) is ...
        return {"type": "object", "properties": properties, "required": [n for n in required if required[n]]}

    def _schema(self, annotation: ast.expr | None) -> Json:
        """A type that JSON has no word for leaves the value open."""
        self._count_one()
        match annotation:
            case ast.Constant(str(text)):
                return self._schema(ast.parse(text, mode="eval").body)
            case ast.BinOp(left, ast.BitOr(), right):
                return self._one_of([left, right])
            case ast.Subscript(generic, inner):
                return self._generic(_name(generic), inner.elts if isinstance(inner, ast.Tuple) else [inner])
            case ast.Name(name) if name in self._classes:
                return self._class(self._classes[name])
            case _:
                return self._generic(_name(annotation), [])

    def _generic(self, name: str, inner: list[ast.expr]) -> Json:
        if name in ("optional", "union"):
            return self._one_of(inner)
        if name == "annotated" and inner:
            return self._schema(inner[0]) | _stated(_field_options(inner[-1]))
        if name == "literal":
            return _enum(inner)
        if name in _ARRAYS:
            return {"type": "array", "items": self._schema(inner[0]) if len(inner) == 1 else {}}
        if name in _FORMATS:
            return {"type": "string", "format": _FORMATS[name]}
        return {"type": _TYPES[name]} if name in _TYPES else {}

    def _one_of(self, annotations: list[ast.expr]) -> Json:
        options = [schema for schema in map(self._schema, annotations) if schema != {"type": "null"}]
        return {} if not options or {} in options else options[0] if len(options) == 1 else {"anyOf": options}

    def _class(self, node: ast.ClassDef) -> Json:
        if any(_name(base).endswith("enum") for base in node.bases):
            return _enum([line.value for line in node.body if isinstance(line, ast.Assign)])
        if node.name in self._open:
            return {"type": "object"}
        self._open.append(node.name)
        schema = self.object_of(self._attributes(node))
        self._open.pop()
        return schema if schema["properties"] else {}

    def _attributes(self, node: ast.ClassDef) -> Iterator[_Field]:
        self._count_one()
        for base in node.bases:
            if isinstance(base, ast.Name) and self._classes.get(base.id, node) is not node:
                yield from self._attributes(self._classes[base.id])
        for line in node.body:
            match line:
                case ast.AnnAssign(ast.Name(name), annotation, default):
                    if not name.startswith("_") and "ClassVar" not in ast.unparse(annotation):
                        yield name, annotation, default

    def _count_one(self) -> None:
        self._count += 1
        if self._count > _MOST_TYPES:
            raise Invalid(f"the parameters' models hold more than {_MOST_TYPES:,} types when written out")


def _field_options(default: ast.expr | None) -> dict[str | None, ast.expr]:
    """The arguments of a `Field(...)`. Anything else is a plain default."""
    if isinstance(default, ast.Call) and _name(default.func) == "field":
        return dict(zip(["default"], default.args, strict=False)) | {k.arg: k.value for k in default.keywords}
    return {"default": default} if default else {}


def _stated(options: dict[str | None, ast.expr]) -> Json:
    values = {key: _constant(options.get(keyword)) for keyword, key in _FIELD_KEYWORDS.items()}
    return {key: value for key, value in values.items() if isinstance(value, str | int | float)}


def _enum(members: list[ast.expr]) -> Json:
    values = list(map(_constant, members))
    kinds = {_TYPES.get(type(value).__name__) for value in values}
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 and None not in kinds else {}


def _constant(node: ast.expr | None) -> object:
    with suppress(ValueError, TypeError):
        return node and ast.literal_eval(node)
    return None


def _name(annotation: ast.expr | None) -> str:
    match annotation:
        case ast.Name(name) | ast.Attribute(_, name):
            return name.lower()
        case ast.Constant(None):
            return "none"
        case _:
            return ""
