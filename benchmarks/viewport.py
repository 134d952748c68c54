"""How much the web viewport's first page weighs, and how soon a long conversation is on the screen.

Run from the project's root, with chromium on the PATH: python -m benchmarks.viewport [--messages N]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.support.usage import wait_until_idle
from tests.support.browser import CHROMIUM, SCREENS, chromium
from tests.support.model import ModelServer
from tests.support.stack import Stack

SAMPLES = 5
WAYS = ("by its address, empty cache", "by its address, full cache", "from the list of agents")
# On the page's own clock, from the start of navigation to the frame after the newest message was drawn.
NOTE_WHEN_SHOWN = """
window.shown = new Promise((resolve) => new MutationObserver(() => {
  if (document.querySelector("article:last-of-type")?.textContent.includes("The last word")) {
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }
}).observe(document, { childList: true, subtree: true }));
"""
OPEN_FROM_LIST = """async () => {
  const start = performance.now();
  document.querySelector("nav a[href$=chat]").click();
  return (await window.shown) - start;
}"""
TRANSFERRED = """async () => {
  await document.fonts.ready;
  const loaded = [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")];
  const files = loaded.filter(({ name }) => !name.includes("/v1/"));
  return [files.length, files.reduce((sum, file) => sum + file.transferSize, 0)];
}"""


def long_conversation(http, count):
    agent_id = http.post("/v1/agents", json={"name": "Long"}).raise_for_status().json()["id"]
    text = "The **garden** needs *water* again, and the hives should be checked before the frost. " * 3
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"{n}: {text}"} for n in range(count - 1)]
    messages.append({"role": "assistant", "content": "The last word"})
    http.post(f"/v1/conversations/{agent_id}/import", json={"messages": messages}).raise_for_status()
    return agent_id


def measure(browser, url):
    """Milliseconds for each of `WAYS`, then the first page's files and their bytes."""
    with browser.new_context(**SCREENS["desktop"]) as context:
        context.add_init_script(NOTE_WHEN_SHOWN)
        page = context.new_page()
        page.goto(url)
        first = page.evaluate("window.shown")
        files, size = page.evaluate(TRANSFERRED)
        page.reload()
        again = page.evaluate("window.shown")
        page.get_by_role("link", name="New agent").click()
        page.reload()
        page.get_by_role("link", name="Long").wait_for()
        return first, again, page.evaluate(OPEN_FROM_LIST), files, size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    count = parser.parse_args().messages
    if not CHROMIUM:
        parser.error("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        env = {
            "SOUVERAINE_BIFROST__BASE_URL": model.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
        }
        with Stack(Path(folder) / "data", env) as stack, chromium() as browser:
            url = f"{stack.url}/#/{long_conversation(stack.http(), count)}/chat"
            wait_until_idle(stack)
            *timings, files, sizes = zip(*(measure(browser, url) for _ in range(SAMPLES)), strict=True)
    print(f"first page: {max(sizes) / 1000:.0f} KB in {max(files)} files, with headers (target: 250 KB)")
    for label, times in zip(WAYS, timings, strict=True):
        print(f"{count:,} messages, {label}: median {statistics.median(times):.0f} ms (target: 1,000 ms)")


if __name__ == "__main__":
    main()
