import gzip
import json
import threading

import pytest

from souveraine.core.backend import connect
from souveraine.errors import Forbidden, Invalid, Unavailable
from souveraine_consciousness.common.guard import Guard
from souveraine_consciousness.common.web import fetch_page
from tests.support.soul import ANYTHING, audited, put, rule
from tests.support.tools import ToolAgent

HTML = {"Content-Type": "text/html; charset=utf-8"}
PAGE = """<html><head><title>Café</title><style>p {}</style></head><body><nav>Menu</nav>
<h1>Opening
 hours</h1><script>track()</script><p>From <b>nine</b>, see <a href="/map">the map</a>.</p>
<ul><li>Tea</li></ul><pre>a
  b</pre></body></html>"""
TEXT = "Opening hours\nFrom nine, see the map (/map).\n- Tea\na\n  b"


@pytest.fixture
async def fetch(stack, agent, open_site):
    """Every name resolves to loopback, where only the open site's port is allowed."""
    settings = stack.settings(network={"allowed_hosts": [f"127.0.0.1:{open_site.port}"]})

    async def resolve(host, port):
        fetch.looked_up.append(host)
        return ["127.0.0.1"]

    async def fetch(path, **options):
        url = f"http://pages.test:{open_site.port}{path}"
        return await fetch_page(settings, Guard(backend, agent.id), url, resolve=resolve, **options)

    fetch.looked_up = []
    async with connect(settings) as backend:
        yield fetch


async def test_the_connection_goes_to_the_address_that_was_checked(fetch, open_site):
    open_site.pages["/"] = 200, HTML, PAGE.encode()
    page = await fetch("/")
    assert (page.title, page.text) == ("Café", TEXT)
    assert fetch.looked_up == ["pages.test"]
    assert open_site.seen == [(f"pages.test:{open_site.port}", "/")]


async def test_each_redirect_is_checked_and_audited(stack, http, agent, fetch, open_site, closed_site):
    put(stack, agent, ANYTHING, rule("deny", "net:denied.test"))
    for host, port, reason in (
        ("127.0.0.1", closed_site.port, "not a public address"),
        ("inner.test", closed_site.port, "not a public address"),
        ("www.denied.test", open_site.port, "Denied by"),
    ):
        open_site.pages["/"] = 302, {"Location": f"http://{host}:{port}/"}, b""
        with pytest.raises(Forbidden, match=reason):
            await fetch("/")
        assert audited(http, agent)[-1] == (f"net:{host}", False)
    assert "www.denied.test" not in fetch.looked_up


async def test_bad_pages_are_bounded(fetch, open_site):
    release = threading.Event()
    open_site.pages |= {
        "/bomb": (
            200,
            {"Content-Type": "text/plain", "Content-Encoding": "gzip"},
            gzip.compress(b"a" * 2**25),
        ),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/file": (302, {"Location": "file:///nothing"}, b""),
        "/image": (200, {"Content-Type": "image/png"}, b"x"),
        "/slow": lambda: release.wait(30) and (200, HTML, b""),
    }
    page = await fetch("/bomb")
    assert (len(page.text), page.cut_short) == (2 << 20, True)
    for path, reason in (("/loop", "redirects"), ("/file", "URL"), ("/image", "not text"), ("/no", "404")):
        with pytest.raises((Unavailable, Invalid), match=reason):
            await fetch(path)
    with pytest.raises(Unavailable, match="did not arrive"):
        await fetch("/slow", seconds=0.3)
    release.set()


def test_unconfigured_tools_say_what_an_operator_can_do(tool_agent, closed_site):
    assert "tools.searxng_url" in tool_agent.call("web_search", query="tea")
    assert "network.allowed_hosts" in tool_agent.call("fetch_webpage", url=closed_site.url)
    assert "must start with http" in tool_agent.call("fetch_webpage", url="tea")


def test_a_model_searches_and_reads(web_stack, script, allowed_site):
    tool_agent, url = ToolAgent(web_stack, script), f"{allowed_site.url}/cafe"
    found = {"results": [{"url": url, "title": "Café", "content": "Tea", "score": 1}]}
    allowed_site.pages |= {
        "/search": (200, {}, json.dumps(found).encode()),
        "/cafe": (200, HTML, PAGE.encode()),
    }
    assert tool_agent.call("web_search", query="tea&format=csv") == f"Café\n{url}\nTea"
    assert allowed_site.seen[0][1] == "/search?q=tea%26format%3Dcsv&format=json"
    assert tool_agent.call("fetch_webpage", url=url) == f"Café\n\n{TEXT}"
    allowed_site.pages["/search"] = 403, {}, b""
    assert "search.formats" in tool_agent.call("web_search", query="tea")
