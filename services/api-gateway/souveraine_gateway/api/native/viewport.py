"""Serves the web viewport's files. They are public, and hold no user's data."""

import asyncio
import gzip
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fastapi import Request, Response

from souveraine.errors import NotFound
from souveraine_gateway.http.routing import new_router

router = new_router("viewport", "", include_in_schema=False)

_FOLDER = Path(__file__).parents[2] / "viewport"
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webmanifest": "application/manifest+json",
    ".woff2": "font/woff2",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Asked for again at each load, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


@dataclass(frozen=True)
class _File:
    plain: bytes
    packed: bytes
    media_type: str
    digest: str


@router.api_route("/", methods=["GET", "HEAD"])
async def first_page(request: Request) -> Response:
    return await viewport_file(request, "index.html")


@router.get("/viewport/{name:path}")
async def viewport_file(request: Request, name: str) -> Response:
    if not (file := await asyncio.to_thread(_find, name)):
        raise NotFound("the viewport has no such file")
    headers = _HEADERS | {"ETag": f'W/"{file.digest}"'}
    if file.digest in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.packed, 200, headers | {"Content-Encoding": "gzip"}, file.media_type)
    return Response(file.plain, 200, headers, file.media_type)


def _find(name: str) -> _File | None:
    return _read(name) if name in _names() else None


@cache
def _names() -> frozenset[str]:
    return frozenset(path.relative_to(_FOLDER).as_posix() for path in _FOLDER.rglob("*") if path.is_file())


@cache
def _read(name: str) -> _File:
    path = _FOLDER / name
    plain = path.read_bytes()
    media_type = _MEDIA_TYPES.get(path.suffix, "text/plain")
    return _File(plain, gzip.compress(plain), media_type, hashlib.sha256(plain).hexdigest()[:20])
