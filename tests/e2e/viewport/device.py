"""A person's browser, which finds things by their roles and labels."""

import copy
import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import SCREENS

WAIT_MS = 30_000
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".scroll")]
    .some((box) => box.scrollWidth > box.clientWidth)"""
_END_ANIMATIONS = """() => document.getAnimations()
    .filter((each) => each.effect.getComputedTiming().endTime < Infinity).forEach((each) => each.finish())"""
# Only the findings leave the page, since Playwright is slow to carry the whole report.
_SERIOUS_FINDINGS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .flatMap((each) => each.nodes.map((node) => [each.id, node.html]))"""


class Device:
    def __init__(self, browser, screen, url, **options):
        self.screen, self.url = screen, url
        self.complaints = []
        self.expected_failures = []
        """Chromium logs every refused request. These are the failures that the test brings about."""
        options = {"locale": "en-GB", "timezone_id": "UTC"} | options
        self.context = browser.new_context(**SCREENS[screen], **options)
        self.context.set_default_timeout(WAIT_MS)
        self._open_page()

    def new_tab(self):
        """Another tab of the same browser."""
        tab = copy.copy(self)
        tab._open_page()
        return tab

    def _open_page(self):
        self.page = self.context.new_page()
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("request", self._requested)
        self.page.on("dialog", self._asked)

    def open(self, agent=None, place="chat"):
        self.page.goto(f"{self.url}/#/{agent.id}/{place}" if agent else self.url)
        return self

    def role(self, role, name=None):
        return self.page.get_by_role(role, name=name, exact=True)

    def press(self, name):
        self.role("button", name).click()

    def follow(self, *names):
        for name in names:
            self.role("link", name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(value)

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True)

    def row(self, text):
        return self.role("listitem").filter(has_text=text)

    def sees(self, *texts):
        for text in texts:
            expect(self.text(text).first).to_be_visible()

    def say(self, text):
        self.field("Message").fill(text)
        self.press("Send")

    def use_key(self, key):
        self.field("Key").fill(key)
        self.press("Sign in")

    def look(self, name):
        """Checks for overflow and serious faults of accessibility. Saves pictures if a folder is named."""
        if folder := os.environ.get("SOUVERAINE_TEST_SCREENSHOTS"):
            for scheme, ending in (("dark", "-dark"), ("light", "")):
                self.page.emulate_media(color_scheme=scheme)
                path = Path(folder) / f"{name}-{self.screen}{ending}.png"
                self.page.screenshot(path=path, animations="disabled")
        assert not self.page.evaluate(_OVERFLOWING)
        assert self.axe_findings() == []

    def axe_findings(self):
        if not self.page.evaluate("() => Boolean(window.axe?.run)"):
            self.page.evaluate(Axe().axe_script)
        # Text that is still fading in has too little contrast.
        self.page.evaluate(_END_ANIMATIONS)
        return [tuple(found) for found in self.page.evaluate(_SERIOUS_FINDINGS)]

    def _logged(self, message):
        failed_request = message.text.startswith("Failed to load resource")
        expected = failed_request and any(str(kind) in message.text for kind in self.expected_failures)
        if message.type == "error" and not expected:
            self.complaints.append(f"{message.text} at {message.location['url']}")

    def _requested(self, request):
        if not request.url.removeprefix("blob:").startswith((f"{self.url}/", "data:")):
            self.complaints.append(f"asked for {request.url}")

    def _asked(self, dialog):
        if dialog.type != "confirm":
            self.complaints.append(f"a script opened a dialog: {dialog.message}")
        dialog.accept()
