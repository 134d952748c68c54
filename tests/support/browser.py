"""The Chromium that is on the PATH, for tests and benchmarks."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HEADLESS_SHELL = shutil.which("chromium-headless-shell")
"""The same engine with no browser around the page, at half the cost."""
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 860}, "color_scheme": "light"},
    "phone": {
        "viewport": {"width": 390, "height": 800},
        "color_scheme": "dark",
        "is_mobile": True,
        "has_touch": True,
    },
}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch(browser_type, program=CHROMIUM):
    return browser_type.launch(executable_path=program, args=_FLAGS)


@contextlib.contextmanager
def chromium(program=CHROMIUM):
    with sync_playwright() as playwright, launch(playwright.chromium, program) as browser:
        yield browser
