import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tests.support.soul import ANYTHING, audited, put, rule

FETCH = """def NAME(address: str, authority: str = ""):
    import httpx, requests, ssl, urllib.request
    with open("ca.pem", "w") as file:
        file.write(authority)
    trust = ssl.create_default_context(cadata=authority or None)
    url = ("https://" if authority else "http://") + address
    return [
        urllib.request.urlopen(url, b"one", context=trust).read().decode(),
        requests.post(url, data=iter([b"tw", b"o"]), verify="ca.pem" if authority else True).text,
        len(httpx.post(url, content=b"x" * 3_000_000, verify=trust, timeout=None).content),
    ]
"""


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and (
            chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += chunk
        body = self.path.encode() + body
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, *_):
        pass


@pytest.fixture
def local_stack(reused_stack):
    return reused_stack(SOUVERAINE_NETWORK__ALLOWED_HOSTS='["localhost"]')


@pytest.mark.parametrize("secure", [False, True])
def test_http_libraries_reach_an_allowed_host(local_stack, holding, name, secure):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        if secure:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        tool_agent = holding(FETCH, on=local_stack)
        trusted = authority.cert_pem.bytes().decode() if secure else ""
        told = tool_agent.call(name, address=f"localhost:{server.server_port}?q=", authority=trusted)
        server.shutdown()
    assert json.loads(told) == ["/?q=one", "/?q=two", 3_000_004]
    assert ("net:localhost", True) in audited(local_stack.http(), tool_agent.agent)


def test_the_rules_and_the_address_guard_say_why_they_refuse(local_stack, holding, name, closed_site):
    tool_agent, authority = holding(FETCH, on=local_stack), trustme.CA().cert_pem.bytes().decode()
    assert "network.allowed_hosts" in tool_agent.call(name, address=f"127.0.0.1:{closed_site.port}")
    own = f"localhost:{local_stack.url.rpartition(':')[2]}/v1/agents"
    assert "only through `client`" in tool_agent.call(name, address=own)
    for action, told in (("deny", "Denied"), ("require", "approval")):
        put(local_stack, tool_agent.agent, ANYTHING, rule(action, "net:localhost"))
        assert told in tool_agent.call(name, address=f"localhost:{closed_site.port}", authority=authority)
        assert audited(local_stack.http(), tool_agent.agent)[-1] == ("net:localhost", False)
