"""How much the web viewport's first page weighs, and how a long conversation opens and scrolls.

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
WAYS = (
    "by its address, empty cache",
    "by its address, full cache",
    "from the list of agents",
    "at an old message",
)
# On the page's own clock, from the start of navigation to the frame after the messages were drawn.
NOTE_WHEN_SHOWN = """
window.shown = new Promise((resolve) => new MutationObserver(() => {
  if (document.querySelector(".marked, .item:last-child")) {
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

# Scrolls to the other end as fast as a flick does. A stall is a frame that waits at the edge of a page.
SCROLL = """async (log, pixels) => {
  const frames = [];
  const more = () => log.querySelector(pixels < 0 ? ".further:first-child" : ".further:last-child");
  let [stalls, last] = [0, await new Promise(requestAnimationFrame)];
  for (;;) {
    const before = log.scrollTop;
    log.scrollTop += pixels;
    if (log.scrollTop === before && !more()) return [frames, stalls];
    stalls += log.scrollTop === before;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
}"""


def long_conversation(http, count):
    agent_id = http.post("/v1/agents", json={"name": "Long"}).raise_for_status().json()["id"]
    text = "The **garden** needs *water* again, and the hives should be checked before the frost. " * 3
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"{n}: {text}"} for n in range(count - 1)]
    messages.append({"role": "assistant", "content": "The last word"})
    stored = http.post(f"/v1/conversations/{agent_id}/import", json={"messages": messages}).raise_for_status()
    return agent_id, stored.json()["message_ids"][count // 10]


def measure(browser, url, old_message):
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
        listed = page.evaluate(OPEN_FROM_LIST)
        page = context.new_page()
        page.goto(f"{url}?conversation=default&message={old_message}")
        return first, again, listed, page.evaluate("window.shown"), files, size


def scroll(browser, url, pixels):
    """The milliseconds of each frame from the end to the start and back, and how many frames stalled."""
    with browser.new_context(**SCREENS["desktop"]) as context:
        page = context.new_page()
        page.goto(url)
        page.locator("article").get_by_text("The last word").wait_for()
        up, down = (page.get_by_role("log").evaluate(SCROLL, step) for step in (-pixels, pixels))
        return up[0] + down[0], up[1] + down[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--pixels", type=int, default=150, help="how far it scrolls in each frame")
    options = parser.parse_args()
    count = options.messages
    if not CHROMIUM:
        parser.error("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        env = {
            "SOUVERAINE_BIFROST__BASE_URL": model.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted",
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
        }
        with Stack(Path(folder) / "data", env) as stack, chromium() as browser:
            agent_id, old = long_conversation(stack.http(), count)
            url = f"{stack.url}/#/{agent_id}/chat"
            wait_until_idle(stack)
            *timings, files, sizes = zip(*(measure(browser, url, old) for _ in range(SAMPLES)), strict=True)
            frames, stalls = scroll(browser, url, options.pixels)
    print(f"first page: {max(sizes) / 1000:.0f} KB in {max(files)} files, with headers (target: 250 KB)")
    for label, times in zip(WAYS, timings, strict=True):
        print(f"{count:,} messages, {label}: median {statistics.median(times):.0f} ms (target: 1,000 ms)")
    shares = statistics.quantiles(frames, n=100)
    print(
        f"scrolling to the start and back, {len(frames):,} frames: median {shares[49]:.1f} ms, "
        f"p95 {shares[94]:.1f} ms, p99 {shares[98]:.1f} ms, longest {max(frames):.0f} ms; {stalls} stalled"
    )


if __name__ == "__main__":
    main()
