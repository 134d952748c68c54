"""Passes MCP's messages between standard input and output and an agent's MCP route."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
from mcp.shared.inbound import encode_header_value
from mcp_types import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, PROTOCOL_VERSION_META_KEY

from souveraine.domain.text import parse_json
from souveraine.errors import Invalid
from souveraine_cli.common.api import Api

_AT_ONCE = 16
_SESSION, _VERSION = "Mcp-Session-Id", "MCP-Protocol-Version"


class Relay:
    """Each request is posted by itself, so the relay outlasts a restart of the server."""

    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path
        self._headers = {"Accept": "application/json, text/event-stream"}
        self._writing = threading.Lock()

    def run(self) -> None:
        """Until the input ends, and all that it asked has been answered."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for line in filter(bytes.strip, sys.stdin.buffer):
                try:
                    message = parse_json(line)
                except Invalid as error:
                    self._write(_error(None, PARSE_ERROR, str(error)))
                    continue
                if not isinstance(message, dict) or not isinstance(message.get("params", {}), dict):
                    self._write(
                        _error(None, INVALID_REQUEST, "a message and its params must be JSON objects")
                    )
                elif message.get("method") == "initialize":
                    self._relay(message)  # What follows needs the headers from its answer.
                elif "id" in message and "method" in message:
                    # The server keeps no state that a notification could change.
                    pool.submit(self._relay, message)

    def _relay(self, request: dict[str, Any]) -> None:
        try:
            # A turn has no time limit of ours, and the client has its own.
            response = self._api.http.post(
                self._path,
                json=request,
                headers=self._headers_for(request),
                timeout=httpx.Timeout(None, connect=10),
            )
            answer = response.json()
        except (httpx.HTTPError, ValueError) as error:
            why = f"no answer from Souveraine at {self._api.url}: {error}. Is `souveraine up` running?"
            return self._write(_error(request.get("id"), INTERNAL_ERROR, why))
        if "jsonrpc" not in answer:
            return self._write(_error(request.get("id"), INTERNAL_ERROR, str(answer.get("detail", answer))))
        if request["method"] == "initialize" and "result" in answer:
            agreed = {_SESSION: response.headers[_SESSION], _VERSION: answer["result"]["protocolVersion"]}
            self._headers = self._headers | agreed
        return self._write(answer | {"id": request.get("id")})

    def _headers_for(self, request: dict[str, Any]) -> dict[str, str]:
        """Since the revision of 2026-07-28, a request has its own version, and headers that repeat it."""
        params = request.get("params", {})
        meta = params.get("_meta")
        if not (version := isinstance(meta, dict) and meta.get(PROTOCOL_VERSION_META_KEY)):
            return self._headers
        own = {
            _VERSION: version,
            "Mcp-Method": request["method"],
            "Mcp-Name": params.get("name", params.get("uri")),
        }
        return self._headers | {name: encode_header_value(str(value)) for name, value in own.items() if value}

    def _write(self, message: dict[str, Any]) -> None:
        with self._writing:
            print(json.dumps(message), flush=True)


def _error(request_id: object, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
