"""Limits the size of a request's URL and headers, which uvicorn's fast parser does not."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 << 10


class BoundedHeadProtocol(HttpToolsProtocol):
    _pending = 0
    """Bytes since the parser last handed something on. Trailers count as well as headers."""

    def data_received(self, data: bytes) -> None:
        self._pending += len(data)
        super().data_received(data)
        if self._pending > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's URL and headers may have {MAX_HEAD_BYTES >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._pending = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending = 0
        super().on_body(body)
