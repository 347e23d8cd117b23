import pytest

from tests.notifications.test_notifications import receiver  # noqa: F401
from tests.sandbox.conftest import website  # noqa: F401
from tests.web.browser import chromium, new_page, sign_in

# What Chromium logs by itself when a request is refused or the server is down.
NETWORK_NOISE = ("Failed to load resource", "WebSocket connection to")


@pytest.fixture(scope="module")
def browser():
    """For one module only, because Playwright keeps an event loop running in this thread."""
    with chromium() as launched:
        yield launched


@pytest.fixture(params=["desk", "phone"])
def size(request):
    return request.param


@pytest.fixture
def visit(browser, stage):
    """Open the dashboard. Any script error or breach of the page's policy fails the test."""
    pages, errors = [], []

    def note(message):
        if message.type == "error" and not message.text.startswith(NETWORK_NOISE):
            errors.append(message.text)

    def open_page(path="/", size="desk", *, signed_in=True, script=None, **options):
        page = new_page(browser, stage.client, size, **options)
        pages.append(page)
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(error.stack))
        if script:
            page.add_init_script(script)
        if signed_in:
            return sign_in(page, stage.client, path)
        page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert errors == []
