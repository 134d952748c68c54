"""What a tool's source needs from outside itself."""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from souveraine.domain.tool_source import Function, check_language, is_injected, parameters_of, parse_source
from souveraine.errors import Invalid
from souveraine.store.agent.tools import ToolRecord


@dataclass(frozen=True)
class ToolSource:
    text: str
    tree: ast.Module
    function: Function
    injected: list[str]
    """The parameters that the server fills."""
    unbound: set[str]
    """The names that it uses, and neither defines nor imports."""
    annotated: set[str]
    """The names in its parameters' annotations, including those in strings, which are not `unbound`."""

    @classmethod
    def of(cls, record: ToolRecord) -> "ToolSource":
        if not (text := record.definition.get("source_code")):
            raise Invalid(f"{record.name} has no code: it ran inside the server that it was imported from")
        check_language(record.definition)
        tree, function = parse_source(text, record.name)
        injected = [parameter.arg for parameter, _ in parameters_of(function) if is_injected(parameter)]
        return cls(text, tree, function, injected, _unbound(text), _annotated(function))

    def imports(self) -> Iterator[str]:
        """The dotted names that it imports, except where it is ready for that to fail."""
        pending: list[ast.AST] = [self.tree]
        while pending:
            match node := pending.pop():
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, names, level):
                    if level:
                        raise Invalid(f"source_code: a tool is one file, so line {node.lineno} cannot import")
                    yield from (f"{module}.{alias.name}" for alias in names)
                case ast.If(test) if "TYPE_CHECKING" in ast.unparse(test):
                    pending += node.orelse
                case ast.Try(_, handlers) if any(map(_catches_import, handlers)):
                    pending += [*node.orelse, *node.finalbody]
                case _:
                    pending += ast.iter_child_nodes(node)


def _catches_import(handler: ast.ExceptHandler) -> bool:
    """`except Exception` does not count: tools wrap their whole body in that, to return the error."""
    caught = ast.unparse(handler.type) if handler.type else ""
    gives_up = isinstance(handler.body[-1], ast.Return | ast.Raise)
    return "ImportError" in caught or "ModuleNotFoundError" in caught or not gives_up


def _unbound(text: str) -> set[str]:
    with warnings.catch_warnings(action="ignore"):
        tables = [symtable.symtable(text, "tool.py", "exec")]
    used, bound = set(), set()
    while tables:
        table = tables.pop()
        tables += table.get_children()
        for symbol in table.get_symbols():
            if symbol.is_global() or table.get_type() == "module":
                if symbol.is_assigned() or symbol.is_imported():
                    bound.add(symbol.get_name())
                elif symbol.is_referenced():
                    used.add(symbol.get_name())
    # The compiler adds names of its own, which start with one of these.
    return {name for name in used - bound - vars(builtins).keys() if not name.startswith(("__", "."))}


def _annotated(function: Function) -> set[str]:
    written = " ".join(ast.unparse(one.annotation) for one, _ in parameters_of(function) if one.annotation)
    return set(re.findall(r"\w+", written))
