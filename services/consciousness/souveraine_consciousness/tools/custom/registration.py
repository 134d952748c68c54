"""Refuses a tool that could not run here, when it is registered, and installs what it needs."""

import asyncio
import json

from souveraine.core.backend import Backend
from souveraine.domain.tool_source import parameters_of, pip_requirements
from souveraine.errors import Invalid, Unavailable
from souveraine.store.agent.tools import ToolRecord
from souveraine.v1.errands_pb2 import PrepareTool, ToolPrepared
from souveraine_consciousness.common.python.inside.arguments import definitions
from souveraine_consciousness.common.python.inside.provided_names import MODULE_OF
from souveraine_consciousness.tools.custom.source import ToolSource


async def prepare_tool(backend: Backend, request: PrepareTool) -> ToolPrepared:
    from souveraine_consciousness.common.python import packages  # Most workers never need it.

    record, settings = ToolRecord(**json.loads(request.record)), backend.settings
    modules = await asyncio.to_thread(_checked_imports, record)
    try:
        folders = await packages.package_folders(settings, pip_requirements(record.definition))
        found = await packages.find(settings, "modules", modules, folders)
    except Unavailable as error:
        raise Invalid(f"this server cannot run custom tools: {error}") from error
    lacking = sorted({name.partition(".")[0] for name in modules - found.keys()})
    if "letta" in lacking:
        raise Invalid("source_code imports from Letta's server, which is not here; use `client` instead")
    if lacking:
        raise Invalid(
            f"source_code needs {', '.join(lacking[:10])}, which cannot be imported here; "
            "name the package in pip_requirements"
        )
    return ToolPrepared()


def _checked_imports(record: ToolRecord) -> set[str]:
    source, schema = ToolSource.of(record), record.definition.get("args_json_schema")
    classes = definitions(schema).keys() if schema else set()
    imports = set(source.imports())
    undefined = source.unbound - MODULE_OF.keys() - classes - {"agent_state", "agent_id"}
    if undefined and not any(name.endswith(".*") for name in imports):
        raise Invalid(
            f"source_code uses {', '.join(sorted(undefined)[:10])}, which it neither defines nor imports; "
            "import it inside the function, or describe a model in args_json_schema"
        )
    _check_parameters(record, source, set(classes))
    provided = {MODULE_OF[name] for name in {*source.unbound, *source.injected} if name in MODULE_OF}
    # With `sys` there is always something to ask, which shows that a sandbox starts.
    return imports | provided | {"pydantic" if schema else "sys"}


def _check_parameters(record: ToolRecord, source: ToolSource, classes: set[str]) -> None:
    if source.function.decorator_list:
        return
    parameters = {parameter.arg: default for parameter, default in parameters_of(source.function)}
    if "self" in parameters:
        raise Invalid("source_code: a tool gets no `self`; take `agent_state` instead")
    unfilled = {name for name, default in parameters.items() if default is None}
    unfilled -= {*record.parameters["properties"], *source.injected, "agent_id"}
    if (
        len(unfilled) == 1
        and source.annotated & classes
        and not parameters.keys() & record.parameters["properties"]
    ):
        return  # It takes all the arguments as one model.
    if unfilled and not record.parameters.get("additionalProperties"):
        raise Invalid(f"the function needs {', '.join(sorted(unfilled))}, which its schema does not offer")
    required = record.parameters.get("required")
    untaken = set(map(str, required if isinstance(required, list) else ())) - {
        *parameters,
        "request_heartbeat",
    }
    if untaken and not source.function.args.kwarg:
        raise Invalid(f"the schema requires {', '.join(sorted(untaken))}, which the function does not take")
