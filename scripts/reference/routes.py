"""The page of HTTP routes, from the gateway's OpenAPI description."""

from collections import defaultdict

from scripts.reference.markdown import code_list, table
from souveraine_gateway.api import ROUTERS
from souveraine_gateway.http.routing import openapi_document

INTRODUCTION = """\
# Routes

A running server describes these routes, with their types, at `/openapi.json`. Every path works with or
without a final slash. See also [keys](../guide/security.md#keys), [responses](responses.md) and the
[differences from Letta](letta.md). The routes under `/v1/migration/` serve only `souveraine migrate`.
"""


def page():
    api = openapi_document(ROUTERS)
    rows_by_tag = defaultdict(list)
    for path, operations in sorted(api["paths"].items()):
        for method, operation in sorted(operations.items()):
            query = [one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"]
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            fields = _fields(body.get("schema", {}), api["components"]["schemas"])
            purpose = f"{operation['summary'].capitalize()}. {operation.get('description', '')}"
            row = (f"`{method.upper()} {path}`", purpose, code_list(sorted(query)), code_list(sorted(fields)))
            rows_by_tag[operation["tags"][-1]].append(row)
    yield INTRODUCTION
    for tag, rows in sorted(rows_by_tag.items()):
        yield f"## {tag}"
        yield table(("Route", "Purpose", "Query", "JSON body"), rows)


def _fields(schema, definitions):
    """The names of an object's fields, through references and unions."""
    if "$ref" in schema:
        return _fields(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    branches = (_fields(branch, definitions) for branch in schema.get("anyOf", ()))
    return set(schema.get("properties", ())).union(*branches)
