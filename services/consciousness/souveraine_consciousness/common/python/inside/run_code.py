"""Runs code as a notebook's cell: the value of a final expression is its result."""

import ast
import sys
import types
from typing import Any

from souveraine_consciousness.common.python.inside.reports import described, within

_FILE = "code.py"
_RESULT = "__result__"


def main(job: dict[str, Any]) -> dict[str, Any]:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        tree = ast.parse(job["code"], _FILE)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            last.value = ast.NamedExpr(ast.Name(_RESULT, ast.Store()), last.value)
        code = compile(ast.fix_missing_locations(tree), _FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if awaiting := eval(code, vars(module)):
            import asyncio

            asyncio.run(awaiting)
        if (value := vars(module).get(_RESULT)) is not None:
            return {"value": within(repr(value), job["printed_bytes"])}
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            return {"error": described(error, _FILE)}
    return {}
