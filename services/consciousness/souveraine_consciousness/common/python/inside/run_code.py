"""Runs code as a notebook's cell: the value of a final expression is its result."""

import ast
import sys
import types
from typing import Any

from souveraine_consciousness.common.python.inside.reports import described, within

_FILE = "code.py"


def main(job: dict[str, Any]) -> dict[str, Any]:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        tree = ast.parse(job["code"], _FILE)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, _FILE, "exec"), vars(module))
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), _FILE, "eval"), vars(module))
            return {"value": None if value is None else within(repr(value), job["printed_bytes"])}
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            return {"error": described(error, _FILE)}
    return {}
