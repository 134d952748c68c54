import pytest
from playwright.sync_api import expect

from tests.e2e.viewport.device import WAIT_MS, Device
from tests.support.browser import CHROMIUM, HEADLESS_SHELL, SCREENS, chromium

expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which asyncio tests cannot share."""
    if not CHROMIUM:
        pytest.skip("needs `chromium` on the PATH")
    with chromium(HEADLESS_SHELL or CHROMIUM) as browser:
        yield browser


@pytest.fixture(params=SCREENS)
def new_device(request, browser, stack):
    """Each test runs on each screen, and fails if a page logs an error or asks another host for anything."""
    devices = []

    def make(url=stack.url, **options):
        devices.append(Device(browser, request.param, url, **options))
        return devices[-1]

    yield make
    for device in devices:
        device.context.close()
    assert [complaint for device in devices for complaint in device.complaints] == []


@pytest.fixture
def device(new_device):
    return new_device()
