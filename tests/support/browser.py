"""The dashboard in Debian's Chromium, which can resolve no name but those of the loopback."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.settings import PATIENCE

PROGRAMS = ("chromium-headless-shell", "chromium")
RESOLVER_RULES = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost"


@contextlib.contextmanager
def chromium():
    """It keeps an asyncio loop running in this thread, so end it before other modules' tests."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        pytest.fail(f"install {PROGRAMS[0]}, as `./dev test` does")
    expect.set_options(timeout=1000 * PATIENCE)
    flags = [f"--host-resolver-rules={RESOLVER_RULES}", "--no-proxy-server", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def login_link(api):
    env = {"SANDLOT_URL": api.server.url, "SANDLOT_API_KEY": api.token}
    return api.server.cli("ui", "--no-browser", env=env).stdout.strip()


class Dashboard:
    """One browser profile. Its `with` block fails on a script's error or a breach of the policy."""

    def __init__(self, browser, server, **options):
        self.server = server
        self.context = browser.new_context(reduced_motion="reduce", **options)
        self.context.set_default_timeout(1000 * PATIENCE)
        self.page = self.context.new_page()
        self.faults = []
        self.requests = []
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        self.page.on("console", self._note_console)
        self.page.on("request", lambda request: self.requests.append(request))

    def _note_console(self, message):
        is_about_a_refusal = message.text.startswith(("Failed to load resource", "WebSocket"))
        if message.type == "error" and not is_about_a_refusal:
            self.faults.append(message.text)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert not self.faults

    def log_in(self, api):
        self.page.goto(login_link(api))
        expect(self.heading("Sandboxes")).to_be_visible()
        return self

    def visit(self, *segments):
        self.page.goto(f"{self.server.url}/ui/#/{'/'.join(segments)}")

    def origins(self):
        return {urlsplit(request.url).netloc for request in self.requests}

    def heading(self, name):
        return self.page.get_by_role("heading", name=name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def answer(self, verb, **fields):
        """Fills in the open dialog, and waits until what it asked for is done."""
        dialog = self.page.get_by_role("dialog").filter(has=self.button(verb))
        for name, value in fields.items():
            dialog.locator(f"[name={name}]").fill(str(value))
        dialog.get_by_role("button", name=verb, exact=True).click()
        expect(dialog).to_be_hidden()

    def expect_state(self, state):
        expect(self.page.locator(".heading .state")).to_have_text(state)

    def expect_output(self, text):
        expect(self.page.locator(".xterm-rows")).to_contain_text(text)

    def type_command(self, command):
        self.expect_output("$")
        self.page.keyboard.insert_text(command)
        self.page.keyboard.press("Enter")
